"""Flags that several commands share. One left as None keeps the default of its Grid field."""

from pathlib import Path
from typing import Annotated, Any

import typer


def flag(name: str, metavar: str, text: str, panel: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


WHAT, DATA, HOW = "What to run", "Data", "How to run it"

Methods = Annotated[str | None, flag("--method", "A,B", "Methods; see `zslbench list`.", WHAT)]
Priors = Annotated[str | None, flag("--prior", "A,B", "Priors. Default: each method's own.", WHAT)]
Seeds = Annotated[
    str | None, flag("--seeds", "0,1|0-4", "Seeds, or a range of them. Default: 0.", WHAT)
]
Preset = Annotated[
    str | None, flag("--preset", "paper|fast", "Default: paper on CUDA, fast elsewhere.", WHAT)
]
Set = Annotated[
    list[str] | None,
    flag("--set", "NAME=VALUE", "Change a setting; PLUGIN.NAME for one plugin. Repeatable.", WHAT),
]
EvalEvery = Annotated[
    int | None,
    flag("--eval-every", "N", "Epochs between evaluations; 0 is the last. Default: a fifth.", WHAT),
]
Plugin = Annotated[
    list[Path] | None, flag("--plugin", "FILE.py", "Load a plugin file. Repeatable.", WHAT)
]
Calibrate = Annotated[
    bool, flag("--calibrate", "", "Offset the seen classes, as suits validation classes.", WHAT)
]
Refine = Annotated[bool, flag("--refine", "", "Finish by k-means on the pool.", WHAT)]

Datasets = Annotated[
    str | None, flag("--dataset", "A,B", "Standard names or folders. Default: demo.", DATA)
]
DataRoot = Annotated[
    Path | None, flag("--data-root", "DIR", "Where the standard data sets are.", DATA)
]
Features = Annotated[
    str | None, flag("--features", "NAME", "Feature file. Default: res101 or the only one.", DATA)
]
Semantics = Annotated[str | None, flag("--semantics", "NAME", "Class vectors. Default: att.", DATA)]
Split = Annotated[
    str | None, flag("--split", "test|val", "Which classes are scored. Default: test.", DATA)
]
Pool = Annotated[
    str | None,
    flag("--pool", "unseen|mixed", "Which test rows are pooled. Default: unseen.", DATA),
]
Skew = Annotated[
    str | None, flag("--skew", "R", "Thin the unseen classes, the rarest to 1/R of its rows.", DATA)
]
Present = Annotated[
    str | None, flag("--present", "K|A-B", "Keep only this many unseen classes in the pool.", DATA)
]
PoolRows = Annotated[int | None, flag("--pool-rows", "N", "Keep only N rows of the pool.", DATA)]
Draws = Annotated[int | None, flag("--draws", "N", "Average over N such pools. Default: 1.", DATA)]

Device = Annotated[
    str | None, flag("--device", "cpu|cuda|cuda:N", "Default: CUDA if present.", HOW)
]
Precision = Annotated[
    str | None, flag("--precision", "fp32|tf32|bf16", "Default: the fastest here.", HOW)
]
Jobs = Annotated[int | None, flag("--jobs", "N", "Runs at once, in worker processes.", HOW)]
Threads = Annotated[
    int | None, flag("--threads", "N", "Threads per run. Default: the cores, shared out.", HOW)
]
Executor = Annotated[str | None, flag("--executor", "local|slurm", "Default: local.", HOW)]
Slurm = Annotated[
    list[str] | None, flag("--slurm", "NAME=VALUE", "An option for sbatch. Repeatable.", HOW)
]
Out = Annotated[Path | None, flag("--out", "DIR", "The results folder. Default: results.", HOW)]
Force = Annotated[bool, flag("--force", "", "Repeat finished runs.", HOW)]
DryRun = Annotated[bool, flag("--dry-run", "", "List what would run and what is cached.", HOW)]

CsvOut = Annotated[
    Path | None, typer.Option(metavar="FILE.csv", help="Write here instead of to stdout.")
]
Top = Annotated[
    int | None,
    typer.Option(metavar="K", help="List each row's K likeliest classes, with their confidence."),
]
Reject = Annotated[
    float | None,
    typer.Option(
        metavar="RATE",
        help="Leave rows of no listed class unlabelled, at the cost of about this share (such as "
        "0.05) of those that have one.",
    ),
]
