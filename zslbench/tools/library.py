"""`zslbench.fit` and `zslbench.score`: the commands `run` and `score`, for Python."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zslbench.api import Method, Prior
from zslbench.data import Dataset, load_dataset
from zslbench.data.split import make_split
from zslbench.errors import InputError
from zslbench.records import RECORD_FILE, Scores, check_predictions, read_record
from zslbench.runner.metrics import mean_scores
from zslbench.runner.planning.grid import Grid, Scoring
from zslbench.runner.planning.planner import plan
from zslbench.runner.training.model import TrainedModel
from zslbench.runner.training.predictions import PREDICTIONS_FILE
from zslbench.runner.training.whole_run import train
from zslbench.tools.scoring import draws, grade, read_predictions


def fit(
    dataset: Dataset | str | Path,
    method: str | type[Method],
    prior: str | type[Prior] | None = None,
    *,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    **flags: Any,
) -> TrainedModel:
    """Train one run and score it, storing nothing.

    `settings` is `--set`, and `flags` are `run`'s others, such as `preset`, `pool` or `device`.
    Raises InputError before training and RunError during it.
    """
    named = {"dataset": [dataset], "method": method, "prior": prior, "seeds": seed, "set": settings}
    flags = named | flags
    runs = plan(Grid(**flags))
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
) -> Scores:
    """Grade a predictions.csv, or a DataFrame like it. With a column `draw`, give the means.

    A file in a run's folder is graded on that run's rows, unless these arguments choose others.
    """
    given: dict[str, Any] = {
        "split": split,
        "skew": skew,
        "seed": seed,
        "present": present,
        "pool_rows": pool_rows,
    }
    recorded: dict[str, Any] = {}
    if isinstance(predictions, str | Path):
        path = Path(predictions)
        if path.is_file() and path.with_name(RECORD_FILE).exists():
            record = read_record(path.with_name(RECORD_FILE))
            recorded = record.model_dump(include=set(given))
            if path.name == PREDICTIONS_FILE:
                check_predictions(path, record)
    table = read_predictions(predictions)
    data = dataset if isinstance(dataset, Dataset) else load_dataset(dataset)
    task = Scoring(**recorded | {name: x for name, x in given.items() if x is not None})
    shape: tuple[Any, ...] = (
        task.split,
        "unseen",
        task.skew,
        task.seed,
        task.present,
        task.pool_rows,
    )
    return mean_scores(
        [grade(table, data, make_split(data, *shape, draw), lines) for draw, lines in draws(table)]
    )
