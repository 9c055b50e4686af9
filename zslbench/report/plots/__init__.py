"""Plots as image files."""

# The page has them too. They are distinct to colour-blind readers.
COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#7b52ab",
    "#8c6d31",
    "#6b7280",
    "#a3b10a",
)
