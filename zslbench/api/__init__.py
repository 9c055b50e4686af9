"""All that a plugin needs. Importing it does not import torch."""

# ruff: noqa: F401
from zslbench.api.logger import LoggedRun, Logger
from zslbench.api.method import Losses, Method
from zslbench.api.prior import ClassName, Prior, View
from zslbench.api.settings import Settings, TrainingSettings, setting
from zslbench.api.study import Arm, Study
from zslbench.api.task import Task
from zslbench.support.state import Stateful
