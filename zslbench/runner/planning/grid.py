"""What to run and how: `zslbench run`'s flags, from the command line, Python or a TOML file."""

import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    InstanceOf,
    PositiveInt,
    ValidationError,
)

from zslbench.api import Logger, Method, Prior
from zslbench.api.settings import Plugin, Preset
from zslbench.data.dataset import Dataset
from zslbench.data.pool import PoolName, PoolShape, SplitName
from zslbench.errors import InputError, unknown
from zslbench.runner.hardware import Place, Precision

T = TypeVar("T")

MAX_RUNS = 100_000
DATA_FLAGS = {"data_root", "features", "semantics"}
"""Those that `load_dataset` takes."""
SEED_RANGE = re.compile(r"(\d{1,10})\s*[-–]\s*(\d{1,10})")


def _as_list(value: Any) -> Any:
    """One value, several, or text with commas."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()] or [value]
    if hasattr(value, "tolist"):  # an array
        value = value.tolist()
    return value if isinstance(value, list | tuple | range) else [value]


def _as_folders(value: Any) -> Any:
    """A comma in the name of a folder that exists separates nothing."""
    is_folder = isinstance(value, str) and os.path.isdir(Path(value).expanduser())  # noqa: PTH112
    return [value] if is_folder else _as_list(value)


def _as_range(value: Any) -> Any:
    """K, "A-B" or a pair."""
    ends = value if isinstance(value, list | tuple) else str(value).replace("–", "-").split("-")
    if len(ends) not in (1, 2) or not all(str(end).strip().isdecimal() for end in ends):
        raise ValueError("write a number of classes, such as 5, or a range, such as 1-4")
    if not 1 <= int(ends[0]) <= int(ends[-1]):
        raise ValueError("a pool has at least one class, and a range starts with its lower end")
    return ends[0], ends[-1]


def _as_seeds(value: Any) -> Any:
    """Numbers, and ranges such as "0-4" with both ends."""
    seeds: list[Any] = []
    for item in _as_list(value):
        ends = SEED_RANGE.fullmatch(str(item))
        span = range(int(ends[1]), int(ends[2]) + 1) if ends else [item]
        if not 0 < len(span) <= MAX_RUNS:
            raise ValueError(
                f"a range starts with its lower end, and has at most {MAX_RUNS:,} seeds"
            )
        seeds += span
    return seeds


def _as_pool_sizes(value: Any) -> Any:
    """None, or "all", is the whole pool."""
    return [None if size == "all" else size for size in _as_list(value)]


def _as_name(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError("give one line of text, which tables will show")
    return text.strip()


def _as_paths(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


def _as_assignments(value: Any) -> Any:
    """A mapping, or a list of `name=value` texts."""
    if not isinstance(value, str | list | tuple):
        return value
    assignments = {}
    for text in [value] if isinstance(value, str) else value:
        name, equals, content = str(text).partition("=")
        if not equals:
            raise ValueError(f"write {text!r} as name=value")
        assignments[name.strip()] = content.strip()
    return assignments


Several = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
Assignments = Annotated[dict[str, Any], BeforeValidator(_as_assignments)]
Values = Annotated[Several[Any], Field(min_length=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Skew = Annotated[float, Field(ge=1)]
Shots = Annotated[int, Field(ge=0, le=1_000_000)]
PoolSizes = Annotated[tuple[PositiveInt | None, ...], BeforeValidator(_as_pool_sizes)]
DataName = str | Path | InstanceOf[Dataset]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]


class Flags(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **flags: Any) -> None:
        """Raises InputError. A flag that is None keeps its default."""
        try:
            super().__init__(**{name: value for name, value in flags.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0])
            if problem["type"] == "extra_forbidden":
                raise unknown("option", name, type(self).model_fields) from None
            flag = f"--{name.replace('_', '-')}"
            if problem["type"] == "missing":
                raise InputError(f"Give {flag}. `zslbench list` shows the choices.") from None
            reason = problem["msg"].removeprefix("Value error, ")
            raise InputError(f"Bad {flag} {problem['input']!r}: {reason}.") from None

    def changed(self, **flags: Any) -> Self:
        """A copy with other values, which are not checked again."""
        return self.model_copy(update=flags)


class Shared(Flags):
    """The flags that have one value for all the runs of a grid."""

    data_root: UserPath | None = None
    features: str | None = None
    semantics: str = "att"
    preset: Preset | None = None
    set: Assignments = {}
    eval_every: int | None = Field(default=None, ge=0)
    device: str = "auto"
    precision: Precision = "auto"
    plugin: Annotated[tuple[UserPath, ...], BeforeValidator(_as_paths)] = ()
    diagnostics: Several[str] = ()
    save_model: bool = False
    keep_rows: bool = False
    name: Annotated[str, AfterValidator(_as_name)] | None = None
    tuned_on: dict[str, dict[str, str]] = {}
    """From `tune`: for each plugin, the names and hashes of the data that chose its settings."""
    calibrate: bool | None = None
    refine: bool = False


class Spec(Shared):
    """One run. The planner fills in whatever is None or "auto"."""

    method: str | type[Method]
    prior: str | type[Prior] | None
    dataset: DataName
    shape: PoolShape
    seed: int
    uncalibrated: str | None = None
    """Why the data is too small for the calibration that it would have had by default."""


class Pools(Flags):
    """The flags that decide which rows are pooled and scored."""

    seeds: Annotated[tuple[Seed, ...], BeforeValidator(_as_seeds)] = Field(
        default=(0,), min_length=1
    )
    split: SplitName = "test"
    pool: PoolName | None = None
    skew: Several[Skew] = Field(default=(1.0,), min_length=1)
    present: Annotated[tuple[int, int], BeforeValidator(_as_range)] | None = None
    pool_rows: PoolSizes = Field(default=(None,), min_length=1)
    shots: Several[Shots] = Field(default=(0,), min_length=1)
    draws: int = Field(default=1, ge=1, le=10_000)

    def varied_pools(self) -> list[str]:
        """The flags that have several values, apart from the seeds."""
        return [flag for flag in ("pool_rows", "skew", "shots") if len(getattr(self, flag)) > 1]

    def shapes(self, data: Dataset) -> Iterator[PoolShape]:
        # Nothing says that a row without a label is of no seen class.
        pool = self.pool or ("mixed" if len(data.unlabelled) and len(data.seen) else "unseen")
        for skew, rows, shots in product(self.skew, self.pool_rows, self.shots):
            is_whole_among_sizes = any(self.pool_rows) and not (rows or self.present)
            draws = 1 if is_whole_among_sizes else self.draws
            yield PoolShape(self.split, pool, skew, self.present, rows, shots, draws)


class Grid(Pools, Shared):
    """The runs are the product of the lists, and of the values in `sweep`."""

    method: Several[str | type[Method]] = Field(min_length=1)
    prior: Several[str | type[Prior]] = ()
    dataset: Annotated[tuple[DataName, ...], BeforeValidator(_as_folders)] = Field(
        default=("demo",), min_length=1
    )
    sweep: Annotated[dict[str, Values], BeforeValidator(_as_assignments)] = {}

    def size(self) -> int:
        lists = [self.method, self.prior, self.dataset, self.seeds, *self.sweep.values()]
        return prod(len(values) or 1 for values in [*lists, self.skew, self.pool_rows, self.shots])

    def specs(self, dataset: DataName, data: Dataset) -> Iterator[Spec]:
        """Its runs on one of its data sets."""
        shared = {name: getattr(self, name) for name in Shared.model_fields}
        for values in product(*self.sweep.values()):
            shared["set"] = _over(self.set, dict(zip(self.sweep, values, strict=True)))
            lists = self.shapes(data), self.method, self.prior or [None], self.seeds
            for shape, method, prior, seed in product(*lists):
                yield Spec.model_construct(
                    method=method, prior=prior, dataset=dataset, shape=shape, seed=seed, **shared
                )


def scored_rows(data: Dataset, seed: Any = None, **flags: Any) -> tuple[PoolShape, int]:
    """The one pool and seed that some of `run`'s flags name. Raises InputError."""
    pools = Pools(seeds=seed, **flags)
    shape, *others = pools.shapes(data)
    if others or len(pools.seeds) > 1:
        raise InputError("Give one value each for --seed, --skew, --pool-rows and --shots.")
    return shape, pools.seeds[0]


class Execution(Flags):
    """Where and how a grid runs. None of it is in a run's id."""

    out: UserPath = Path("results")
    force: bool = False
    jobs: int | None = Field(default=None, ge=1)
    """Worker processes. Without it, runs take turns in this process."""
    threads: int | None = Field(default=None, ge=1, le=1024)
    checkpoint_every: float = Field(default=5, ge=0)
    executor: Literal["local", "slurm"] = "local"
    slurm: Assignments = {}
    log: Several[str | type[Logger]] = ()
    pdb: bool = False
    saver: Callable[[Any, Path], None] | None = None
    """What writes a trained model's folder under `--save-model`, in place of its own `save`."""

    @property
    def place(self) -> Place:
        return "cluster" if self.executor == "slurm" else "workers" if self.jobs else "here"


def setting_keys(*plugins: type[Plugin]) -> dict[str, str]:
    """The setting that each key of `--set` names. A later key wins over an earlier one."""
    return {
        key: name
        for plugin in plugins
        for name in plugin.Settings.model_fields
        for key in (name, f"{plugin.name}.{name}")
    }


def read_flags(flags: Mapping[str, Any], file: Path | None = None) -> tuple[list[Grid], Execution]:
    """The grids of a TOML file, with `flags` on top; or one grid of `flags` alone."""
    shared, blocks = _read_grid_file(file) if file else ({}, [{}])
    merged = [_merge(shared, block, flags) for block in blocks]
    how: dict[str, Any] = {name: merged[0].get(name) for name in Execution.model_fields}
    grids = [Grid(**{k: v for k, v in block.items() if k not in how}) for block in merged]
    if flags.get("method"):
        grids = _in_own_blocks(grids, [(shared | block).get("method") for block in blocks])
    return grids, Execution(**how)


def _in_own_blocks(grids: list[Grid], in_file: list[Any]) -> list[Grid]:
    """A method of `--method` runs in the blocks that name it, or in all of them if none does."""
    asked = grids[0].method
    named = [_as_list(methods or asked) for methods in in_file]
    new = [method for method in asked if not any(method in own for own in named)]
    chosen = [tuple(method for method in asked if method in (*own, *new)) for own in named]
    return [grid.changed(method=own) for grid, own in zip(grids, chosen, strict=True) if own]


def _read_grid_file(file: Path) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    try:
        shared = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{file} is not a TOML file in UTF-8: {error}.") from None
    blocks = shared.pop("grid", [{}])
    blocks = [blocks] if isinstance(blocks, dict) else blocks
    if not (blocks and isinstance(blocks, list) and all(isinstance(b, dict) for b in blocks)):
        raise InputError(f"{file}: start each block with a line [[grid]].")
    known = [*Grid.model_fields, *Execution.model_fields]
    for table in [shared, *blocks]:
        for key in list(table):
            name = key.replace("-", "_")
            if name not in known:
                raise InputError(f"{file}: {unknown('key', key, known)}")
            if table is not shared and name in Execution.model_fields:
                raise InputError(f"{file}: {key} holds for every block, so put it above the first.")
            table[name] = table.pop(key)
    return shared, blocks


def _merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win, and tables of assignments are merged name by name."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            if name in ("set", "sweep", "slurm") and value is not None:
                try:
                    later = _dotted(_as_assignments(value))
                except (ValueError, AttributeError):
                    raise InputError(f"Bad --{name} {value!r}: write name=value.") from None
                earlier = merged.get(name, {})
                merged[name] = _over(earlier, later) if layer is layers[-1] else earlier | later
            elif value is not None:
                merged[name] = value
    return merged


def _over(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """Settings of which a later `lr` wins over an earlier `plugin.lr` too."""
    return {k: v for k, v in earlier.items() if k.partition(".")[2] not in later} | dict(later)


def _dotted(table: Mapping[str, Any]) -> dict[str, Any]:
    """TOML reads `plugin.name = 1` as a table within a table."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict) and "." not in key:
            flat |= {f"{key}.{name}": inner for name, inner in value.items()}
        else:
            flat[key] = value
    return flat
