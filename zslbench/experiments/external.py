"""`score --name`: other code's predictions, stored as a record."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from zslbench.data import Dataset
from zslbench.errors import InputError
from zslbench.experiments.scoring import Graded
from zslbench.records import NO_PRIOR, Record, text_hash
from zslbench.runner.metrics import mean_scores
from zslbench.runner.model.model import save_results
from zslbench.runner.model.predictions import as_csv, prediction_table
from zslbench.runner.planning.grid import Scoring
from zslbench.runner.planning.identity import data_hash, run_id
from zslbench.runner.training.recording import class_figures

EXTERNAL = "external"
TRUE_PRIOR = "gt"


def store(
    graded: Sequence[Graded],
    data: Dataset,
    task: Scoring,
    name: str,
    out: Path,
    prior: str = NO_PRIOR,
    inductive: bool = False,
) -> Path:
    """Returns the record's folder."""
    if not name.strip():
        raise InputError("--name is empty: give the name that tables should show.")
    if inductive and prior != NO_PRIOR:
        raise InputError("An inductive method has no prior: leave out --prior or --inductive.")
    splits, chosen = [each.split for each in graded], [(each.zsl, each.gzsl) for each in graded]
    predictions = prediction_table(data, splits, chosen)
    content = text_hash(as_csv(predictions).encode())
    scores = mean_scores([each.scores for each in graded])
    # Without shots, the same file keeps the id that earlier releases gave it.
    flags = task.model_dump(exclude=None if task.shots else {"shots"})
    deciding = {"content": data_hash(data), "task": flags, "inductive": inductive}
    record = Record(
        id=run_id(data.origin.name, name, prior, task.seed, predictions=content, **deciding),
        finished=datetime.now(UTC),
        method=name,
        prior=prior,
        transductive=not inductive,
        oracle_prior=prior == TRUE_PRIOR,
        preset=EXTERNAL,
        overrides={},
        settings={},
        prior_settings={},
        source_hash=EXTERNAL,
        data=data.origin,
        **task.model_dump(),
        uses_shots=task.shots > 0,
        draws=len(graded),
        validation=[data.class_labels[c] for c in data.validation],
        eval_every=0,
        versions={"zslbench": version("zslbench")},
        device=EXTERNAL,
        hardware=EXTERNAL,
        precision=EXTERNAL,
        threads=0,
        seconds=0,
        last=scores,
        oracle=scores,
        by_draw=[each.scores for each in graded] if len(graded) > 1 else [],
        classes=class_figures(data, splits, chosen, [None] * len(graded)),
        history=[],
        external=True,
        predictions_hash=content,
    )
    save_results(record, predictions, out / record.id)
    return out / record.id
