"""The dataset type, with its only reader and writer. docs/dataset.md describes the format."""
