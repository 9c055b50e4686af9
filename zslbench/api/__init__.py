"""All that a plugin needs. Importing it does not import torch."""

from zslbench.api.hooks import API_VERSION, hookimpl
from zslbench.api.logger import LoggedRun, Logger
from zslbench.api.method import Losses, Method
from zslbench.api.prior import ClassName, Prior, View
from zslbench.api.settings import Settings, TrainingSettings, columns, setting
from zslbench.api.state import Stateful
from zslbench.api.study import Arm, Claim, Study, Times
from zslbench.api.task import Task
from zslbench.errors import InputError

__all__ = [
    "API_VERSION",
    "Arm",
    "Claim",
    "ClassName",
    "InputError",
    "LoggedRun",
    "Logger",
    "Losses",
    "Method",
    "Prior",
    "Settings",
    "Stateful",
    "Study",
    "Task",
    "Times",
    "TrainingSettings",
    "View",
    "columns",
    "hookimpl",
    "setting",
]
