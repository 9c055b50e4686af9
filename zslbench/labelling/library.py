"""The benchmark's Python functions, with confidence and novelty added to their models."""

from functools import wraps
from typing import Any

from zslbench.experiments import library
from zslbench.labelling.model import FittedModel, save_run


@wraps(library.fit, assigned=["__doc__"])
def fit(*args: Any, **flags: Any) -> FittedModel:
    return FittedModel.of(library.fit(*args, **flags))


@wraps(library.run, assigned=["__doc__"])
def run(**flags: Any) -> Any:
    return library.run(saver=save_run, **flags)
