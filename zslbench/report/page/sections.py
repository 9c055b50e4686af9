"""The parts of the page: one for each board and one for the cited figures."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from zslbench.records import Record
from zslbench.registry import Registry
from zslbench.report.compare.caveats import caveats
from zslbench.report.compare.groups import Board, Entry, bucket
from zslbench.report.compare.published import Cited
from zslbench.report.compare.ties import TESTABLE
from zslbench.report.page.choices import cited_fields, measured_fields
from zslbench.report.page.comparisons import Texts
from zslbench.report.page.looks import looks
from zslbench.report.page.series import PLOTTED, dataset_data
from zslbench.report.page.terms import about, task_terms
from zslbench.report.results import Results
from zslbench.report.tables.cited import against_cited, cited_tables
from zslbench.report.tables.leaderboard import leaderboard
from zslbench.report.tables.notes import entry_labels, section
from zslbench.report.tables.table import Column, Table


class Listing(NamedTuple):
    """A table, and what the script may do with it."""

    table: Table
    rows: Sequence[int]
    """Where each of its rows is among the section's."""
    sort_prefix: str = ""
    """Sets its columns apart from other figures of the same names."""
    ranked: bool = False

    def roles(self, column: Column) -> dict[str, str | None]:
        metric = column.name.lower()
        is_ranked = self.ranked and metric != "n"
        return {
            "data-sort": self.sort_prefix + column.name,
            "data-dataset": column.group,
            "data-best": ("lowest" if metric == "pb" else "highest") if is_ranked else None,
            "data-headline": metric if self.ranked and metric in TESTABLE else None,
        }


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    listings: Sequence[Listing]
    rows: Sequence[dict[str, Any]]
    datasets: Sequence[dict[str, Any]]
    board: Board | None = None
    metrics: Sequence[str] = ()
    terms: Mapping[str, str] = field(default_factory=dict)
    priors: Mapping[str, str] = field(default_factory=dict)
    subjects: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each caveat's note, the attributes that say which rows and data set it is about."""

    @property
    def plotted(self) -> list[str]:
        return [metric for metric in PLOTTED if metric in self.metrics]

    def as_data(self) -> dict[str, Any]:
        data = {key: getattr(self, key) for key in ("id", "rows", "datasets", "metrics", "plotted")}
        return {**data, "tested": [metric for metric in TESTABLE if metric in self.metrics]}


def sections(results: Results, installed: Registry, texts: Texts) -> list[Section]:
    measured = [
        _measured(f"board-{number}", board, results, installed, texts)
        for number, board in enumerate(results.boards, 1)
    ]
    cited = _cited(results.cited)
    return [*measured, cited] if cited.rows else measured


def _measured(
    anchor: str, board: Board, results: Results, installed: Registry, texts: Texts
) -> Section:
    by_entry = bucket(board.groups, lambda group: group.entry)
    metrics = board.protocol.metrics(("t1", "u", "s", "h", "pb"))
    tested = [metric for metric in TESTABLE if metric in metrics]
    datasets = []
    figures: dict[tuple[Entry, str], dict[str, Any]] = {}
    for name in board.datasets:
        groups = board.on(name)
        dataset, found = dataset_data(groups, tested, results.rule, installed, texts)
        datasets.append(dataset)
        figures |= {(group.entry, name): own for group, own in zip(groups, found, strict=True)}
    look_of = looks([group.entry for each in results.boards for group in each.groups])
    namesakes = Counter(map(entry_labels, by_entry))
    rows, about_rows = [], defaultdict(list)
    for at, (entry, groups) in enumerate(by_entry.items()):
        heading, *labels = _key(entry)
        name = " + ".join(labels)
        own = [(group.dataset, caveat) for group in groups for caveat in caveats(group)]
        for dataset_name, caveat in own:
            about_rows[caveat.note, dataset_name].append(str(at))
        rows.append(
            {
                "name": f"{name} ({heading})" if namesakes[entry_labels(entry)] > 1 else name,
                "fields": measured_fields(groups[0].runs[0]),
                "oracle": entry.oracle_prior,
                "look": look_of[entry],
                "about": _about(groups[0].runs[0], installed),
                "caveats": [(dataset_name, caveat.brief) for dataset_name, caveat in own],
                "groups": [figures.get((entry, name)) for name in board.datasets],
            }
        )
    places = {_key(entry): at for at, entry in enumerate(by_entry)}

    def listing(table: Table, **roles: Any) -> Listing:
        return Listing(table, [places[(row.section, *row.labels)] for row in table.rows], **roles)

    listings = [listing(table, ranked=True) for table in leaderboard(board, results.select)]
    for table in against_cited(board) if results.published else []:
        listings.append(listing(table, sort_prefix=f"{table.columns[0].name} against cited: "))
    priors = {name: about("prior", name, installed) for name in sorted(e.prior for e in by_entry)}
    return Section(
        id=anchor,
        title=board.title(),
        listings=listings,
        rows=rows,
        datasets=datasets,
        board=board,
        metrics=metrics,
        terms=task_terms(board.protocol),
        priors={name: text for name, text in priors.items() if text},
        subjects={
            note: {"data-about": " ".join(found), "data-on": name}
            for (note, name), found in about_rows.items()
        },
    )


def _key(entry: Entry) -> tuple[str, ...]:
    return section(entry.oracle_prior, entry.transductive), *entry_labels(entry)


def _about(run: Record, installed: Registry) -> list[tuple[str, str]]:
    """The method and the prior, each with the work to cite."""
    found = []
    for kind, name in (("method", run.method), ("prior", run.prior)):
        text = about(kind, name, installed)
        if text and not run.external:
            citation = getattr(installed.of_kind(kind).get(name), "citation", "")
            found.append((name, f"{text} ({citation})" if citation else text))
    return found


def _cited(lines: Sequence[Cited]) -> Section:
    rows: list[dict[str, Any]] = []
    listings = []
    places: dict[tuple[object, ...], int] = {}
    for table in cited_tables(lines):
        found = []
        for line in (row.key for row in table.rows if isinstance(row.key, Cited)):
            found.append(places.setdefault((line.experiment, line.inputs), len(rows)))
            if found[-1] == len(rows):
                rows.append({"fields": cited_fields(line), "groups": []})
        listings.append(Listing(table, found))
    names = sorted({column.group for listing in listings for column in listing.table.columns})
    return Section("cited", "Cited figures", listings, rows, [{"name": name} for name in names])
