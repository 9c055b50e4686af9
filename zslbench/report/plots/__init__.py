"""Plots as image files."""
