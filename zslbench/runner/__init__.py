"""Grid -> runs -> records. Importing it does not import torch."""

from zslbench.runner.execution import execute
from zslbench.runner.grid import Execution, Grid
from zslbench.runner.loop import train
from zslbench.runner.planning import Planner, Run, plan
from zslbench.runner.store import Outcome

__all__ = ["Execution", "Grid", "Outcome", "Planner", "Run", "execute", "plan", "train"]
