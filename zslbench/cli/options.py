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
Text = str | None
Repeatable = list[str] | None

Methods = Annotated[Text, flag("--method", "A,B", "Methods; see `zslbench list`.", WHAT)]
Priors = Annotated[Text, flag("--prior", "A,B", "Priors. Default: each method's own.", WHAT)]
Set = Annotated[
    Repeatable, flag("--set", "NAME=VALUE", "Change a setting, or PLUGIN.NAME. Repeatable.", WHAT)
]
Plugin = Annotated[
    list[Path] | None, flag("--plugin", "FILE.py|DIR", "Load its plugins. Repeatable.", WHAT)
]
KeepRows = Annotated[bool, flag("--keep-rows", "", "Let a saved model hold your rows.", WHAT)]
GridFile = Annotated[
    Path | None, flag("--grid", "FILE.toml", "Read flags from a file; those here win.", WHAT)
]

DataRoot = Annotated[Path | None, flag("--data-root", "DIR", "Where the standard sets are.", DATA)]
Features = Annotated[
    Text, flag("--features", "NAME", "Feature file. Default: res101 or the only one.", DATA)
]
Semantics = Annotated[Text, flag("--semantics", "NAME", "Class vectors. Default: att.", DATA)]
Split = Annotated[Text, flag("--split", "test|val", "The classes to score. Default: test.", DATA)]
Pool = Annotated[
    Text, flag("--pool", "unseen|mixed", "Default: mixed if the data has unlabelled rows.", DATA)
]
Present = Annotated[Text, flag("--present", "K|A-B", "Keep only this many unseen classes.", DATA)]
PoolRows = Annotated[Text, flag("--pool-rows", "N,M", "Keep only this many rows, or all.", DATA)]
Shots = Annotated[Text, flag("--shots", "K,L", "Label K rows of each unseen class.", DATA)]
Draws = Annotated[Text, flag("--draws", "N", "Average over N such pools. Default: 1.", DATA)]

Device = Annotated[
    Text, flag("--device", "NAME", "cpu, cuda or cuda:N. Default: CUDA if present.", HOW)
]
Precision = Annotated[
    Text, flag("--precision", "NAME", "fp32, tf32 or bf16. Default: the fastest here.", HOW)
]
Threads = Annotated[
    int | None, flag("--threads", "N", "Threads per run. Default: the cores, shared out.", HOW)
]
DryRun = Annotated[bool, flag("--dry-run", "", "List what would run and what is cached.", HOW)]

TRAINING = (
    Annotated[Text, flag("--seeds", "0,1|0-4", "Seeds, or a range of them. Default: 0.", WHAT)],
    Annotated[
        Text,
        flag(
            "--preset", "paper|fast", "Default: paper for a standard set on CUDA, else fast.", WHAT
        ),
    ],
    Set,
    Annotated[
        bool,
        flag("--calibrate/--no-calibrate", "", "Balance U and S. Off under preset paper.", WHAT),
    ],
    Annotated[bool, flag("--refine", "", "Finish by k-means on the pool.", WHAT)],
    Plugin,
    Annotated[Text, flag("--dataset", "A,B", "Standard names or folders. Default: demo.", DATA)],
    DataRoot,
    Features,
    Semantics,
    Pool,
    Annotated[Text, flag("--skew", "R,S", "Thin the unseen classes, the rarest to 1/R.", DATA)],
    Present,
    PoolRows,
    Draws,
    Device,
    Precision,
    Annotated[Text, flag("--jobs", "N", "Runs at once, in worker processes.", HOW)],
    Threads,
)
"""What `tune`, `study` and `run` all take."""
EXPERIMENT = (
    *TRAINING,
    Annotated[
        Text, flag("--eval-every", "N", "In epochs; 0 is only the last. Default: a fifth.", WHAT)
    ],
    Split,
    Annotated[Text, flag("--executor", "local|slurm", "Default: local.", HOW)],
    Annotated[Repeatable, flag("--slurm", "NAME=VALUE", "An option for sbatch. Repeatable.", HOW)],
    Annotated[Path | None, flag("--out", "DIR", "The results folder. Default: results.", HOW)],
    Annotated[bool, flag("--force", "", "Repeat finished runs.", HOW)],
)
"""What `study` and `run` both take."""

Dataset = Annotated[str, flag("--dataset", "NAME", "A standard name or a folder.", DATA)]
ONE_POOL = (
    DataRoot,
    Features,
    Semantics,
    Split,
    Pool,
    Present,
    Annotated[Text, flag("--skew", "R", "As in `run`.", DATA)],
    Annotated[Text, flag("--pool-rows", "N", "As in `run`.", DATA)],
    Annotated[Text, flag("--shots", "K", "As in `run`.", DATA)],
    Annotated[Text, flag("--seed", "N", "It chooses the pool's rows. Default: 0.", DATA)],
)
"""What `score` and `data export` both take."""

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
BatchSize = Annotated[
    int | None, typer.Option(min=1, help="Rows at a time. Default: 4 photos or 64 texts.")
]
