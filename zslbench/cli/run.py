"""`zslbench run`."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from zslbench.cli import options, table
from zslbench.cli.options import HOW, WHAT, flag
from zslbench.errors import RunError

if TYPE_CHECKING:
    from zslbench.records import Record
    from zslbench.runner import Outcome

REAL_DATA = (
    "These figures come from synthetic data. For real data, `zslbench data fetch` downloads the "
    "standard sets (then add --dataset AWA2), and `zslbench data import` reads your own tables."
)


def command(
    method: options.Methods = None,
    prior: options.Priors = None,
    seeds: options.Seeds = None,
    preset: options.Preset = None,
    set: options.Set = None,
    eval_every: options.EvalEvery = None,
    plugin: options.Plugin = None,
    grid: Annotated[
        Path | None, flag("--grid", "FILE.toml", "Read flags from a file; those here win.", WHAT)
    ] = None,
    diagnostics: Annotated[
        str | None, flag("--diagnostics", "A,B", "Also record these diagnostics.", WHAT)
    ] = None,
    save_model: Annotated[
        bool, flag("--save-model", "", "Keep the model, for `zslbench predict`.", WHAT)
    ] = False,
    dataset: options.Datasets = None,
    data_root: options.DataRoot = None,
    features: options.Features = None,
    semantics: options.Semantics = None,
    split: options.Split = None,
    pool: options.Pool = None,
    skew: options.Skew = None,
    device: options.Device = None,
    precision: options.Precision = None,
    jobs: options.Jobs = None,
    threads: options.Threads = None,
    executor: options.Executor = None,
    slurm: options.Slurm = None,
    checkpoint_every: Annotated[
        float | None,
        flag(
            "--checkpoint-every", "SECONDS", "At most this often; 0 is each epoch. Default: 5.", HOW
        ),
    ] = None,
    out: options.Out = None,
    force: options.Force = False,
    dry_run: options.DryRun = False,
    published: Annotated[
        bool, flag("--published", "", "Then print OUT's tables beside the papers' figures.", HOW)
    ] = False,
    calibrate: options.Calibrate = False,
    refine: options.Refine = False,
    present: options.Present = None,
    pool_rows: options.PoolRows = None,
    draws: options.Draws = None,
    sweep: Annotated[
        list[str] | None,
        flag(
            "--sweep",
            "NAME=A,B",
            "A run for each value of a setting, and a plot. Repeatable.",
            WHAT,
        ),
    ] = None,
    log: Annotated[
        str | None, flag("--log", "A,B", "Send each epoch to loggers, such as tensorboard.", HOW)
    ] = None,
    pdb: Annotated[bool, flag("--pdb", "", "Open the debugger where a run fails.", HOW)] = False,
) -> None:
    """Train and score every combination of methods, priors, data sets, skews and seeds."""
    own = ("grid", "dry_run", "published", "own")
    flags = {k: value for k, value in locals().items() if k not in own and value is not False}

    from zslbench.runner import Planner, execute
    from zslbench.runner.execution.executors import listing
    from zslbench.runner.planning.grid import read_flags
    from zslbench.tools.sweep import plot_sweeps

    grids, how = read_flags(flags, grid)
    runs = Planner(remote=how.executor == "slurm").plan(*grids)
    if dry_run:
        print(listing(runs, how))
        return
    outcomes = execute(runs, how)
    if any(outcome.record for outcome in outcomes):
        print(summary(outcomes, how.out))
        if published:
            table.command([how.out], select="both", published=True)
    for path in plot_sweeps(grids, outcomes, how.out):
        logging.getLogger("zslbench").info("Plot: %s", path)
    if failed := sum(outcome.record is None for outcome in outcomes):
        raise RunError(f"{failed} of {len(outcomes)} runs failed.")


def summary(outcomes: Sequence["Outcome"], out: Path) -> str:
    from tabulate import tabulate

    finished = [(outcome, outcome.record) for outcome in outcomes if outcome.record]
    names = _names([record for _, record in finished])
    metrics = {"T1": "t1"}
    if any(r.data.names_only or r.present or r.pool_rows for _, r in finished):
        metrics["Acc"] = "acc"
    if not all(record.data.names_only for _, record in finished):
        metrics |= {"U": "u", "S": "s", "H": "h"}
    rows = [
        [
            outcome.run.data_label,
            names[record.id],
            record.prior + " (oracle)" * record.oracle_prior,
            record.seed,
            *(getattr(record.last, metric) for metric in metrics.values()),
            record.last.pb,
            "cached" if outcome.cached else f"{record.seconds:.0f} s",
            out / record.id,
        ]
        for outcome, record in finished
    ]
    figures = tabulate(
        rows,
        ["Data", "Method", "Prior", "Seed", *metrics, "PB", "Time", "Folder"],
        floatfmt=[*[".1f"] * (4 + len(metrics)), ".2f"],
        missingval="-",
        disable_numparse=[0, 1, 2],
    )
    presets = " and ".join(dict.fromkeys(record.preset for _, record in finished))
    notes = [REAL_DATA] * any(record.data.synthetic for _, record in finished)
    return "\n\n".join([f"Preset {presets}; percent, at the last epoch.", figures, *notes])


def _names(records: Sequence["Record"]) -> dict[str, str]:
    """Each run's method, with the settings that tell it from its others, as in a sweep."""
    from zslbench.report.compare.groups import bucket, common, describe

    names = {}
    for same in bucket(records, lambda record: (record.method, record.prior)).values():
        shared = common([record.overrides for record in same])
        for record in same:
            own = describe({k: v for k, v in record.overrides.items() if k not in shared})
            notes = ", ".join(filter(None, [own, "refined" * record.refine]))
            names[record.id] = record.method + (f" ({notes})" if notes else "")
    return names
