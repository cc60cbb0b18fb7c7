"""One reader for each supported label format."""
