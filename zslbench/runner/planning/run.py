"""One checked run, and what follows from its flags."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from zslbench.api import ClassName, Method, Prior
from zslbench.data import Dataset
from zslbench.data.split import Split, make_split
from zslbench.errors import InputError, RunError
from zslbench.records import NO_PRIOR
from zslbench.registry import describe_error
from zslbench.runner.metrics import checked_shares
from zslbench.runner.planning.grid import Grid, Scoring
from zslbench.runner.planning.sources import Sources


@dataclass(frozen=True, eq=False)
class Run:
    id: str
    grid: Grid
    """This run alone, with every default resolved. `set` is what differs from the preset."""
    data: Dataset
    split: Split
    """The first of its pools."""
    method: type[Method]
    settings: Any
    prior: type[Prior] | None
    prior_settings: Any
    initial_shares: list[float] | None
    source_hash: str
    sources: Sources = field(default_factory=lambda: Sources(()))
    validation: "Run | None" = None
    """The run on validation classes that chooses the offset, under `--calibrate`."""

    @property
    def seed(self) -> int:
        return self.grid.seeds[0]

    @property
    def epochs(self) -> int:
        return getattr(self.settings, "epochs", 1)

    @property
    def warmup(self) -> int:
        """How many of the first epochs get no prior."""
        return self.method.warmup_epochs(self.settings, self.prior) if self.prior else 0

    @property
    def allows_graphs(self) -> bool:
        """A method's `graphs=false` holds for its prior's classifiers too."""
        return getattr(self.settings, "graphs", True) is not False

    @property
    def prior_name(self) -> str:
        return self.prior.name if self.prior else NO_PRIOR

    @property
    def transductive(self) -> bool:
        return self.method.uses_pool(self.settings)

    @property
    def uses_shots(self) -> bool:
        return self.method.uses_shots and bool(self.grid.shots[0] or len(self.data.known))

    @property
    def tuned_on(self) -> dict[str, str]:
        by_plugin = self.grid.tuned_on
        return by_plugin.get(self.method.name, {}) | by_plugin.get(self.prior_name, {})

    @property
    def trains_on_each_pool(self) -> bool:
        """Otherwise its model is the same for all the pools of `--draws`."""
        return self.transductive or self.uses_shots

    @property
    def data_label(self) -> str:
        """The data set, with whatever sets this run's task apart from the standard one."""
        grid = self.grid
        notes = []
        if self.data.origin.synthetic:
            notes.append("synthetic")
        if grid.split == "val":
            notes.append("val")
        if grid.pool == "mixed":
            notes.append("mixed")
        if grid.skew[0] != 1:
            notes.append(f"skew {grid.skew[0]:g}")
        if grid.present:
            fewest, most = grid.present
            notes.append(f"{most} present" if fewest == most else f"{fewest}-{most} present")
        if grid.pool_rows:
            notes.append(f"{grid.pool_rows} rows")
        if grid.shots[0]:
            notes.append("1 shot" if grid.shots[0] == 1 else f"{grid.shots[0]} shots")
        if grid.draws > 1:
            notes.append(f"{grid.draws} draws")
        if grid.calibrate:
            notes.append("calibrated")
        name = self.data.origin.name
        return f"{name} ({', '.join(notes)})" if notes else name

    def memory_advice(self) -> str:
        rows = len(self.split.train) + len(self.split.pool)
        return self.method.memory_advice(self.settings, rows, len(self.split.classes))

    def splits(self) -> list[Split]:
        """One for each draw."""
        later = [split_of(self.data, self.grid, draw) for draw in range(1, self.grid.draws)]
        return [self.split, *later]

    def with_extras(
        self,
        diagnostics: Iterable[str],
        save_model: bool,
        name: str | None = None,
        tuned_on: dict[str, str] | None = None,
    ) -> "Run":
        """The same run, asked to keep more. It takes the name if it has none."""
        grid = self.grid.changed(
            diagnostics=tuple(dict.fromkeys([*self.grid.diagnostics, *diagnostics])),
            save_model=self.grid.save_model or save_model,
            name=self.grid.name or name,
            tuned_on={self.method.name: self.tuned_on | (tuned_on or {})},
        )
        return replace(self, grid=grid)

    def __str__(self) -> str:
        prior = f" + {self.prior.name}" if self.prior else ""
        refined = ", refined," if self.grid.refine else ""
        return f"{self.method.name}{prior}{refined} on {self.data_label}, seed {self.seed}"


def scoring_of(grid: Grid) -> Scoring:
    """Of a grid that has one value for each flag."""
    return Scoring(
        split=grid.split,
        pool=grid.pool,
        skew=grid.skew[0],
        seed=grid.seeds[0],
        present=grid.present,
        pool_rows=grid.pool_sizes[0],
        shots=grid.shots[0],
    )


def split_of(data: Dataset, grid: Grid, draw: int = 0) -> Split:
    return make_split(data, **scoring_of(grid).model_dump(), draw=draw)


def initial_shares(prior: type[Prior], settings: Any, data: Dataset, split: Split) -> list[float]:
    classes = split.classes[split.pool_classes]
    names = [ClassName(data.class_labels[c], data.class_names[c]) for c in classes]
    try:
        if not prior.oracle:
            shares = prior(settings).initial(names)
        elif split.pool_counts is not None:
            shares = prior(settings).from_counts(split.pool_counts.tolist())
        else:
            raise InputError(
                f"The prior {prior.name} needs the label of every row of the pool, and "
                f"{data.origin.name} has {len(data.unlabelled)} unlabelled rows."
            )
        return checked_shares(shares, len(classes), f"The prior {prior.name}")
    except (InputError, RunError) as error:
        raise InputError(str(error)) from None
    except Exception as error:
        raise InputError(f"The prior {prior.name} failed: {describe_error(error)}") from error
