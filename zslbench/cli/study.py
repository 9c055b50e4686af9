"""`zslbench study`."""

import logging
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from zslbench.cli import options
from zslbench.cli.options import WHAT, flag
from zslbench.errors import InputError, RunError
from zslbench.support.terminal import say

log = logging.getLogger("zslbench")

CHOOSING = "Keep only these of the study's own, or add others."
Methods = Annotated[str | None, flag("--method", "A,B", CHOOSING, WHAT)]
Priors = Annotated[str | None, flag("--prior", "A,B", CHOOSING, WHAT)]


@options.taking(Methods, Priors, *options.EXPERIMENT, options.Shots)
def command(
    name: Annotated[str, typer.Argument(help="A study from `zslbench list`, or claims.")],
    format: Annotated[options.Format, typer.Option(help="Of the table.")] = "rich",
    select: Annotated[
        Literal["last", "oracle"],
        typer.Option(help="The final epoch, or the best epoch on test data."),
    ] = "last",
    dry_run: options.DryRun = False,
    **flags: Any,
) -> None:
    """Run the experiment behind a paper's table or figure; print its table and save its plot."""
    from zslbench.experiments.claims import CLAIMS, needed_arms, plan_claims
    from zslbench.experiments.study import arms_of_claims, finished, plan_study
    from zslbench.experiments.study_plugins import with_plugins
    from zslbench.registry import load_registry
    from zslbench.runner import Execution, Planner, execute
    from zslbench.runner.execution.executors import listing
    from zslbench.runner.planning.run import distinct
    from zslbench.runner.training.recording import failure_record

    how = Execution(**{key: flags.pop(key, None) for key in Execution.model_fields})
    flags = options.given(flags)
    registry = load_registry(flags.get("plugin", ()))
    for failure in registry.failures:
        if failure.source in registry.given:  # whose claims would be left out
            raise InputError(str(failure))
    planner = Planner(how)
    study = None if name == CLAIMS and name not in registry.studies else registry.study(name)
    if study:
        study, flags = with_plugins(study, flags, registry)
        plans = plan_study(study, flags, registry, planner)
    else:
        plans = plan_claims(flags, registry, planner)
    runs = distinct(run for plan in plans for arm in plan for run in arm.runs)
    if dry_run:
        say(listing(runs, how))
        return
    records = {
        run.id: outcome.record or failure_record(run, outcome.error, [])
        for run, outcome in zip(runs, execute(runs, how), strict=True)
    }
    arms = finished(plans, records)
    if study:
        claimed = [needed_arms(own, [*study.claims]) for own in arms_of_claims(study, plans)]
        _show_findings(study, arms, finished(claimed, records), select, format, how.out)
    else:
        _show_claims(registry.studies.values(), arms, select, format, how.out)
    failed = sum(bool(record.failure) for record in records.values())
    if failed:
        raise RunError(f"{failed} of {len(runs)} runs failed, and are left out.")


def _show_findings(
    study: Any, finished: list[Any], claimed: list[Any], select: str, format: str, out: Path
) -> None:
    from zslbench.experiments.claims import claim_tables, judge
    from zslbench.report.formats.output import show
    from zslbench.report.plots.studies import save_study_plots
    from zslbench.report.tables.study import Findings

    found = [Findings.of(study, arms, select) for arms in finished]
    found = [findings for findings in found if findings.results]
    if found:
        rows = [row for findings in found for row in findings.rows()]
        verdicts = claim_tables(judge([study], claimed, select))
        show([*(findings.table() for findings in found), *verdicts], rows, format)
    for path in save_study_plots(found, out / "studies"):
        log.info("Plot: %s", path)


def _show_claims(studies: Any, finished: list[Any], select: str, format: str, out: Path) -> None:
    from zslbench.experiments.claims import claim_tables, judge, store_verdicts
    from zslbench.report.formats.output import show

    verdicts = judge(studies, finished, select)
    if verdicts:
        show(claim_tables(verdicts), [verdict.row() for verdict in verdicts], format)
        for path in store_verdicts(verdicts, out):
            log.info("Wrote %s.", path)
