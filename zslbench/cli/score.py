"""`zslbench score`."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from zslbench.cli import options
from zslbench.cli.options import flag
from zslbench.errors import InputError
from zslbench.support.terminal import figure, plain_table

STORE = "Store as a record"


@options.taking(*options.ONE_POOL)
def command(
    file: Annotated[Path, typer.Argument(help="A table with the columns row, zsl and gzsl.")],
    dataset: options.Dataset,
    inductive: Annotated[bool, flag("--inductive", "", "The method never saw the pool.")] = False,
    name: Annotated[str | None, flag("--name", "NAME", "What tables call it.", STORE)] = None,
    out: Annotated[Path | None, flag("--out", "DIR", "Where. Default: results.", STORE)] = None,
    prior: Annotated[
        str, flag("--prior", "NAME", "The prior that it used; gt is the true prior.", STORE)
    ] = "none",
    **flags: Any,
) -> None:
    """Grade a predictions.csv from any program, by the metrics that `run` uses."""
    from zslbench.experiments.external import store
    from zslbench.experiments.scoring import grade

    if name is None and (out or prior != "none"):
        raise InputError("To store a record, give its --name too.")
    answers = grade(file, dataset, inductive, **flags)
    if name is not None:
        folder = store(answers, name, out or Path("results"), prior, inductive)
        logging.getLogger("zslbench").info("Stored in %s", folder)
    origin = answers.data.origin
    title = f"{origin.name} (synthetic)" if origin.synthetic else origin.name
    metrics = ["T1", "Acc"] if origin.names_only else ["T1", "U", "S", "H"]
    figures = [figure(getattr(answers.scores, metric.lower()), 2) for metric in metrics]
    print(plain_table(["Data", *metrics], [[title, *figures]]))
