"""One self-contained HTML page. Tables are in the markup; a script draws the plots from JSON."""

import shlex

from jinja2 import Environment, PackageLoader, StrictUndefined

from zslbench.records import NO_PRIOR, Record
from zslbench.report.compare.groups import as_text, resolved_settings
from zslbench.report.compare.protocol import run_flags
from zslbench.report.page.series import PLOTTED, plot_data
from zslbench.report.plots.palette import COLOURS
from zslbench.report.results import Results
from zslbench.report.tables.cited import cited_tables
from zslbench.report.tables.leaderboard import SELECTION, entry_labels, shown_metrics
from zslbench.report.tables.rows import METRICS
from zslbench.report.tables.table import figure


def to_html(results: Results) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"as_text": as_text, "figure": lambda x, n=1: figure([x], n)}
    metrics = [shown_metrics(METRICS, board.protocol) for board in results.boards]
    return environment.get_template("page.html").render(
        results=results,
        groups=[group for board in results.boards for group in board.groups],
        metrics=metrics,
        plotted=[name for name in PLOTTED if any(name in shown for shown in metrics)],
        cited=cited_tables(results.cited),
        selection=SELECTION[results.select],
        colours=COLOURS,
        entry_labels=entry_labels,
        plot_data=plot_data,
        repeat_command=repeat_command,
        resolved_settings=resolved_settings,
    )


def repeat_command(run: Record) -> str:
    data = run.data
    flags = [
        ("method", run.method),
        ("prior", run.prior if run.transductive or run.prior != NO_PRIOR else None),
        ("dataset", data.name),
        ("features", None if data.synthetic else data.features),
        ("semantics", None if data.synthetic else data.semantics),
        ("preset", run.preset),
        *[("set", f"{key}={as_text(value)}") for key, value in sorted(run.overrides.items())],
        ("split", run.split),
        ("pool", run.pool),
        ("skew", str(run.skew).removesuffix(".0")),
        ("seeds", run.seed),
        *[(name.replace("_", "-"), value) for name, value in run_flags(run).items() if value],
        ("eval-every", run.eval_every),
        ("device", run.device),
        ("precision", run.precision),
        ("threads", run.threads),
    ]
    words = ["zslbench", "run"]
    for flag, value in flags:
        if value is not None and (flag, value) != ("draws", 1):
            words += [f"--{flag}"] if value is True else [f"--{flag}", str(value)]
    return shlex.join(words)
