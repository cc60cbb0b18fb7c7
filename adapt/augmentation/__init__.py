"""Augmentation of images and their labels with albumentations."""
