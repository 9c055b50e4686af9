"""`zslbench score`."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from zslbench.cli import options
from zslbench.cli.options import DATA, flag
from zslbench.errors import InputError
from zslbench.support.terminal import figure, plain_table

STORE = "Store as a record"


Skew = Annotated[float | None, flag("--skew", "R", "As in the run.", DATA)]
Seed = Annotated[int | None, flag("--seed", "N", "The run's, if it chose rows.", DATA)]
PoolRows = Annotated[int | None, flag("--pool-rows", "N", "As in the run.", DATA)]
Shots = Annotated[int | None, flag("--shots", "K", "As in the run.", DATA)]


@options.taking(options.Split, options.Pool, Skew, Seed, options.Present, PoolRows, Shots)
def command(
    file: Annotated[Path, typer.Argument(help="A table with the columns row, zsl and gzsl.")],
    dataset: Annotated[str, flag("--dataset", "NAME", "A standard name or a folder.", DATA)],
    data_root: options.DataRoot = None,
    features: options.Features = None,
    semantics: options.Semantics = None,
    name: Annotated[
        str | None,
        flag("--name", "NAME", "Store a record that tables show under this name.", STORE),
    ] = None,
    out: Annotated[Path | None, flag("--out", "DIR", "Where. Default: results.", STORE)] = None,
    prior: Annotated[
        str, flag("--prior", "NAME", "The prior that it used; gt marks it as an oracle.", STORE)
    ] = "none",
    inductive: Annotated[bool, flag("--inductive", "", "It never saw the pool.", STORE)] = False,
    **flags: Any,
) -> None:
    """Grade a predictions.csv from any program, by the metrics that `run` uses."""
    if name is None and (out or inductive or prior != "none"):
        raise InputError("To store a record, give its --name too.")

    from zslbench.data import load_dataset
    from zslbench.experiments.external import store
    from zslbench.experiments.scoring import grade_all
    from zslbench.runner.metrics import mean_scores

    data = load_dataset(
        dataset, data_root=data_root, features=features, semantics=semantics or "att"
    )
    graded, task = grade_all(file, data, flags)
    if name is not None:
        folder = store(graded, data, task, name, out or Path("results"), prior, inductive)
        logging.getLogger("zslbench").info("Stored in %s", folder)
    scores = mean_scores([each.scores for each in graded])
    title = f"{data.origin.name} (synthetic)" if data.origin.synthetic else data.origin.name
    shown = {"T1": scores.t1, "U": scores.u, "S": scores.s, "H": scores.h}
    if data.origin.names_only:
        shown = {"T1": scores.t1, "Acc": scores.acc}
    figures = [figure(value, 2) for value in shown.values()]
    print(plain_table(["Data", *shown], [[title, *figures]]))
