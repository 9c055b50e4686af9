"""One plain row per group of seeds, for CSV and JSON. Scripts rely on the keys."""

from collections.abc import Sequence
from statistics import stdev
from typing import Any

from zslbench.records import Scores
from zslbench.report.compare.caveats import tuned_parts
from zslbench.report.compare.groups import Group, as_text, mean, validation_hash
from zslbench.report.compare.protocol import run_flags
from zslbench.report.compare.published import Cited, counterpart
from zslbench.report.tables.leaderboard import main_rule

METRICS = ("t1", "u", "s", "h", "pb")
DIGITS = 4
# Each release's keys follow those of the one before, which so keep their places.
SECOND_RELEASE = (
    *("acc", "ausuc", "offset", "present", "pool_rows", "draws", "refine", "calibrate"),
    *("spread", "names_only", "validation_hash", "external"),
)
THIRD_RELEASE = ("shots", "uses_shots", "name", "tuned_here")


def measured_row(group: Group, select: str, published: bool) -> dict[str, Any]:
    run = group.runs[0]
    rule = main_rule(select)
    row = {
        "dataset": group.dataset,
        "method": run.method if group.given_name else group.entry.method,
        "prior": group.entry.prior,
        "pool": run.pool,
        "skew": run.skew,
        "n": len(group.runs),
        **_figures(group, rule),
        "seconds": rounded(group.seconds),
        "select": rule,
        "variant": group.entry.variant,
        "setting": "transductive" if run.transductive else "inductive",
        "oracle_prior": run.oracle_prior,
        "synthetic": run.data.synthetic,
        "features": run.data.features,
        "semantics": run.data.semantics,
        "split": run.split,
        "preset": run.preset,
        "overrides": as_text(run.overrides),
        "seeds": " ".join(str(each.seed) for each in group.runs),
        "fingerprint": run.data.fingerprint,
        "features_hash": run.data.features_hash,
        "semantics_hash": run.data.semantics_hash,
        "source_hash": run.source_hash,
        "cited": False,
        "offset": rounded(mean(group.facts("offset"))),
        **run_flags(run),
        "spread": rounded(mean(group.facts("spread"))),
        "names_only": run.data.names_only,
        "validation_hash": validation_hash(run),
        "external": run.external,
        "uses_shots": run.uses_shots,
        "name": group.entry.method if group.given_name else None,
        "tuned_here": bool(tuned_parts(group)),
        **{f"{metric}_n": len(group.values(metric, rule)) for metric in Scores.model_fields},
    }
    if select == "both" or published:
        row |= _figures(group, "oracle", "_oracle")
    if published:
        for metric in METRICS:
            line, ours = counterpart(run, metric), group.mean(metric, "oracle")
            theirs = line.value(metric) if line else None
            gap = None if ours is None or theirs is None else round(ours - theirs, DIGITS)
            row |= {f"{metric}_cited": theirs, f"{metric}_difference": gap}
    return row


def cited_row(line: Cited) -> dict[str, Any]:
    copied = ("dataset", "method", "prior", "variant", "setting", "features", "semantics")
    return {
        **{key: getattr(line, key) for key in copied},
        **line.scores.model_dump(include=set(METRICS)),
        "select": "oracle",
        "oracle_prior": line.oracle_prior,
        "cited": True,
        "external": False,
        **{key: getattr(line, key) for key in ("source", "table", "plugin", "doubtful", "note")},
    }


def only_columns(row: dict[str, Any], columns: Sequence[str]) -> dict[str, Any]:
    """Without the keys of the other metrics, if any columns were asked for."""
    others = Scores.model_fields.keys() - columns if columns else ()
    return {key: value for key, value in row.items() if key.partition("_")[0] not in others}


def in_order(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows, each with every key."""
    keys = list(dict.fromkeys(key for row in rows for key in row))
    keys.sort(key=_release)
    return [{key: row.get(key) for key in keys} for row in rows]


def _release(key: str) -> int:
    if key in THIRD_RELEASE or key.endswith("_n"):
        return 3
    return 2 if key.startswith(SECOND_RELEASE) else 1


def _figures(group: Group, select: str, suffix: str = "") -> dict[str, float | None]:
    figures = {}
    for metric in Scores.model_fields:
        values = group.values(metric, select)
        figures[f"{metric}{suffix}"] = rounded(mean(values))
        figures[f"{metric}{suffix}_std"] = rounded(stdev(values)) if len(values) > 1 else None
    return figures


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, DIGITS)
