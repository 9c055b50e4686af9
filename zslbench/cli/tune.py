"""`zslbench tune`: search a plugin's settings on validation classes."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from zslbench.cli import options
from zslbench.cli.options import HOW, WHAT, flag


def command(
    method: Annotated[str, flag("--method", "NAME", "The method to tune.", WHAT)],
    prior: Annotated[
        str | None, flag("--prior", "NAME", "Tuned with it. Default: the method's own.", WHAT)
    ] = None,
    trials: Annotated[
        int, typer.Option(min=1, help="Settings to try beside the preset's.", rich_help_panel=WHAT)
    ] = 20,
    metric: Annotated[
        Literal["t1", "h"], typer.Option(help="What to maximise.", rich_help_panel=WHAT)
    ] = "t1",
    seeds: options.Seeds = None,
    preset: options.Preset = None,
    set: options.Set = None,
    plugin: options.Plugin = None,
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
        Path, flag("--out", "DIR", "For the trials and the result. Default: tuning.", HOW)
    ] = Path("tuning"),
) -> None:
    """Search the declared ranges on validation classes, and write a grid file for `run`."""
    flags = {name: value for name, value in locals().items() if name not in ("trials", "metric")}

    from tabulate import tabulate

    from zslbench.runner.planning.grid import read_flags
    from zslbench.tools.tune import best_trial, search, write_grid

    [grid], how = read_flags({**flags, "eval_every": 0})
    done = search(grid, how, trials, metric)
    best = best_trial(done)
    path = write_grid(grid, best, metric, how.out)
    rows = [
        {
            "Trial": f"{number or 'untuned'}{' *' * (trial is best)}",
            metric.upper(): "failed" if trial.score is None else f"{trial.score:.1f}",
            **{key.removeprefix(f"{method}."): value for key, value in trial.values.items()},
        }
        for number, trial in enumerate(done)
    ]
    print(f"On validation classes of {', '.join({run.data_label: 0 for run in best.runs})}:\n")
    print(tabulate(rows, "keys", disable_numparse=True))
    print("\n* The best. To score it on the test classes:")
    print(f"  zslbench run --grid {shlex.quote(str(path))}")
