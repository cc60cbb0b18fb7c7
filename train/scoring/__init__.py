"""Evaluation: comparing predictions with ground truth."""
