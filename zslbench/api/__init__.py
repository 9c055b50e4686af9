"""All that a plugin needs. Importing it does not import torch."""

# ruff: noqa: F401
from zslbench.api.hooks import hookimpl
from zslbench.api.logger import LoggedRun, Logger
from zslbench.api.method import Losses, Method
from zslbench.api.prior import ClassName, Prior, View
from zslbench.api.settings import Settings, TrainingSettings, columns, setting
from zslbench.api.study import Arm, Claim, Study, Times
from zslbench.api.task import Task
from zslbench.errors import InputError
from zslbench.support.state import Stateful
