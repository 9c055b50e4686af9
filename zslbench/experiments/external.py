"""`score --name`: other code's predictions, stored as a record."""

from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from zslbench.errors import InputError
from zslbench.experiments.scoring import Answers
from zslbench.records import NO_PRIOR, Record
from zslbench.runner.model.model import save_results
from zslbench.runner.model.predictions import as_csv, prediction_table
from zslbench.runner.planning.identity import data_hash, run_id
from zslbench.runner.training.recording import class_figures
from zslbench.support.hashes import text_hash

EXTERNAL = "external"
TRUE_PRIOR = "gt"


def store(answers: Answers, name: str, out: Path, prior: str, inductive: bool) -> Path:
    """Returns the record's folder."""
    if not name.strip():
        raise InputError("--name is empty: give the name that tables should show.")
    if inductive and prior != NO_PRIOR:
        raise InputError("An inductive method has no prior: leave out --prior or --inductive.")
    data, shape, seed, pools = answers
    splits, chosen = [each.split for each in pools], [(each.zsl, each.gzsl) for each in pools]
    predictions = prediction_table(data, splits, chosen)
    content = text_hash(as_csv(predictions).encode())
    deciding = {"content": data_hash(data), "task": asdict(shape), "inductive": inductive}
    record = Record(
        id=run_id(data.origin.name, name, prior, seed, predictions=content, **deciding),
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
        seed=seed,
        **asdict(shape),
        uses_shots=shape.shots > 0,
        validation=[data.class_labels[c] for c in data.validation],
        eval_every=0,
        versions={"zslbench": version("zslbench")},
        device=EXTERNAL,
        hardware=EXTERNAL,
        precision=EXTERNAL,
        threads=0,
        seconds=0,
        last=answers.scores,
        oracle=answers.scores,
        by_draw=[each.scores for each in pools] if len(pools) > 1 else [],
        classes=class_figures(data, splits, chosen, [None] * len(pools)),
        history=[],
        external=True,
        predictions_hash=content,
    )
    save_results(record, predictions, out / record.id)
    return out / record.id
