"""One self-contained HTML page. Tables are in the markup; a script draws the plots from JSON."""

import shlex

from jinja2 import Environment, PackageLoader, StrictUndefined

from zslbench.records import NO_PRIOR, Record
from zslbench.report.compare.groups import as_text, resolved_settings
from zslbench.report.page.series import plot_data
from zslbench.report.plots.palette import COLOURS
from zslbench.report.results import Results
from zslbench.report.tables.cited import cited_tables
from zslbench.report.tables.leaderboard import SELECTION, entry_labels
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
    return environment.get_template("page.html").render(
        results=results,
        groups=[group for board in results.boards for group in board.groups],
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
        ("eval-every", run.eval_every),
        ("device", run.device),
        ("precision", run.precision),
        ("threads", run.threads),
    ]
    words = [word for flag, value in flags if value is not None for word in (f"--{flag}", value)]
    return shlex.join(["zslbench", "run", *map(str, words)])
