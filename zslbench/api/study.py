"""A study declares which runs to compare, and how to show them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import ConfigDict, TypeAdapter
from pydantic.dataclasses import dataclass

from zslbench.errors import InputError

Metric = Literal["t1", "u", "s", "h", "pb", "acc", "ausuc"]
Plot = Literal["scores", "prior-bias", "prior", "attribute-error", "ape", "tsne", "points"]

SKEW = "skew"
RUN_FLAGS = (SKEW, "present", "pool_rows", "shots", "draws", "refine", "calibrate", "seeds")


def flag_name(key: str) -> str:
    """`--pool-rows` as RUN_FLAGS spells it."""
    return key.removeprefix("--").replace("-", "_")


class Times(NamedTuple):
    """A multiple of the preset's value, so that one sweep suits models of any size."""

    factor: float

    def __str__(self) -> str:
        return f"{self.factor:g}×preset"


@dataclass(frozen=True)
class Arm:
    """One row of a study's table. It is run once for each seed and data set."""

    label: str
    method: str
    prior: str | None = None
    """None is the method's default."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """By the names that `--set` takes, and those in RUN_FLAGS.

    A plugin's own setting `draws` hides that flag, which can always be written `--draws`.
    """
    along: str | None = None
    """The setting that this arm is a point of a curve over; see `sweep`."""
    point: str | None = None
    """Its name along that curve, if it is not a setting's value; see `across`."""

    @property
    def _place(self) -> tuple[Any, ...]:
        """What tells it from the others in a table."""
        return self.label, self.prior, self.along, self.point, self.settings.get(self.along or "")

    def sweep(self, setting: str, values: Iterable[Any]) -> list["Arm"]:
        """This arm at each value of a setting, or of a flag such as `skew`."""
        return [
            replace(self, settings={**self.settings, setting: value}, along=setting)
            for value in values
        ]

    def across(self, along: str, points: Mapping[str, Mapping[str, Any]]) -> list["Arm"]:
        """This arm with each of several named groups of settings."""
        return [
            replace(self, settings={**self.settings, **settings}, along=along, point=point)
            for point, settings in points.items()
        ]


@dataclass(frozen=True)
class Claim:
    """What a paper claims: that a figure is higher in one arm than in another.

    Let the arms differ in the one thing that the claim is about.
    """

    text: str
    higher: Arm
    lower: Arm
    published: str = ""
    """The difference that the paper reports, in words."""
    metric: Metric | Literal["attribute_error"] = "t1"
    by_more_than: tuple[Arm, Arm] | None = None
    """A higher and a lower arm, if the claim is that the difference is larger than theirs."""
    needs_uneven_pool: bool = False
    """Whether to skip pools whose classes are about equally large, as claims about priors do."""

    @property
    def arms(self) -> list[Arm]:
        return [self.higher, self.lower, *(self.by_more_than or ())]


class Study:
    """Subclass this, and give it a `name` and `arms`. The docstring's first line is the title."""

    name: ClassVar[str]
    citation: ClassVar[str] = ""
    """Up to its first comma, it names the paper whose claims these are."""
    arms: ClassVar[Sequence[Arm]] = ()
    metrics: ClassVar[Sequence[Metric]] = ("t1", "u", "s", "h")
    """The table's columns, and the panels of the `scores` plot."""
    plot: ClassVar[Plot] = "scores"
    """`scores` draws each arm's mean and range, or curves for sweeps. `points` sets all arms side
    by side at each point of a sweep. The others are those of the papers' studies."""
    claims: ClassVar[Sequence[Claim]] = ()
    """`zslbench study claims` tests them all, and the study itself those among its `arms`."""

    def __init_subclass__(cls) -> None:
        for name in vars(cls).keys() & {"arms", "metrics", "plot", "claims"}:
            [kind] = Study.__annotations__[name].__args__
            check = TypeAdapter(kind, config=ConfigDict(title=name)).validate_python
            setattr(cls, name, check(getattr(cls, name)))
        places = [arm._place for arm in cls.arms]
        for arm in cls.arms:
            if places.count(arm._place) > 1:
                raise InputError(f"The arm {arm.label!r} is there twice: change one's label.")

    @classmethod
    def arms_for(cls, method: str) -> Sequence[Arm]:
        """Override this to write the arms of each method that `--method` names, which alone run."""
        return ()
