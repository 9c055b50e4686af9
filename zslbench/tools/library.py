"""`zslbench.fit` and `zslbench.score`: the commands `run` and `score`, for Python."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from zslbench.api import Method, Prior
from zslbench.data import Dataset, load_dataset
from zslbench.data.split import make_split
from zslbench.errors import InputError
from zslbench.records import RECORD_FILE, Scores, read_record
from zslbench.runner.planning.grid import Grid, Scoring
from zslbench.runner.planning.planner import plan
from zslbench.runner.training.loop import train
from zslbench.runner.training.model import TrainedModel
from zslbench.tools.scoring import grade, read_predictions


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
) -> Scores:
    """Grade a predictions.csv, or a DataFrame like it.

    A file in a run's folder is graded on that run's split, skew and seed, unless they are given.
    """
    table = read_predictions(predictions)
    data = dataset if isinstance(dataset, Dataset) else load_dataset(dataset)
    given: dict[str, Any] = {"split": split, "skew": skew, "seed": seed}
    recorded = {}
    if isinstance(predictions, str | Path):
        with suppress(InputError):
            recorded = read_record(table.path.with_name(RECORD_FILE)).model_dump(include=set(given))
    task = Scoring(**recorded | {name: x for name, x in given.items() if x is not None})
    return grade(table, data, make_split(data, task.split, skew=task.skew, seed=task.seed))
