"""A study declares which runs to compare, and how to show them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple

Metric = Literal["t1", "u", "s", "h", "pb"]
Plot = Literal["scores", "prior-bias", "prior", "attribute-error", "ape", "tsne"]

SKEW = "skew"


class Times(NamedTuple):
    """A multiple of the preset's value, so that one sweep suits models of any size."""

    factor: float


@dataclass(frozen=True)
class Arm:
    """One row of a study's table. It is run once for each seed and data set."""

    label: str
    method: str
    prior: str | None = None
    """None is the method's default."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """By the names that `--set` takes, and `skew`."""
    along: str | None = None
    """The setting that this arm is a point of a curve over; see `sweep`."""

    def sweep(self, setting: str, values: Iterable[Any]) -> list["Arm"]:
        """This arm at each value of a setting, or of `skew`."""
        return [
            replace(self, settings={**self.settings, setting: value}, along=setting)
            for value in values
        ]


class Study:
    """Subclass this, and give it a `name` and `arms`. The docstring's first line is the title."""

    name: ClassVar[str]
    citation: ClassVar[str] = ""
    api_version: ClassVar[int] = 1
    """The oldest plugin API that this study works with."""
    arms: ClassVar[Sequence[Arm]] = ()
    metrics: ClassVar[Sequence[Metric]] = ("t1", "u", "s", "h")
    """The table's columns, and the panels of the `scores` plot."""
    plot: ClassVar[Plot] = "scores"
