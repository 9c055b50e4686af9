"""A logger sends each epoch's losses and scores to another tool."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple


class LoggedRun(NamedTuple):
    id: str
    method: str
    prior: str
    dataset: str
    seed: int
    settings: Mapping[str, Any]
    folder: Path
    """For this logger's files of this run. It may not exist yet."""


class Logger(ABC):
    """Subclass this, give it a `name`, and write `log`. One is made for each run that trains.

    If it raises, the run goes on without it. The docstring's first line is the summary.
    """

    name: ClassVar[str]
    citation: ClassVar[str] = ""

    def __init__(self, run: LoggedRun) -> None:
        self.run = run

    @classmethod
    def check(cls) -> None:
        """Raise InputError if it cannot work here, and nothing is trained."""
        return

    @abstractmethod
    def log(self, epoch: int, figures: Mapping[str, float]) -> None:
        """Epochs count from 1. Figures have names such as `loss/kl` and `score/t1`.

        A resumed run begins with the epoch after its checkpoint, which may have been logged before.
        """

    def close(self) -> None:
        """Called when the run ends, whether it finished or not."""
        return
