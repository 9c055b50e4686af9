"""Typed, documented settings, and the presets that fill them."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from zslbench.errors import InputError, unknown

Preset = Literal["paper", "fast"]
Source = Literal["paper", "code", "ours"]

OTHER_DATA = "other"
# Where a paper has no column for a data set, the first of these that it has stands in.
STAND_INS = {"AWA1": ["AWA2"], "AWA2": ["AWA1"], "APY": ["AWA2", "AWA1"], OTHER_DATA: ["CUB"]}


def setting(
    default: Any,
    description: str,
    source: Source = "ours",
    *,
    search: tuple[float, float] | list[Any] | None = None,
    **bounds: Any,
) -> Any:
    """Declare one setting.

    `source` says whether the value comes from the paper, from its authors' code, or is ours.
    `search` is what `zslbench tune` tries: a (low, high) range or a list of choices.
    `bounds` are pydantic's `gt`, `ge`, `lt` and `le`.
    """
    notes: dict[str, Any] = {"source": source}
    if search is not None:
        notes["range" if isinstance(search, tuple) else "choices"] = list(search)
    return Field(default, description=description, json_schema_extra=notes, **bounds)


def columns(
    datasets: str, over: Mapping[str, Mapping[str, Any]] | None = None, **rows: Sequence[Any]
) -> dict[str, dict[str, Any]]:
    """A paper's table of settings, as in `columns("AWA2 CUB", epochs=(120, 300))`.

    `over` is another such table, which supplies what this one leaves out.
    """
    names = datasets.split()
    table: dict[str, dict[str, Any]] = {name: {} for name in names}
    for key, values in rows.items():
        for name, value in zip(names, values, strict=True):
            table[name][key] = value
    for missing, stand_ins in STAND_INS.items():
        if present := [name for name in stand_ins if name in names]:
            table.setdefault(missing, table[present[0]])
    for name, inherited in (over or {}).items():
        table[name] = {**inherited, **table.get(name, {})}
    return table


class Settings(BaseModel):
    """Subclass this and declare each field with `setting`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Check values, which may be text from the command line, and raise InputError if bad."""
        for name in values:
            if name not in cls.model_fields:
                raise unknown("setting", name, cls.model_fields)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = [
                f"{problem['loc'][0]}={problem['input']}: {problem['msg']}"
                if problem["loc"]
                else problem["msg"]
                for problem in error.errors()
            ]
            message = "; ".join(problems).replace("Value error, ", "")
            raise InputError(f"Bad setting: {message}") from None


class TrainingSettings(Settings):
    """For a method that trains for several epochs. With plain Settings, it has one."""

    epochs: int = setting(1, "Training epochs", ge=1)
    warmup: int = setting(0, "First epochs, trained with no prior unless it is known", ge=0)


class Plugin:
    """What methods and priors have in common. The docstring's first line is the summary."""

    name: ClassVar[str]
    citation: ClassVar[str] = ""
    api_version: ClassVar[int] = 1
    """The oldest plugin API that this plugin works with."""
    Settings: ClassVar[type[Any]] = Settings
    paper: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """Published settings by standard data set, where they are not the defaults; see `columns`."""
    fast: ClassVar[Mapping[str, Any]] = {}
    """What the `fast` preset changes. It is the same on every data set."""
    tiny: ClassVar[Mapping[str, Any]] = {}
    """What `zslbench check` changes in `fast`, so that it takes seconds."""

    @classmethod
    def resolve(
        cls,
        preset: Preset = "paper",
        dataset: str | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> Any:
        """The settings of `preset` for a standard data set's name, with `overrides` on top."""
        values = cls.paper.get(OTHER_DATA, {})
        if preset == "fast":
            values = {**values, **cls.fast}
        elif dataset is not None:
            values = cls.paper.get(dataset, values)
        return cls.Settings.parse({**values, **(overrides or {})})
