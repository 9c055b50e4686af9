"""`zslbench.fit`, `run` and `results`: the commands, for Python."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zslbench.api import Method, Prior
from zslbench.data import Dataset
from zslbench.data.known import with_known
from zslbench.errors import InputError, RunError, unknown
from zslbench.runner.execution.executors import execute
from zslbench.runner.execution.store import Outcome
from zslbench.runner.model.model import TrainedModel
from zslbench.runner.model.seeding import own_randomness
from zslbench.runner.planning.grid import Execution, Grid, read_flags
from zslbench.runner.planning.planner import Planner
from zslbench.runner.training.whole_run import train

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger("zslbench")

SELECTIONS = ("last", "oracle", "both")


class Experiment:
    """The runs that `zslbench run`'s flags describe, over those of any grid file."""

    def __init__(self, flags: Mapping[str, Any], file: Path | None) -> None:
        self._grids, self.how = read_flags(flags, file)
        self.runs = Planner(self.how).plan(*self._grids)

    def finish(self) -> list[Outcome]:
        outcomes = execute(self.runs, self.how)
        records = [outcome.record for outcome in outcomes if outcome.record]
        is_swept = any(grid.sweep or grid.varied_pools() for grid in self._grids)
        if is_swept or any(record.diagnostics for record in records):
            from zslbench.experiments.plotting import save_run_plots  # slow to import

            for path in save_run_plots(self._grids, records, self.how.out):
                log.info("Plot: %s", path)
        return outcomes


def fit(
    dataset: Dataset | str | Path,
    method: str | type[Method],
    prior: str | type[Prior] | None = None,
    *,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    known: Mapping[Any, Any] | None = None,
    **flags: Any,
) -> TrainedModel:
    """Train one run and score it, storing nothing.

    `settings` is `--set`, and `flags` are `run`'s others, such as `preset`, `pool` or `device`.
    `known` gives labels to some test or unlabelled rows, each named by its position (from 0) or,
    as text, by its id. They leave the pool, and a method that uses shots learns from them.
    Raises InputError before training and RunError during it.
    """
    named = {"dataset": [dataset], "method": method, "prior": prior, "seeds": seed, "set": settings}
    flags = named | flags
    grid, planner = Grid(**flags), Planner()
    with own_randomness():  # even loading a plugin may seed a generator
        if known is not None:
            grid = grid.changed(dataset=(with_known(planner.dataset(grid, dataset), known),))
        runs = planner.plan(grid)
    if len(runs) > 1:
        raise InputError(f"fit trains one run, and these arguments describe {len(runs)}.")
    return train(runs[0])


def run(*, grid: str | Path | None = None, **flags: Any) -> "DataFrame":
    """`zslbench run`, with its flags as arguments. Returns its runs' rows of `table --format csv`.

    Finished runs are not repeated. If any run fails, RunError is raised once the rest are stored.
    """
    from pandas import DataFrame

    from zslbench.report.compare.groups import boards
    from zslbench.report.results import Results

    with _showing_progress(), own_randomness():
        experiment = Experiment(flags, Path(grid) if grid else None)
        outcomes, out = experiment.finish(), experiment.how.out
    failed = [at for at, outcome in enumerate(outcomes) if not outcome.record]
    if failed:
        count = f"{len(failed)} of {len(outcomes)} runs failed, and the others are in {out}."
        raise RunError(f"{count} {experiment.runs[failed[0]]}: {outcomes[failed[0]].error}")
    records = [outcome.record for outcome in outcomes if outcome.record]
    return DataFrame(Results(boards(records), [], "last", False).rows())


def results(
    *folders: str | Path, select: str = "last", published: bool = False, **filters: Any
) -> "DataFrame":
    """The rows of `zslbench table --format csv`, which takes the same filters."""
    from pandas import DataFrame

    from zslbench.report.compare.protocol import FILTERS
    from zslbench.report.results import load_results

    if select not in SELECTIONS:
        raise unknown("select", select, SELECTIONS)
    for name in filters:
        if name not in (*FILTERS, "all_code"):
            raise unknown("filter", name, FILTERS)
    lists = {
        name: list(map(str, value if isinstance(value, list | tuple | range) else [value]))
        for name, value in filters.items()
        if value is not False
    }
    paths = [Path(folder).expanduser() for folder in folders or [Execution().out]]
    return DataFrame(load_results(paths, lists, select, published).rows())


@contextmanager
def _showing_progress() -> Iterator[None]:
    """As the command does, unless the program has set up logging for itself."""
    handler, level = logging.StreamHandler(), log.level
    if not log.hasHandlers():
        log.addHandler(handler)
        log.setLevel(level or logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
