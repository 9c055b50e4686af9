"""Plain rows, for CSV and JSON. Scripts rely on the keys."""

from collections.abc import Iterable, Sequence
from typing import Any

from zslbench.records import Scores
from zslbench.report.compare.groups import Group, as_text, mean, validation_hash
from zslbench.report.compare.protocol import run_flags
from zslbench.report.compare.published import Cited, counterpart
from zslbench.report.tables.build import groups_in, main_rule
from zslbench.report.tables.notes import LABELS, is_tuned
from zslbench.report.tables.paper import TICK
from zslbench.report.tables.table import Table, figure

CITED_METRICS = ("t1", "u", "s", "h", "pb")
RECORD_KEYS = {"oracle_prior", "external", "uses_shots", "source_hash"}
DATA_KEYS = {"synthetic", "names_only", "fingerprint", "features_hash", "semantics_hash"}
DIGITS = 4

Plain = dict[str, Any]


def group_row(group: Group, select: str, published: bool = False, **marks: bool) -> Plain:
    run, rule = group.runs[0], main_rule(select)
    row = {
        **run_flags(run),
        "dataset": group.dataset,
        "method": run.method if group.given_name else group.entry.method,
        "prior": group.entry.prior,
        "seeds": " ".join(str(each.seed) for each in group.runs),
        "name": group.entry.method if group.given_name else None,
        "variant": group.entry.variant,
        "setting": "transductive" if run.transductive else "inductive",
        "select": rule,
        "n": len(group.runs),
        **_figures(group, rule),
        **{f"{metric}_n": len(group.values(metric, rule)) for metric in Scores.model_fields},
        "seconds": rounded(group.seconds),
        "offset": rounded(mean(run.offset for run in group.runs)),
        "spread": rounded(mean(run.spread for run in group.runs)),
        "overrides": as_text(run.overrides),
        **run.model_dump(include=RECORD_KEYS),
        **run.data.model_dump(include=DATA_KEYS),
        "validation_hash": validation_hash(run),
        "cited": False,
        **marks,
        "tuned_here": is_tuned(group),
        "failed_seeds": " ".join(map(str, group.failed_seeds)),
    }
    if select == "both" or published:
        row |= _figures(group, "oracle", "_oracle")
    for metric in CITED_METRICS if published else ():
        line, ours = counterpart(run, metric), group.mean(metric, "oracle")
        theirs = line.value(metric) if line else None
        gap = None if ours is None or theirs is None else ours - theirs
        row |= {f"{metric}_cited": theirs, f"{metric}_difference": rounded(gap)}
    return row


def each_once(groups: Iterable[Group]) -> list[Group]:
    """Other code's runs can be on two boards, of which the first has all their figures."""
    first: dict[str, Group] = {}
    for group in groups:
        first.setdefault(group.runs[0].id, group)
    return list(first.values())


def cited_row(line: Cited) -> Plain:
    scores = line.scores.model_dump(exclude_none=True)
    facts = line.model_dump(exclude={"scores", "overrides"})
    return {**facts, **scores, "select": "oracle", "cited": True, "external": False}


def table_rows(table: Table) -> list[Plain]:
    """A paper's table itself, with a key such as `CUB_t1` for each column."""
    rows, note = [], " ".join([table.caption, *table.notes])
    keys = [f"{c.group}_{c.name.lower().replace(' ', '_')}" for c in table.columns]
    for row in table.rows:
        assert row.key is not None
        is_cited, groups = isinstance(row.key, Cited), groups_in([row])
        entry = row.key.entry if isinstance(row.key, Cited) else row.key
        setting = "transductive" if entry.transductive else "inductive"
        plain = {
            "method": entry.method,
            "prior": entry.prior,
            "variant": entry.variant,
            "setting": getattr(row.key, "setting", setting),
            "oracle_prior": entry.oracle_prior,
            "external": entry.external,
            "cited": is_cited,
        }
        ticks = [
            pair for pair in zip(table.labels, row.labels, strict=True) if pair[0] not in LABELS
        ]
        plain |= {f"with_{part}": tick == TICK for part, tick in ticks}
        for key, cell in zip(keys, row.cells, strict=True):
            plain |= {key: rounded(cell.value), f"{key}_std": rounded(cell.spread)}
        marks = {
            "uses_shots": any(group.runs[0].uses_shots for group in groups),
            "failed_on": "; ".join(dict.fromkeys(g.dataset for g in groups if g.failed_seeds)),
            "tuned_on": "; ".join(dict.fromkeys(g.dataset for g in groups if is_tuned(g))),
        }
        rows.append({**plain, "table": table.title, "note": note, **marks})
    return rows


def only_columns(row: Plain, columns: Sequence[str]) -> Plain:
    """Without the keys of the other metrics, if any columns were asked for."""
    others = Scores.model_fields.keys() - columns if columns else ()
    return {key: value for key, value in row.items() if key.partition("_")[0] not in others}


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, DIGITS)


def _figures(group: Group, select: str, suffix: str = "") -> Plain:
    figures: Plain = {}
    for metric in Scores.model_fields:
        cell, key = figure(group.values(metric, select)), metric + suffix
        figures |= {key: rounded(cell.value), f"{key}_std": rounded(cell.spread)}
    return figures
