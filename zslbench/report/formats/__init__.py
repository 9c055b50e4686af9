"""A table as text: for a terminal, Markdown, LaTeX, CSV or JSON."""
