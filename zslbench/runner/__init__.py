"""Grid in, records out."""
