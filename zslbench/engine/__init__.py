"""Tuned torch parts, offered to plugins."""

from zslbench.engine.chunks import in_chunks
from zslbench.engine.critic import Critic, Penalty, TunedCritic, ZeroCentredPenalty
from zslbench.engine.graphs import graphed, noting_graphs
from zslbench.engine.kits import KITS, Kit
from zslbench.engine.kmeans import kmeans
from zslbench.engine.logits import logit_scale
from zslbench.engine.losses import LossLog
from zslbench.engine.networks import MLP, BatchNorm
from zslbench.engine.optimisers import Adam
from zslbench.engine.precision import fastest_precision, products_in
from zslbench.engine.preprocess import (
    MinMax,
    Projection,
    add_by_class,
    class_means,
    class_sums,
    unit,
)
from zslbench.engine.ridge import ridge_regression
from zslbench.engine.sampling import Classes, Rows, own_random_stream, take_rows
from zslbench.engine.softmax import Softmax
from zslbench.engine.stepping import short_loops, steps

__all__ = [
    "KITS",
    "MLP",
    "Adam",
    "BatchNorm",
    "Classes",
    "Critic",
    "Kit",
    "LossLog",
    "MinMax",
    "Penalty",
    "Projection",
    "Rows",
    "Softmax",
    "TunedCritic",
    "ZeroCentredPenalty",
    "add_by_class",
    "class_means",
    "class_sums",
    "fastest_precision",
    "graphed",
    "in_chunks",
    "kmeans",
    "logit_scale",
    "noting_graphs",
    "own_random_stream",
    "products_in",
    "ridge_regression",
    "short_loops",
    "steps",
    "take_rows",
    "unit",
]
