"""One plain row per group of seeds, for CSV and JSON. Scripts rely on the keys."""

from statistics import stdev
from typing import Any

from zslbench.report.compare.groups import Group, as_text
from zslbench.report.compare.published import Cited, counterpart
from zslbench.report.tables.leaderboard import main_rule

METRICS = ("t1", "u", "s", "h", "pb")
DIGITS = 4


def measured_row(group: Group, select: str, published: bool) -> dict[str, Any]:
    run = group.runs[0]
    rule = main_rule(select)
    row = {
        "dataset": group.dataset,
        "method": run.method,
        "prior": run.prior,
        "pool": run.pool,
        "skew": run.skew,
        "n": len(group.runs),
        **_figures(group, rule),
        "seconds": round(group.seconds, DIGITS),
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
        **{key: getattr(line, key) for key in ("source", "table", "plugin", "doubtful", "note")},
    }


def _figures(group: Group, select: str, suffix: str = "") -> dict[str, float | None]:
    figures = {}
    for metric in METRICS:
        values, mean = group.values(metric, select), group.mean(metric, select)
        figures[f"{metric}{suffix}"] = None if mean is None else round(mean, DIGITS)
        figures[f"{metric}{suffix}_std"] = round(stdev(values), DIGITS) if len(values) > 1 else None
    return figures
