"""One self-contained HTML page. Tables are in the markup, and a script makes them interactive."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.resources import files
from itertools import chain, count, cycle
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from zslbench.records import NO_PRIOR
from zslbench.registry import Registry, load_registry, summary
from zslbench.report.compare.columns import side_by_side
from zslbench.report.compare.groups import Entry, bucket
from zslbench.report.compare.published import Cited
from zslbench.report.formats.latex import to_latex
from zslbench.report.formats.output import to_csv
from zslbench.report.page import fields
from zslbench.report.page.comparisons import Texts, comparisons
from zslbench.report.page.series import dataset_data, group_data
from zslbench.report.plots import COLOURS
from zslbench.report.results import Results
from zslbench.report.tables import notes
from zslbench.report.tables.build import groups_in
from zslbench.report.tables.table import Table
from zslbench.support.hashes import json_hash

# SVG paths around (0, 0), each with the dashes of its line.
SHAPES = (
    ("M-5,0a5,5 0 1 0 10,0a5,5 0 1 0-10,0", "none"),
    ("M-4.3-4.3h8.6v8.6h-8.6z", "7 3"),
    ("M0-5.5l5.5,10h-11z", "2 2"),
    ("M0-6l6,6l-6,6l-6-6z", "7 2 2 2"),
    ("M0,5.5l5.5-10h-11z", "12 3"),
    ("M-2-6h4v4h4v4h-4v4h-4v-4h-4v-4h4z", "2 5"),
    ("M-5.5,0l10-5.5v11z", "12 2 2 2 2 2"),
    ("M5.5,0l-10-5.5v11z", "4 6"),
)
GOLDEN_ANGLE = 137.508

Section = dict[str, Any]
"""One task, or the cited figures, for the template. Its `rows` are by their keys in the tables."""


def to_html(results: Results) -> str:
    loader = PackageLoader(__package__, "assets")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    installed, texts = load_registry(), Texts()
    sections = [_measured(*task, texts) for task in _tasks(results)]
    _add_looks([pair for section in sections for pair in section["rows"].items()])
    sections += _cited(replace(results, boards=[]))
    rows = [row["fields"] for section in sections for row in section["rows"].values()]
    datasets = [dataset["name"] for section in sections for dataset in section["datasets"]]
    return environment.get_template("page.html").render(
        asset=lambda name: (files(__package__) / "assets" / name).read_text(encoding="utf-8"),
        run_count=sum(len(group.runs) for group in results.groups),
        results=results,
        notes=notes,
        fields=fields,
        sections=sections,
        choices=fields.choices(rows, datasets),
        about={kind: _about(kind, installed) for kind in ("method", "prior")},
        texts=list(texts),
    )


def _tasks(results: Results) -> Iterator[tuple[str, Results]]:
    """Each with an id that follows from it, so that a link outlasts the page that gave it."""
    tasks = [(board.protocol, [board]) for board in results.boards if not board.protocol.names_only]
    # Data sets with names alone each have features of their own, and yet are one task.
    names_only = [group for group in results.groups if group.protocol.names_only]
    for task, columns in side_by_side(names_only, "dataset"):
        own = set(chain(*columns.values()))
        tasks.append((task, [board for board in results.boards if board.groups[0] in own]))
    namesakes = Counter(task for task, _ in tasks)
    for task, boards in tasks:
        data = [(b.protocol, b.groups[0].content) for b in boards if namesakes[task] > 1]
        yield f"task-{json_hash([task, data], 8)}", replace(results, boards=boards, cited=[])


def _measured(anchor: str, results: Results, texts: Texts) -> Section:
    protocol = results.boards[0].protocol
    names = sorted({group.dataset for group in results.groups})
    if protocol.names_only and len(names) > 1:
        task = ", ".join(["", *protocol.departures()])
        tables = replace(results, columns=("t1", "acc", "pb")).papers(
            average=True, title="Accuracy"
        )
    else:
        task, tables = protocol.title(""), results.tables()
    groups = groups_in(tables[0].rows)
    rows: dict[Any, dict[str, Any]] = {}
    for entry, own in bucket(groups, lambda group: group.entry).items():
        name = " + ".join(notes.entry_labels(entry))
        is_taken = any(row["name"] == name for row in rows.values())
        rows[entry] = {
            "name": f"{name} (transductive)" if is_taken else name,
            "fields": fields.measured_fields(own[0]),
            "oracle": entry.oracle_prior,
            "groups": [None] * len(names),
        }
    datasets = []
    for at, (name, own) in enumerate(bucket(groups, lambda group: group.dataset).items()):
        dataset, (pairs, tested) = dataset_data(own), comparisons(own, texts)
        datasets.append({"name": name, "pairs": pairs, **dataset})
        for group in own:
            figures = group_data(group, dataset["plotted"], results.rule)
            rows[group.entry]["groups"][at] = {**figures, "tested": tested[group.entry]}
    section = _section(results, tables, id=anchor, task=task, rows=rows, datasets=datasets)
    return section | {"warnings": protocol.warnings()}


def _cited(results: Results) -> Iterator[Section]:
    if tables := results.tables():
        lines = [row.key for table in tables for row in table.rows if isinstance(row.key, Cited)]
        rows = {line: {"fields": fields.cited_fields(line), "groups": []} for line in lines}
        names = sorted({column.group for table in tables for column in table.columns})
        parts = {"rows": rows, "datasets": [{"name": name} for name in names], "warnings": []}
        yield _section(results, tables, id="cited", task=" (cited figures)", **parts)


def _section(results: Results, tables: Sequence[Table], **parts: Any) -> Section:
    return parts | {
        "tables": [replace(table, second="") for table in tables],  # it marks no second best
        "metrics": list({c.metric: None for table in tables for c in table.columns if c.metric}),
        "exports": {"tex": to_latex(tables), "csv": to_csv(results.rows())},
    }


def _add_looks(rows: Sequence[tuple[Entry, dict[str, Any]]]) -> None:
    """On the whole page a method has one colour, and a prior one shape and line."""
    entries = [entry for entry, _ in rows]
    # The rows that come first get the plainest looks.
    priors = dict.fromkeys(e.prior for e in sorted(entries, key=lambda e: e.oracle_prior))
    names = dict.fromkeys(e.name for e in sorted(entries, key=lambda e: bool(e.variant)))
    more = (f"hsl({step * GOLDEN_ANGLE % 360:.1f} 85% {62 - step % 3 * 13}%)" for step in count())
    colours = dict(zip(names, chain(COLOURS, more), strict=False))
    shapes = dict(zip(priors, cycle({"shape": path, "dashes": dashes} for path, dashes in SHAPES)))
    for entry, row in rows:
        row["look"] = {"colour": colours[entry.name], **shapes[entry.prior]}


def _about(kind: str, installed: Registry) -> dict[str, tuple[str, str]]:
    """Each method or prior in its own words, with the work to cite."""
    plugins = installed.of_kind(kind).items()
    found = {name: (summary(plugin), getattr(plugin, "citation", "")) for name, plugin in plugins}
    return found | {NO_PRIOR: ("The method is given no class shares.", "")}
