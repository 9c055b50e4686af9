"""Draw one run's T1 and H against its epochs: python benchmarks/curve.py RECORDS OUT.svg"""

import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from zslbench.records import read_records


def main(records: Path, out: Path) -> None:
    [run], _ = read_records(records)
    scored = [epoch for epoch in run.history if epoch.scores]
    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.subplots()
    for name, marker in (("T1", "o"), ("H", "s")):
        values = [getattr(epoch.scores, name.lower()) for epoch in scored]
        [line] = axes.plot([epoch.epoch for epoch in scored], values, marker=marker, markersize=3)
        end, label = (scored[-1].epoch, values[-1]), f"{name} {values[-1]:.1f}"
        axes.annotate(label, end, (6, -3), textcoords="offset points", color=line.get_color())
    title = f"{run.method} with {run.prior} on {run.data.name}, preset {run.preset}"
    axes.set(title=title, xlabel="Epoch", ylabel="Percent", xlim=(0, None))
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.hashsalt": ""}):  # so that the file repeats
        figure.savefig(out, metadata={"Date": None})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
