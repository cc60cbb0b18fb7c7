"""General utilities: files, configuration, formatting, logging and parallelism."""
