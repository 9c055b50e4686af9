"""`zslbench bench`."""

from typing import Annotated, Literal

import typer

from zslbench.cli import options
from zslbench.cli.options import flag

# Heading, key and format of each figure.
FIGURES = [
    ("Iteration ms", "iteration_ms", ".1f"),
    ("Ratio", "iteration_ratio", ".2f"),
    ("Prior s", "prior_seconds", ".2f"),
    ("Evaluation s", "evaluation_seconds", ".2f"),
    ("Ratio", "evaluation_ratio", ".2f"),
    ("Peak GB", "peak_gb", ".2f"),
]
NOTES = [
    "Ratio: the plain baseline's time over the tuned engine's.",
    "Prior: one estimate by the method's default prior. Evaluation: both final classifiers.",
]


def command(
    method: Annotated[str | None, flag("--method", "A,B", "Default: all with a baseline.")] = None,
    preset: Annotated[str, flag("--preset", "A,B", "The sizes to time.")] = "paper,fast",
    shape: Annotated[Literal["CUB", "AWA2", "SUN"], typer.Option(help="Of the data.")] = "CUB",
    rows: Annotated[int, typer.Option(min=1, max=100, help="Multiply the shape's rows.")] = 1,
    baseline: Annotated[bool, typer.Option(help="Time plain PyTorch too.")] = True,
    seconds: Annotated[float, typer.Option(min=0, help="Least time per measurement.")] = 4,
    format: Annotated[options.Format, typer.Option()] = "rich",
    set: options.Set = None,
    plugin: options.Plugin = None,
    device: options.Device = None,
    precision: options.Precision = None,
    threads: options.Threads = None,
) -> None:
    """Time the tuned engine against plain PyTorch, on random data of a standard set's shape."""
    from zslbench.experiments.bench import Workload, compare
    from zslbench.report.formats.output import show
    from zslbench.report.tables.table import Cell, Column, Row, Table
    from zslbench.runner import Execution, hardware

    device = hardware.choose_device(device or "auto")
    threads = Execution(threads=threads).threads or hardware.threads_per_job(1)
    flags = {"method": method, "set": set, "plugin": plugin, "precision": precision}
    load = Workload(shape, rows, threads, seconds)
    results = list(compare(flags | {"device": device}, preset.split(","), load, baseline))
    more_rows = f" and {rows} times its rows" if rows > 1 else ""
    table = Table(
        title="Speed",
        labels=["Method", "Engine"],
        columns=[Column(heading) for heading, _, _ in FIGURES],
        rows=[
            Row(
                [row["method"], f"{row['engine']} {row['precision']}"],
                [
                    Cell() if row[key] is None else Cell(f"{row[key]:{spec}}")
                    for _, key, spec in FIGURES
                ],
                section=f"{row['preset']} size",
            )
            for row in results
        ],
        caption=f"{hardware.hardware_name(device)}, {threads} threads; "
        f"random data with {shape}'s shape{more_rows}.",
        notes=NOTES,
    )
    show([table], results, format)
