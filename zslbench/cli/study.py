"""`zslbench study`."""

import logging
from typing import Annotated, Literal

import typer

from zslbench.cli import options
from zslbench.cli.options import WHAT, flag
from zslbench.errors import RunError

log = logging.getLogger("zslbench")


def command(
    name: Annotated[str, typer.Argument(help="A study; see `zslbench list`.")],
    format: Annotated[
        Literal["rich", "markdown", "latex", "csv", "json"], typer.Option(help="Of the table.")
    ] = "rich",
    select: Annotated[
        Literal["last", "oracle"],
        typer.Option(help="The final epoch, or the best epoch on test data."),
    ] = "last",
    method: Annotated[
        str | None, flag("--method", "A,B", "Only these methods; pool-shapes takes any.", WHAT)
    ] = None,
    prior: Annotated[
        str | None, flag("--prior", "A,B", "Only these priors; pool-shapes takes any.", WHAT)
    ] = None,
    seeds: options.Seeds = None,
    preset: options.Preset = None,
    set: options.Set = None,
    eval_every: options.EvalEvery = None,
    calibrate: options.Calibrate = False,
    refine: options.Refine = False,
    plugin: options.Plugin = None,
    dataset: options.Datasets = None,
    data_root: options.DataRoot = None,
    features: options.Features = None,
    semantics: options.Semantics = None,
    split: options.Split = None,
    pool: options.Pool = None,
    skew: options.Skew = None,
    present: options.Present = None,
    pool_rows: options.PoolRows = None,
    shots: options.Shots = None,
    draws: options.Draws = None,
    device: options.Device = None,
    precision: options.Precision = None,
    jobs: options.Jobs = None,
    threads: options.Threads = None,
    executor: options.Executor = None,
    slurm: options.Slurm = None,
    out: options.Out = None,
    force: options.Force = False,
    dry_run: options.DryRun = False,
) -> None:
    """Run the experiment behind a paper's table or figure; print its table and save its plot."""
    given = {key: value for key, value in locals().items() if value is not None}
    del given["name"]  # the study's, where a grid's would rename every run

    from zslbench.registry import load_registry
    from zslbench.runner import Execution, Grid, Planner, execute
    from zslbench.runner.execution.executors import listing
    from zslbench.tools.study import distinct_runs, plan_study

    how = Execution(**{key: given[key] for key in given if key in Execution.model_fields})
    flags = {k: v for k, v in given.items() if k in Grid.model_fields and v is not False}
    registry = load_registry(plugin or ())
    study = registry.study(name)
    plans = plan_study(study, flags, registry, Planner(remote=how.executor == "slurm"))
    runs = distinct_runs(plans)
    if dry_run:
        print(listing(runs, how))
        return
    records = {outcome.run.id: outcome.record for outcome in execute(runs, how) if outcome.record}

    from zslbench.report.formats.output import show
    from zslbench.report.plots.studies import save_study_plots
    from zslbench.report.tables.rows import in_order
    from zslbench.report.tables.study import Findings

    found = []
    for plan in plans:
        arms = [(arm, [records[r.id] for r in own if r.id in records]) for arm, own in plan]
        if (findings := Findings.of(study, arms, select)).results:
            found.append(findings)
    if found:
        show([f.table() for f in found], in_order([row for f in found for row in f.rows()]), format)
    for path in save_study_plots(found, how.out / "studies"):
        log.info("Plot: %s", path)
    if failed := len(runs) - len(records):
        raise RunError(f"{failed} of {len(runs)} runs failed, and are left out.")
