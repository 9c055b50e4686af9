"""`zslbench.fit`, `score`, `run` and `results`: the commands, for Python."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zslbench.api import Method, Prior
from zslbench.data import Dataset, load_dataset
from zslbench.data.known import with_known
from zslbench.errors import InputError, RunError, unknown
from zslbench.experiments.scoring import grade_all
from zslbench.experiments.sweep import plot_sweeps
from zslbench.records import Scores
from zslbench.runner.execution.executors import execute
from zslbench.runner.metrics import mean_scores
from zslbench.runner.model.model import TrainedModel
from zslbench.runner.planning.grid import DATA_FLAGS, Execution, Grid, read_flags
from zslbench.runner.planning.planner import Planner, plan
from zslbench.runner.training.whole_run import train

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger("zslbench")

SELECTIONS = ("last", "oracle", "both")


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
    grid = Grid(**flags)
    if known is not None:
        if not isinstance(dataset, Dataset):
            dataset = load_dataset(dataset, **grid.model_dump(include=DATA_FLAGS))
        grid = grid.changed(dataset=(with_known(dataset, known),))
    runs = plan(grid)
    if len(runs) > 1:
        raise InputError(f"fit trains one run, and these arguments describe {len(runs)}.")
    return train(runs[0])


def score(
    predictions: Any,
    dataset: Dataset | str | Path,
    *,
    split: str | None = None,
    skew: float | None = None,
    seed: int | None = None,
    present: int | str | tuple[int, int] | None = None,
    pool_rows: int | None = None,
    shots: int | None = None,
) -> Scores:
    """Grade a predictions.csv, or a DataFrame like it. With a column `draw`, give the means.

    A file in a run's folder is graded on that run's rows, unless these arguments choose others.
    """
    flags = {"split": split, "skew": skew, "seed": seed, "present": present}
    flags |= {"pool_rows": pool_rows, "shots": shots}
    data = dataset if isinstance(dataset, Dataset) else load_dataset(dataset)
    graded, _ = grade_all(predictions, data, flags)
    return mean_scores([each.scores for each in graded])


def run(*, grid: str | Path | None = None, **flags: Any) -> "DataFrame":
    """`zslbench run`, with its flags as arguments. Returns its runs' rows of `table --format csv`.

    Finished runs are not repeated. If any run fails, RunError is raised once the rest are stored.
    """
    from pandas import DataFrame

    from zslbench.report.compare.groups import boards
    from zslbench.report.results import Results

    grids, how = read_flags(flags, Path(grid) if grid else None)
    with _showing_progress():
        outcomes = execute(Planner(remote=how.executor == "slurm").plan(*grids), how)
        for path in plot_sweeps(grids, outcomes, how.out):
            log.info("Plot: %s", path)
    failed = [outcome for outcome in outcomes if not outcome.record]
    if failed:
        count = f"{len(failed)} of {len(outcomes)} runs failed, and the others are in {how.out}."
        raise RunError(f"{count} {failed[0].run}: {failed[0].error}")
    records = [outcome.record for outcome in outcomes if outcome.record]
    return DataFrame(Results(boards(records), [], "last", False).rows())


def results(
    *folders: str | Path, select: str = "last", published: bool = False, **filters: Any
) -> "DataFrame":
    """The rows of `zslbench table --format csv`, which takes the same filters."""
    from pandas import DataFrame

    from zslbench.report.compare.filters import FILTERS
    from zslbench.report.results import load_results

    if select not in SELECTIONS:
        raise unknown("select", select, SELECTIONS)
    for name in filters:
        if name not in FILTERS:
            raise unknown("filter", name, FILTERS)
    lists = {
        name: list(map(str, value if isinstance(value, list | tuple | range) else [value]))
        for name, value in filters.items()
    }
    paths = [Path(folder).expanduser() for folder in folders or [Execution().out]]
    return DataFrame(load_results(paths, select, published, lists).rows())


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
