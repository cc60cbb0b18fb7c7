"""Detection of the water, the horizon and suspected ships in a real image."""
