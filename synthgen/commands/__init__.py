"""The `synthgen` commands. Each imports its implementation lazily, for a fast --help."""
