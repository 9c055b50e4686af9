"""`zslbench tune`: search methods' settings on validation classes."""

import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from zslbench.cli import options
from zslbench.cli.options import HOW, WHAT, flag
from zslbench.errors import RunError


def command(
    method: Annotated[
        str | None, flag("--method", "A,B", "Methods, each with the same budget.", WHAT)
    ] = None,
    prior: Annotated[
        str | None, flag("--prior", "NAME", "Tuned with it. Default: the method's own.", WHAT)
    ] = None,
    trials: Annotated[
        int, typer.Option(min=1, help="Settings to try beside the preset's.", rich_help_panel=WHAT)
    ] = 20,
    metric: Annotated[
        Literal["t1", "h", "mean"],
        typer.Option(help="To maximise; mean is of T1 and calibrated H.", rich_help_panel=WHAT),
    ] = "t1",
    seeds: options.Seeds = None,
    preset: options.Preset = None,
    set: options.Set = None,
    calibrate: options.Calibrate = False,
    refine: options.Refine = False,
    plugin: options.Plugin = None,
    grid: Annotated[
        Path | None, flag("--grid", "FILE.toml", "Score a file's blocks together.", WHAT)
    ] = None,
    dataset: options.Datasets = None,
    data_root: options.DataRoot = None,
    features: options.Features = None,
    semantics: options.Semantics = None,
    pool: options.Pool = None,
    skew: options.Skew = None,
    device: options.Device = None,
    precision: options.Precision = None,
    jobs: options.Jobs = None,
    threads: options.Threads = None,
    out: Annotated[
        Path | None, flag("--out", "DIR", "For the trials and the result. Default: tuning.", HOW)
    ] = None,
) -> None:
    """Search the declared ranges on validation classes, and write grid files for `run`."""
    own = ("trials", "metric", "grid", "own")
    flags = {k: value for k, value in locals().items() if k not in own and value is not False}

    from zslbench.runner.planning.grid import read_flags
    from zslbench.tools.tune import tune

    grids, how = read_flags(flags, grid)
    if "out" not in how.model_fields_set:
        how = how.model_copy(update={"out": Path("tuning")})
    searches = tune(grids, how, trials, metric)
    # A method whose every trial failed ends the command, so it comes last.
    for search in sorted(searches, key=lambda search: search.best is None):
        _print_trials(search)


def _print_trials(search: Any) -> None:
    from tabulate import tabulate

    method, best = search.first.method.name, search.best
    if best is None:
        raise RunError(f"Every trial of {method} failed.")
    rows = [
        {
            "Trial": f"{number or 'untuned'}{' *' * (trial is best)}",
            search.metric.upper(): "failed" if trial.score is None else f"{trial.score:.1f}",
            **{key.removeprefix(f"{method}."): value for key, value in trial.values.items()},
        }
        for number, trial in enumerate(search.trials)
    ]
    data = ", ".join({run.data_label: 0 for run in best.runs})
    print(f"{method}, on validation classes of {data}:\n")
    print(tabulate(rows, "keys", disable_numparse=True))
    print("\n* The best. To score it on the test classes:")
    print(f"  zslbench run --grid {shlex.quote(str(search.grid_file))}\n")
