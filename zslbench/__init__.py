"""A plugin-based benchmark for transductive zero-shot learning."""

from zslbench.api import (
    API_VERSION,
    ClassName,
    InputError,
    Losses,
    Method,
    Prior,
    Settings,
    Stateful,
    Task,
    TrainingSettings,
    View,
    columns,
    hookimpl,
    setting,
)

__all__ = [
    "API_VERSION",
    "ClassName",
    "InputError",
    "Losses",
    "Method",
    "Prior",
    "Settings",
    "Stateful",
    "Task",
    "TrainingSettings",
    "View",
    "columns",
    "hookimpl",
    "setting",
]
