"""Typed, documented settings, and the presets that fill them."""

import inspect
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import to_json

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
    published: dict[str, dict[str, Any]] = {name: {} for name in datasets.split()}
    for key, values in rows.items():
        for column, value in zip(published.values(), values, strict=True):
            column[key] = value
    table = {name: dict(column) for name, column in (over or {}).items()}
    for name in [*published, *STAND_INS]:
        sources = [each for each in (name, *STAND_INS.get(name, ())) if each in published]
        if sources:
            table[name] = table.get(name, {}) | published[sources[0]]
    return table


class Settings(BaseModel):
    """Subclass this and declare each field with `setting`."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, ser_json_inf_nan="strings"
    )

    def as_json(self) -> dict[str, Any]:
        """What `parse` takes back."""
        return json.loads(self.model_dump_json())

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Check values, which may be text from the command line, and raise InputError if bad."""
        for name in values:
            if name not in cls.model_fields:
                raise unknown("setting", name, cls.model_fields)
        try:
            return cls.model_validate(
                {k: v for k, v in values.items() if not cls._is_endless(k, v)}
            )
        except ValidationError as error:
            # Text may spell a list, a table or null, as in --set sizes=[1,2].
            for name in {str(problem["loc"][0]) for problem in error.errors() if problem["loc"]}:
                text = values.get(name)
                if isinstance(text, str) and text.startswith(("[", "{", "null")):
                    with suppress(json.JSONDecodeError):
                        return cls.parse({**values, name: json.loads(text)})
            problems = [
                f"{problem['loc'][0]}={problem['input']}: {problem['msg']}"
                if problem["loc"]
                else problem["msg"]
                for problem in error.errors()
            ]
            message = "; ".join(problems).replace("Value error, ", "")
            raise InputError(f"Bad setting: {message}") from None

    @classmethod
    def _is_endless(cls, name: str, value: Any) -> bool:
        """Whether the value spells a default with inf or NaN in it, as no other value may."""
        default = cls.model_fields[name].default
        stored = to_json(default, inf_nan_mode="strings", serialize_unknown=True)
        is_endless = stored != to_json(default, inf_nan_mode="null", serialize_unknown=True)
        return is_endless and value in (default, str(default), json.loads(stored))


class TrainingSettings(Settings):
    """For a method that trains for several epochs. With plain Settings, it has one."""

    epochs: int = setting(1, "Training epochs", ge=1)
    warmup: int = setting(0, "First epochs, trained with no prior", ge=0)


class Plugin:
    """What methods and priors have in common. The docstring's first line is the summary."""

    name: ClassVar[str]
    citation: ClassVar[str] = ""
    revision: ClassVar[int] = 1
    """Part of a run's id. A built-in plugin raises it whenever its results change. Other plugins
    are named by their source, and need it only for a change that the source does not show."""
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
        column = dataset if preset == "paper" and dataset and dataset in cls.paper else OTHER_DATA
        values = cls._without_own_defaults("paper", cls.paper.get(column, {}))
        if preset == "fast":
            values |= cls._without_own_defaults("fast", cls.fast)
        given = dict(overrides or {})
        selected = cls.selected_by(cls.Settings.parse(values | given), preset, dataset)
        values |= cls._without_own_defaults("selected_by", selected)
        return cls.Settings.parse(values | given)

    @classmethod
    def selected_by(cls, settings: Any, preset: Preset, dataset: str | None) -> Mapping[str, Any]:
        """Override this where a setting, such as a variant's name, selects other preset values."""
        return {}

    @classmethod
    def _without_own_defaults(cls, preset: str, values: Mapping[str, Any]) -> dict[str, Any]:
        """`values` of the attribute `preset`, less the settings declared since it was inherited."""
        author: Any = next(base for base in cls.__mro__ if preset in vars(base))
        known = getattr(author, "Settings", cls.Settings).__mro__
        later = [settings for settings in cls.Settings.__mro__ if settings not in known]
        declared = {name for settings in later for name in inspect.get_annotations(settings)}
        return {name: value for name, value in values.items() if name not in declared}
