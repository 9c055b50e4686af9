"""Grid -> runs -> records. Importing it does not import torch."""

from zslbench.runner.execution.executors import execute
from zslbench.runner.planning.grid import Execution, Grid
from zslbench.runner.planning.planner import Planner, plan
from zslbench.runner.planning.run import Run
from zslbench.runner.training.whole_run import train

__all__ = ["Execution", "Grid", "Planner", "Run", "execute", "plan", "train"]
