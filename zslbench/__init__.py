"""A plugin-based benchmark for transductive zero-shot learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zslbench.api import (
        API_VERSION,
        Arm,
        Claim,
        ClassName,
        InputError,
        LoggedRun,
        Logger,
        Losses,
        Method,
        Prior,
        Settings,
        Stateful,
        Study,
        Task,
        Times,
        TrainingSettings,
        View,
        columns,
        hookimpl,
        setting,
    )
    from zslbench.data import from_arrays, load_dataset
    from zslbench.data.class_values import read_class_values
    from zslbench.data.labels import match_labels
    from zslbench.errors import RunError
    from zslbench.experiments.library import fit, results, run, score
    from zslbench.runner.model.model import load_model

# Every name is imported on first use, so that a plugin's `import zslbench` stays light and the
# program can answer Ctrl-C from its start. Those that are not listed here are in zslbench.api.
_LAZY = {
    "RunError": "zslbench.errors",
    "fit": "zslbench.experiments.library",
    "from_arrays": "zslbench.data",
    "load_dataset": "zslbench.data",
    "load_model": "zslbench.runner.model.model",
    "match_labels": "zslbench.data.labels",
    "read_class_values": "zslbench.data.class_values",
    "results": "zslbench.experiments.library",
    "run": "zslbench.experiments.library",
    "score": "zslbench.experiments.library",
}


def __getattr__(name: str) -> Any:
    if name in ("api", "errors"):
        return import_module(f"{__name__}.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'zslbench' has no attribute {name!r}")
    return getattr(import_module(_LAZY.get(name, "zslbench.api")), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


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
    "RunError",
    "Settings",
    "Stateful",
    "Study",
    "Task",
    "Times",
    "TrainingSettings",
    "View",
    "columns",
    "fit",
    "from_arrays",
    "hookimpl",
    "load_dataset",
    "load_model",
    "match_labels",
    "read_class_values",
    "results",
    "run",
    "score",
    "setting",
]
