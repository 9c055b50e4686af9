"""Flags become checked runs, each with its id."""
