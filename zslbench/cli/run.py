"""`zslbench run`."""


def command() -> None:
    """Train and score a grid of runs."""
