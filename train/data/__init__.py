"""Sampling, cropping and encoding the samples of training batches."""
