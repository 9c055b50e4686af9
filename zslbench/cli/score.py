"""`zslbench score`."""

from pathlib import Path
from typing import Annotated

import typer

from zslbench.cli import options
from zslbench.cli.options import DATA, flag


def command(
    file: Annotated[Path, typer.Argument(help="A table with the columns row, zsl and gzsl.")],
    dataset: Annotated[str, flag("--dataset", "D", "A standard name or a folder.", DATA)],
    data_root: options.DataRoot = None,
    features: options.Features = None,
    semantics: options.Semantics = None,
    split: options.Split = None,
    skew: Annotated[float | None, flag("--skew", "R", "As in the run.", DATA)] = None,
    seed: Annotated[int | None, flag("--seed", "N", "The run's, if it chose rows.", DATA)] = None,
    present: options.Present = None,
    pool_rows: options.PoolRows = None,
) -> None:
    """Grade a predictions.csv from any program, by the metrics that `run` uses."""
    from tabulate import tabulate

    from zslbench.data import load_dataset
    from zslbench.tools.library import score

    data = load_dataset(
        dataset, data_root=data_root, features=features, semantics=semantics or "att"
    )
    scores = score(
        file, data, split=split, skew=skew, seed=seed, present=present, pool_rows=pool_rows
    )
    name = data.origin.name + " (synthetic)" * data.origin.synthetic
    shown = {"T1": scores.t1, "U": scores.u, "S": scores.s, "H": scores.h}
    if data.origin.names_only:
        shown = {"T1": scores.t1, "Acc": scores.acc}
    print(
        tabulate(
            [{"Data": name, **shown}], "keys", floatfmt=".2f", missingval="-", disable_numparse=[0]
        )
    )
