"""A page of `zslbench leaderboard`: an overview, and then a table for each task."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

from zslbench.registry import load_registry
from zslbench.report.compare.columns import Columns, heading, is_standard, rows_across, side_by_side
from zslbench.report.compare.groups import (
    SUBMITTED,
    Group,
    as_text,
    bucket,
    distinct,
    validation_hash,
)
from zslbench.report.formats.markdown import to_markdown
from zslbench.report.tables.build import build, entry_row, mean_cell, measured_cell
from zslbench.report.tables.leaderboard import tie_notes
from zslbench.report.tables.notes import LABELS, LEGENDS, MARK_NOTES, shared_notes
from zslbench.report.tables.paper import Paper, inputs
from zslbench.report.tables.table import Column, Table

INTRODUCTION = """# Leaderboard: {}

`zslbench leaderboard` writes the pages for [seen classes](tables.md) and for
[class names alone](names-only.md), and [`results.csv`](results.csv), which has every figure.
The notes under the first table hold for the whole page.
"""
SECTIONS = STANDARD, POOLS, SHOTS, SPLITS, INPUTS = (
    "The standard task",
    "Other pools",
    "A few known labels",
    "Several splits of the same rows",
    "Other features or class vectors",
)
SUBMITTED_NOTE = (
    "Submitted: its accuracies were recomputed from its predictions. How it was trained, with what "
    "prior and calibration, is its submitter's word."
)
GENERAL_NOTES = {*LEGENDS.values(), *(f"{mark} {note}" for mark, note in MARK_NOTES.items())}

Main = Mapping[str, Group]
"""A group on each of the project's own data sets, under its default class vectors."""


def page(groups: Sequence[Group], order: Sequence[str], names_only: bool) -> str:
    """The data sets in `order` come first."""
    groups = [group for group in groups if group.protocol.names_only == names_only]
    own = bucket((g for g in groups if SUBMITTED not in g.traits), lambda group: group.dataset)
    main = {
        name: max(own[name], key=lambda group: group.protocol.semantics == "att")
        for name in [*order, *own]
        if name in own
    }
    sections = {
        SECTIONS[at]: list(_task_tables(found, main, SECTIONS[at] == INPUTS))
        for at, found in bucket(groups, lambda g: SECTIONS.index(_section(g, main))).items()
    }
    defaults = _defaults(groups, main)
    overview = _by_task(defaults) if names_only else _by_dataset(defaults, main)
    notes = [
        *_take_shared_notes([table for tables in sections.values() for table in tables]),
        *tie_notes(groups, "last"),
        *overview.notes,
        *(SUBMITTED_NOTE for group in groups if SUBMITTED in group.traits),
        *shared_notes((name, inputs(group)) for name, group in main.items()),
        *(warning for group in main.values() for warning in group.protocol.warnings()),
    ]
    overview.notes = distinct(notes)
    parts = [INTRODUCTION.format("class names alone" if names_only else "seen classes")]
    parts += [to_markdown([overview])] if groups else []
    parts += [f"## {name}\n\n{to_markdown(tables)}" for name, tables in sections.items()]
    return "\n".join(parts)


def _section(group: Group, main: Main) -> str:
    if group.dataset not in main or _data(group) != _data(main[group.dataset]):
        return INPUTS
    if len(_splits(group, main)) > 1:
        return SPLITS
    return SHOTS if group.protocol.shots else STANDARD if is_standard(group) else POOLS


def _data(group: Group) -> tuple[str | None, ...]:
    data, folds = group.runs[0].data, validation_hash(group.runs[0])
    return data.features_hash, data.semantics_hash, data.fingerprint, folds


def _splits(group: Group, main: Main) -> list[str]:
    """The data sets that divide its rows, each in its own way."""
    data = {name: other.runs[0].data for name, other in main.items()}
    same = [name for name in data if data[name].features_hash == group.runs[0].data.features_hash]
    return same if len({data[name].fingerprint for name in same}) == len(same) else [group.dataset]


def _task_tables(groups: Sequence[Group], main: Main, states_inputs: bool) -> Iterator[Table]:
    order = {name: at for at, name in enumerate(main)}
    paper = Paper(order=order, ties=True, states_inputs=states_inputs)
    for task, columns in side_by_side(groups, "dataset"):
        title = "T1 and H" if task.calibrated else "T1 and uncalibrated H"
        title, metrics = ("ACC", ["acc"]) if task.names_only else (title, ["t1", "h"])
        if task.skew != 1 and not task.names_only:  # where the priors are compared
            metrics.append("pb")
        yield replace(paper, title=title, metrics=metrics).table(task, columns)


def _defaults(groups: Sequence[Group], main: Main) -> list[Group]:
    """Unrefined, under the default prior. A submitter's counts as that, unless it is the true."""
    methods, kept = load_registry().methods, []
    for group in groups:
        run = group.runs[0]
        method = None if SUBMITTED in group.traits else methods.get(run.method)
        is_default = run.prior == method.default_prior if method else not run.oracle_prior
        if is_default and not run.refine and _section(group, main) != INPUTS:
            kept.append(group)
    return sorted(kept, key=lambda group: (list(main).index(group.dataset), len(group.runs)))


def _by_dataset(groups: Sequence[Group], main: Main) -> Table:
    # Calibration does not move T1. Of a row's two groups the later counts, which has more seeds.
    placed = {}
    for group in filter(is_standard, groups):
        first, *others = _splits(group, main)
        row = group.dataset, group.entry._replace(variant=""), as_text(group.traits)
        placed[row] = f"{first} to {others[-1]}" if others else first, group
    return _means("T1 on the standard task", "a column's splits", "t1", placed.values())


def _by_task(groups: Sequence[Group]) -> Table:
    shape_order = attrgetter("protocol.shots", "protocol.present", "protocol.skew")
    placed = []
    for group in sorted(groups, key=shape_order):
        shots = f", {heading(group, 'shots')}" if group.protocol.shots else ""
        placed.append((heading(group, "shape") + shots, group))
    return _means("ACC on each task", "the task's data sets", "acc", placed)


def _means(title: str, over: str, metric: str, placed: Iterable[tuple[str, Group]]) -> Table:
    """From groups with their columns' names. A row needs all of a column's data sets."""
    columns: dict[str, Columns] = defaultdict(lambda: defaultdict(list))
    for name, group in placed:
        columns[name][f"{name} on {group.dataset}"].append(group)
    places, rows = {at: groups for own in columns.values() for at, groups in own.items()}, []
    for entry, row in sorted(rows_across(places).items()):
        parts = [[measured_cell(row.get(at), metric) for at in own] for own in columns.values()]
        rows.append(entry_row(entry, [mean_cell(cells, metric) for cells in parts]))
    caption = f"Percent, at the final epoch, under default priors; the mean over seeds and {over}."
    return build(Table(title, LABELS, [Column(name) for name in columns], rows, caption))


def _take_shared_notes(tables: Sequence[Table]) -> list[str]:
    """Removes those that explain a term or a mark, and those that all the tables have."""
    footnotes, taken = [table.footnotes() for table in tables], []
    for table, own in zip(tables, footnotes, strict=True):
        taken += [n for n in own if n in GENERAL_NOTES or all(n in other for other in footnotes)]
        table.bold, table.notes = "", [note for note in own if note not in taken]
    return taken
