"""Pseudo-labelling real footage with a teacher that is trained on renders."""
