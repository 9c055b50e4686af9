"""Tuned torch parts, offered to plugins."""

from zslbench.engine.chunks import in_chunks
from zslbench.engine.precision import fastest_precision, products_in
from zslbench.engine.preprocess import MinMax, Projection, class_means, unit

__all__ = [
    "MinMax",
    "Projection",
    "class_means",
    "fastest_precision",
    "in_chunks",
    "products_in",
    "unit",
]
