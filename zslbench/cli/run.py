"""`zslbench run`."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from zslbench.cli import options, table
from zslbench.cli.options import HOW, WHAT, flag
from zslbench.errors import InputError, RunError
from zslbench.support.terminal import figure, plain_table, say

if TYPE_CHECKING:
    from zslbench.records import Record
    from zslbench.runner import Run
    from zslbench.runner.execution.store import Outcome

Name = Annotated[str | None, flag("--name", "TEXT", "What tables call these runs.", WHAT)]
Sweep = Annotated[
    list[str] | None,
    flag("--sweep", "NAME=A,B", "Run and plot each value of a setting. Repeatable.", WHAT),
]
Diagnostics = Annotated[
    str | None,
    flag("--diagnostics", "A,B", "Also record these: tsne and confusion draw a picture.", WHAT),
]
SaveModel = Annotated[bool, flag("--save-model", "", "Keep the model, for `predict`.", WHAT)]
CheckpointEvery = Annotated[
    float | None, flag("--checkpoint-every", "S", "In seconds; 0 is each epoch. Default: 5.", HOW)
]
Log = Annotated[
    str | None, flag("--log", "A,B", "Send each epoch to loggers, such as tensorboard.", HOW)
]
Pdb = Annotated[bool, flag("--pdb", "", "Open the debugger where a run fails.", HOW)]


@options.taking(
    options.Methods,
    options.Priors,
    *options.EXPERIMENT,
    options.Shots,
    Name,
    Sweep,
    Diagnostics,
    SaveModel,
    options.KeepRows,
    CheckpointEvery,
    Log,
    Pdb,
)
def command(
    grid: options.GridFile = None,
    dry_run: options.DryRun = False,
    estimate: Annotated[
        bool,
        flag(
            "--estimate",
            "",
            "Time a few steps, print the expected time and peak memory, and store nothing.",
            HOW,
        ),
    ] = False,
    published: Annotated[
        bool, flag("--published", "", "Then print the tables beside the papers' figures.", HOW)
    ] = False,
    **flags: Any,
) -> None:
    """Train and score every combination of methods, priors, data sets, pools and seeds."""
    started = time.perf_counter()  # importing and planning take a part of the estimated time

    from zslbench.experiments.library import Experiment
    from zslbench.labelling.model import save_run
    from zslbench.runner.execution.estimate import estimate as estimated_cost
    from zslbench.runner.execution.executors import listing

    if estimate and dry_run:
        raise InputError("Give either --estimate or --dry-run.")
    experiment = Experiment({**options.given(flags), "saver": save_run}, grid)
    runs, how = experiment.runs, experiment.how
    if dry_run:
        say(listing(runs, how))
        return
    if estimate:
        say(estimated_cost(runs, how, time.perf_counter() - started))
        return
    outcomes = experiment.finish()
    if any(outcome.record for outcome in outcomes):
        say(summary(runs, outcomes, how.out))
        if published:
            table.command([how.out], select="both", published=True)
    failed = sum(outcome.record is None for outcome in outcomes)
    if failed:
        raise RunError(f"{failed} of {len(outcomes)} runs failed.")


def summary(runs: Sequence["Run"], outcomes: Sequence["Outcome"], out: Path) -> str:
    records = [outcome.record for outcome in outcomes if outcome.record]
    metrics = ["T1"]
    if any(record.data.names_only or record.present or record.pool_rows for record in records):
        metrics += ["Acc"]
    if not all(record.data.names_only for record in records):
        metrics += ["U", "S", "H"]
    rows = [
        [
            run.data_label,
            _name(record, records),
            f"{record.prior} (true)" if record.oracle_prior else record.prior,
            record.seed,
            *(figure(getattr(record.last, metric.lower()), 1) for metric in metrics),
            figure(record.last.pb, 2),
            "cached" if cached else f"{record.seconds:.0f} s",
            out / record.id,
        ]
        for run, (record, _, cached) in zip(runs, outcomes, strict=True)
        if record
    ]
    presets = " and ".join(dict.fromkeys(record.preset for record in records))
    calibrated = {record.offset is not None for record in records if not record.data.names_only}
    note = " U, S and H are calibrated." if calibrated == {True} else ""
    header = ["Data", "Method", "Prior", "Seed", *metrics, "PB", "Time", "Folder"]
    return f"Preset {presets}; percent, at the last epoch.{note}\n\n{plain_table(header, rows)}"


def _name(record: "Record", records: Sequence["Record"]) -> str:
    """Its method, with the settings that tell it from its other runs, as in a sweep."""
    others = [r.overrides for r in records if (r.method, r.prior) == (record.method, record.prior)]
    changed = record.overrides.items()
    notes = [f"{k}={x}" for k, x in changed if any(other.get(k) != x for other in others)]
    if record.refine:
        notes.append("refined")
    if record.shots and not record.uses_shots:
        notes.append("shots unused")
    return record.name or (f"{record.method} ({', '.join(notes)})" if notes else record.method)
