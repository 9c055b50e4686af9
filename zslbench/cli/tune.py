"""`zslbench tune`: search methods' settings on validation classes."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from zslbench.cli import options
from zslbench.cli.options import HOW, WHAT, flag
from zslbench.errors import RunError
from zslbench.support.terminal import figure, plain_table, say

if TYPE_CHECKING:
    from zslbench.experiments.tune import Search

Prior = Annotated[
    str | None, flag("--prior", "NAME", "Tuned with it. Default: the method's own.", WHAT)
]
Out = Annotated[Path | None, flag("--out", "DIR", "For all that it writes. Default: tuning.", HOW)]


@options.taking(options.Methods, Prior, *options.TRAINING, options.Shots, Out)
def command(
    trials: Annotated[
        int, typer.Option(min=1, help="Settings to try beside the preset's.", rich_help_panel=WHAT)
    ] = 20,
    metric: Annotated[
        Literal["t1", "acc", "h", "mean"],
        typer.Option(help="To maximise; mean is of T1 and calibrated H.", rich_help_panel=WHAT),
    ] = "t1",
    search: Annotated[str, flag("--search", "A,B", "Search only these settings.", WHAT)] = "",
    grid: options.GridFile = None,
    **flags: Any,
) -> None:
    """Search the declared ranges on validation classes, and write grid files for `run`.

    On names-only data the test labels serve instead, and tables then mark the figures there.
    """
    from zslbench.experiments.tune import tune
    from zslbench.runner.planning.grid import read_flags

    grids, how = read_flags(options.given(flags), grid)
    if "out" not in how.model_fields_set:
        how = how.changed(out=Path("tuning"))
    only = [name.strip() for name in search.split(",") if name.strip()]
    searches = tune(grids, how, trials, metric, only)
    # A method whose every trial failed ends the command, so it comes last.
    for each in sorted(searches, key=lambda each: each.best is None):
        _print_trials(each)


def _print_trials(search: "Search") -> None:
    method, best = search.first.method.name, search.best
    if best is None:
        raise RunError(f"Every trial of {method} failed.")
    rows = []
    for number, trial in enumerate(search.trials):
        name = number or "untuned"
        score = figure(trial.score, 1) if trial.figures else "failed"
        rows.append([f"{name} *" if trial is best else name, score, *trial.values.values()])
    settings = [key.removeprefix(f"{method}.") for key in best.values]
    data = ", ".join(dict.fromkeys(run.data_label for run in best.runs))
    say(f"{method}, on {search.judged_on} of {data}:\n")
    print(plain_table(["Trial", search.metric.upper(), *settings], rows))
    command = f"zslbench run --grid {shlex.quote(str(search.grid_file))}"
    if search.development:
        say("\n* The best. Its figures on these sets are optimistic, so score it on others:")
        print(f"  {command} --dataset OTHERS\n")
    else:
        say("\n* The best. To score it on the test classes:")
        print(f"  {command}\n")
