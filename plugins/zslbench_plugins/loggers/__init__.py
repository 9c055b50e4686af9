"""One logger a file."""
