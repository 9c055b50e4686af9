"""The parts of the page: one for each board and one for the cited figures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from zslbench.registry import Registry
from zslbench.report.compare.groups import Board, Entry, bucket
from zslbench.report.compare.published import Cited
from zslbench.report.page.choices import cited_fields, measured_fields
from zslbench.report.page.looks import Looks
from zslbench.report.page.series import PLOTTED, TESTED, ClassLists, group_data
from zslbench.report.page.terms import about, task_terms
from zslbench.report.results import Results
from zslbench.report.tables.cited import cited_tables, comparisons
from zslbench.report.tables.leaderboard import entry_labels, leaderboard, section, shown_metrics
from zslbench.report.tables.table import Column, Table


class Listing(NamedTuple):
    """A table, and what the script may do with it."""

    table: Table
    rows: Sequence[int]
    """Where each of its rows is among the section's."""
    sort_prefix: str = ""
    """Sets its columns apart from other figures of the same names."""
    ranked: bool = False
    tested: bool = False

    def roles(self, column: Column) -> dict[str, str | None]:
        metric = column.name.lower()
        is_ranked = self.ranked and metric != "n"
        return {
            "data-sort": self.sort_prefix + column.name,
            "data-dataset": column.group,
            "data-best": ("lowest" if metric == "pb" else "highest") if is_ranked else None,
            "data-test": metric if self.tested and metric in TESTED else None,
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
    subjects: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For each warning about one row on one data set, the attributes that say which."""

    @property
    def plotted(self) -> list[str]:
        return [metric for metric in PLOTTED if metric in self.metrics]

    def as_data(self) -> dict[str, Any]:
        data = {key: getattr(self, key) for key in ("id", "rows", "datasets", "metrics", "plotted")}
        return {**data, "tested": [metric for metric in TESTED if metric in self.metrics]}


def sections(results: Results, installed: Registry) -> list[Section]:
    looks = Looks(group.entry for board in results.boards for group in board.groups)
    measured = [
        _measured(f"board-{number}", board, results, looks, installed)
        for number, board in enumerate(results.boards, 1)
    ]
    return measured + [cited for cited in [_cited(results.cited)] if cited.rows]


def _measured(
    anchor: str, board: Board, results: Results, looks: Looks, installed: Registry
) -> Section:
    by_entry = bucket(board.groups, lambda group: group.entry)
    classes = {dataset: ClassLists(board.on(dataset)) for dataset in board.datasets}
    namesakes = Counter(map(entry_labels, by_entry))
    rows = []
    for entry, groups in by_entry.items():
        on = {g.dataset: group_data(g, classes[g.dataset], results.rule, installed) for g in groups}
        heading, *labels = _key(entry)
        rows.append(
            {
                "name": " + ".join(labels) + f" ({heading})" * (namesakes[entry_labels(entry)] > 1),
                "fields": measured_fields(groups[0].runs[0]),
                "oracle": entry.oracle_prior,
                "look": looks.of(entry)._asdict(),
                "about": _about(entry, installed),
                "groups": [on.get(dataset) for dataset in classes],
            }
        )
    places = {_key(entry): at for at, entry in enumerate(by_entry)}

    def listing(table: Table, **roles: Any) -> Listing:
        return Listing(table, [places[(row.section, *row.labels)] for row in table.rows], **roles)

    listings = [
        listing(table, ranked=True, tested=results.rule == "last")
        for table in leaderboard(board, results.select)
    ] + [
        listing(table, sort_prefix=f"{table.columns[0].name} against cited: ")
        for table in (comparisons(board) if results.published else [])
    ]
    priors = sorted({entry.prior for entry in by_entry})
    return Section(
        id=anchor,
        title=board.title(),
        listings=listings,
        rows=rows,
        datasets=[found.as_data() for found in classes.values()],
        board=board,
        metrics=shown_metrics(("t1", "u", "s", "h", "pb"), board.protocol),
        terms=task_terms(board.protocol),
        priors={name: text for name in priors if (text := about("prior", name, installed))},
        subjects={
            text: {"data-about": places[_key(group.entry)], "data-on": group.dataset}
            for group in board.groups
            for text in replace(board, groups=[group]).collapses()
        },
    )


def _key(entry: Entry) -> tuple[str, ...]:
    return section(entry.oracle_prior, entry.transductive), *entry_labels(entry)


def _about(entry: Entry, installed: Registry) -> list[tuple[str, str]]:
    """The method and the prior, each with the work to cite."""
    found = []
    for kind, name in (("method", entry.method), ("prior", entry.prior)):
        if not entry.external and (text := about(kind, name, installed)):
            citation = getattr(installed.of_kind(kind).get(name), "citation", "")
            found.append((name, f"{text} ({citation})" if citation else text))
    return found


def _cited(lines: Sequence[Cited]) -> Section:
    # A table of one line shows which row of the whole table that line is in.
    fields = {
        key: cited_fields(line)
        for line in lines
        for table in cited_tables([line])
        for key in _row_keys(table)
    }
    places = {key: at for at, key in enumerate(fields)}
    tables = cited_tables(lines)
    return Section(
        id="cited",
        title="Cited figures",
        listings=[Listing(table, [places[key] for key in _row_keys(table)]) for table in tables],
        rows=[{"fields": found, "groups": []} for found in fields.values()],
        datasets=[{"name": name} for name in sorted({c.group for t in tables for c in t.columns})],
    )


def _row_keys(table: Table) -> list[tuple[str, ...]]:
    """A paper's row has one key in both of its tables, whose titles differ before the comma."""
    return [(table.title.partition(",")[2], row.section, *row.labels) for row in table.rows]
