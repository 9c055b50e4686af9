"""Flags that several commands share. One left as None keeps the default of its Grid field."""

from collections.abc import Callable, Mapping
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def flag(name: str, placeholder: str, text: str, section: str | None = None) -> Any:
    """A placeholder with a comma, such as A,B, also lets the flag repeat."""
    return typer.Option(name, metavar=placeholder, help=text, rich_help_panel=section)


def taking(*options: Any) -> Callable[[Any], Any]:
    """Give a command these options in its `**flags`, where one that was not typed is None."""

    def decorate(command: Any) -> Any:
        added = []
        for option in options:
            spelling = option.__metadata__[0].default.partition("/")[0]
            name = spelling.removeprefix("--").replace("-", "_")
            added.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=option))
        *own, _ = signature(command).parameters.values()
        own = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in own]
        command.__signature__ = signature(command).replace(parameters=added + own)
        return command

    return decorate


def given(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The flags that were typed, which win over a grid file."""
    return {name: value for name, value in flags.items() if value is not None}


WHAT, DATA, HOW = "What to run", "Data", "How to run it"

Methods = Annotated[str | None, flag("--method", "A,B", "Methods; see `zslbench list`.", WHAT)]
Priors = Annotated[str | None, flag("--prior", "A,B", "Priors. Default: each method's own.", WHAT)]
Seeds = Annotated[
    str | None, flag("--seeds", "0,1|0-4", "Seeds, or a range of them. Default: 0.", WHAT)
]
Preset = Annotated[
    str | None,
    flag("--preset", "paper|fast", "Default: paper on CUDA; fast on the CPU or for demo.", WHAT),
]
Set = Annotated[
    list[str] | None,
    flag("--set", "NAME=VALUE", "Change a setting, or PLUGIN.NAME. Repeatable.", WHAT),
]
EvalEvery = Annotated[
    int | None,
    flag("--eval-every", "N", "In epochs; 0 is only the last. Default: a fifth.", WHAT),
]
Plugin = Annotated[
    list[Path] | None, flag("--plugin", "FILE.py", "Load a plugin file. Repeatable.", WHAT)
]
Calibrate = Annotated[
    bool | None,
    flag(
        "--calibrate/--no-calibrate",
        "",
        "Offset the seen classes, as suits validation classes. Default: on, but for preset paper.",
        WHAT,
    ),
]
KeepRows = Annotated[
    bool, flag("--keep-rows", "", "Let a saved model hold rows of the data.", WHAT)
]
Refine = Annotated[bool, flag("--refine", "", "Finish by k-means on the pool.", WHAT)]
GridFile = Annotated[
    Path | None, flag("--grid", "FILE.toml", "Read flags from a file; those here win.", WHAT)
]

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
    str | None, flag("--skew", "R,S", "Thin the unseen classes, the rarest to 1/R.", DATA)
]
Present = Annotated[
    str | None, flag("--present", "K|A-B", "Keep only this many unseen classes in the pool.", DATA)
]
PoolRows = Annotated[
    str | None, flag("--pool-rows", "N,M", "Keep only this many rows of the pool, or all.", DATA)
]
Shots = Annotated[
    str | None, flag("--shots", "K,L", "Give K rows of each unseen class their labels.", DATA)
]
Draws = Annotated[int | None, flag("--draws", "N", "Average over N such pools. Default: 1.", DATA)]

Device = Annotated[
    str | None, flag("--device", "NAME", "cpu, cuda or cuda:N. Default: CUDA if present.", HOW)
]
Precision = Annotated[
    str | None, flag("--precision", "NAME", "fp32, tf32 or bf16. Default: the fastest here.", HOW)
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

TRAINING = (
    Seeds,
    Preset,
    Set,
    Calibrate,
    Refine,
    Plugin,
    Datasets,
    DataRoot,
    Features,
    Semantics,
    Pool,
    Skew,
    Device,
    Precision,
    Jobs,
    Threads,
)
"""What `tune`, `study` and `run` all take."""
EXPERIMENT = (*TRAINING, EvalEvery, Split, Present, PoolRows, Draws, Executor, Slurm, Out, Force)
"""What `study` and `run` both take."""

Format = Literal["rich", "markdown", "latex", "csv", "json"]

CsvOut = Annotated[Path | None, flag("--out", "FILE.csv", "Write here instead of to stdout.")]
Overwrite = Annotated[bool, flag("--force", "", "Replace a file that has been edited.")]
Top = Annotated[int | None, flag("--top", "K", "Give each row's K likeliest classes.")]
Reject = Annotated[
    float | None,
    flag(
        "--reject",
        "RATE",
        "Leave rows of no listed class unlabelled, at the cost of about this share (such as 0.05) "
        "of those that have one.",
    ),
]
Prompt = Annotated[
    list[str] | None,
    flag(
        "--prompt",
        "TEXT",
        'A sentence with {} for the name. Repeat it to average. Default: "a photo of a {}.", or '
        "the bare name for texts.",
    ),
]
PromptFile = Annotated[
    Path | None,
    flag("--prompts", "FILE", "Prompts, one a line or as JSON. FILE:KEY chooses a set."),
]
TextColumn = Annotated[
    str | None, flag("--text-column", "NAME", "The column of a table that holds the texts.")
]
BatchSize = Annotated[int, typer.Option(min=1, help="Images or texts at a time.")]
