"""`zslbench run`."""

import logging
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
    from zslbench.runner import Outcome

REAL_DATA = (
    "These figures come from synthetic data. For real data, `zslbench data fetch` downloads the "
    "standard sets (then add --dataset AWA2), and `zslbench data import` reads your own tables."
)

Name = Annotated[str | None, flag("--name", "TEXT", "What tables call these runs.", WHAT)]
Sweep = Annotated[
    list[str] | None,
    flag("--sweep", "NAME=A,B", "Run and plot each value of a setting. Repeatable.", WHAT),
]
Diagnostics = Annotated[
    str | None, flag("--diagnostics", "A,B", "Also record these diagnostics.", WHAT)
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

    from zslbench.experiments.sweep import plot_sweeps
    from zslbench.labelling.model import save_run
    from zslbench.runner import Planner, execute
    from zslbench.runner.execution.earlier import mention_other_code
    from zslbench.runner.execution.estimate import estimate as estimated_cost
    from zslbench.runner.execution.executors import listing
    from zslbench.runner.planning.grid import read_flags

    grids, how = read_flags(options.given(flags), grid)
    if estimate and dry_run:
        raise InputError("Give either --estimate or --dry-run.")
    if estimate and how.executor == "slurm":
        raise InputError("--estimate times this machine, so leave out --executor slurm.")
    runs = Planner(remote=how.executor == "slurm").plan(*grids)
    if not how.force:
        mention_other_code(runs, how.out)
    if dry_run:
        print(listing(runs, how))
        return
    if estimate:
        say(estimated_cost(runs, how, time.perf_counter() - started))
        return
    outcomes = execute(runs, how.changed(saver=save_run))
    if any(outcome.record for outcome in outcomes):
        say(summary(outcomes, how.out))
        if published:
            table.command([how.out], select="both", published=True)
    for path in plot_sweeps(grids, outcomes, how.out):
        logging.getLogger("zslbench").info("Plot: %s", path)
    failed = sum(outcome.record is None for outcome in outcomes)
    if failed:
        raise RunError(f"{failed} of {len(outcomes)} runs failed.")


def summary(outcomes: Sequence["Outcome"], out: Path) -> str:
    finished = [(outcome, outcome.record) for outcome in outcomes if outcome.record]
    records = [record for _, record in finished]
    names = _names(records)
    metrics = ["T1"]
    if any(record.data.names_only or record.present or record.pool_rows for record in records):
        metrics += ["Acc"]
    if not all(record.data.names_only for record in records):
        metrics += ["U", "S", "H"]
    rows = [
        [
            outcome.run.data_label,
            names[record.id],
            f"{record.prior} (oracle)" if record.oracle_prior else record.prior,
            record.seed,
            *(figure(getattr(record.last, metric.lower()), 1) for metric in metrics),
            figure(record.last.pb, 2),
            "cached" if outcome.cached else f"{record.seconds:.0f} s",
            out / record.id,
        ]
        for outcome, record in finished
    ]
    presets = " and ".join(dict.fromkeys(record.preset for record in records))
    paragraphs = [
        f"Preset {presets}; percent, at the last epoch.",
        plain_table(["Data", "Method", "Prior", "Seed", *metrics, "PB", "Time", "Folder"], rows),
    ]
    if any(record.data.synthetic for record in records):
        paragraphs.append(REAL_DATA)
    return "\n\n".join(paragraphs)


def _names(records: Sequence["Record"]) -> dict[str, str]:
    """Each run's method, with the settings that tell it from its others, as in a sweep."""
    from zslbench.report.compare.groups import bucket, common, describe

    names = {}
    for same in bucket(records, lambda record: (record.method, record.prior)).values():
        shared = common([record.overrides for record in same])
        for record in same:
            own = {name: value for name, value in record.overrides.items() if name not in shared}
            notes = [describe(own)] if own else []
            if record.refine:
                notes.append("refined")
            if record.shots and not record.uses_shots:
                notes.append("shots unused")
            described = f"{record.method} ({', '.join(notes)})" if notes else record.method
            names[record.id] = record.name or described
    return names
