"""Times `data import` against another checkout. docs/reference/file-formats.md has the result."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
import typer

import zslbench
from zslbench.data import Dataset

HERE = Path(__file__).resolve().parents[1]


class Cost(NamedTuple):
    cpu: float
    wall: float


def write_tables(data: Dataset, folder: Path) -> None:
    """As most people would, with pandas."""
    names = np.array(data.class_names)
    rows = pd.DataFrame(data.features, index=names[data.labels]).add_prefix("f")
    rows.to_csv(folder / "rows.csv", index_label="label")
    classes = pd.DataFrame(data.class_vectors, index=names).add_prefix("a")
    classes.insert(
        0, "split", ["unseen" if c in data.unseen else "seen" for c in range(len(names))]
    )
    classes.to_csv(folder / "classes.csv", index_label="label")


def time_import(checkout: Path, folder: Path, out: str) -> Cost:
    """Of the whole command, in a fresh process."""
    path = os.pathsep.join(map(str, (checkout.resolve(), checkout.resolve() / "plugins")))
    command = (
        f"-m zslbench data import --features rows.csv --classes classes.csv --force --out {out}"
    )
    before, start = os.times(), time.perf_counter()
    subprocess.run(
        [sys.executable, *command.split()],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": path},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    wall, after = time.perf_counter() - start, os.times()
    user, system = (
        after.children_user - before.children_user,
        after.children_system - before.children_system,
    )
    return Cost(user + system, wall)


def main(
    baseline: Annotated[Path, typer.Argument(help="A checkout of the version to compare with.")],
    dataset: str = "CUB",
    repeats: int = 3,
) -> None:
    data, checkouts = zslbench.load_dataset(dataset), {"baseline": baseline, "current": HERE}
    costs: dict[str, list[Cost]] = {name: [] for name in checkouts}
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_tables(data, folder)
        size = (folder / "rows.csv").stat().st_size / 2**20
        print(f"{len(data.features):,} rows of {data.features.shape[1]:,}: {size:.0f} MiB of text")
        for _ in range(repeats):  # in turns, so that both meet the same load
            for name, checkout in checkouts.items():
                costs[name].append(time_import(checkout, folder, name))
        old, new = (zslbench.load_dataset(folder / name) for name in checkouts)
    for field in ("features", "labels", "class_vectors"):
        if getattr(old, field).tobytes() != getattr(new, field).tobytes():
            sys.exit(f"The imported {field} differ.")
    print("The imported values are identical.")
    for measure in Cost._fields:
        before, after = (median(getattr(c, measure) for c in costs[name]) for name in checkouts)
        print(
            f"{measure:<5}{before:6.2f} s, then {after:5.2f} s: {before / after:.2f} times as fast"
        )


if __name__ == "__main__":
    typer.run(main)
