"""The fields that a reader can choose rows by, and each row's value in them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from zslbench.records import Record
from zslbench.registry import Registry
from zslbench.report.compare.filters import FILTERS
from zslbench.report.compare.groups import natural
from zslbench.report.compare.published import Cited
from zslbench.report.page.terms import FIELD_TERMS, about

# By their names in the address.
LABELS = {
    "dataset": "Data set",
    "method": "Method",
    "prior": "Prior",
    "setting": "Setting",
    "features": "Features",
    "semantics": "Class vectors",
    "split": "Split",
    "pool": "Pool",
    "skew": "Skew",
    "present": "Classes present",
    "pool_rows": "Pool rows",
    "draws": "Draws",
    "shots": "Shots",
    "calibrate": "Calibrated",
    "refine": "Refined",
    "preset": "Preset",
    "source": "Source",
}
PAPERS_TASK = {"split": "test", "pool": "unseen", "skew": "1", "present": "all", "pool_rows": "all"}
PAPERS_TASK |= {"draws": "1", "shots": "0", "calibrate": "no", "refine": "no", "preset": "paper"}
UNSTATED = "unstated"


class Choice(NamedTuple):
    field: str
    label: str
    meaning: str
    values: dict[str, str]
    """Each with what it means, if that is known."""


def measured_fields(run: Record) -> dict[str, str]:
    """All but the data set, which chooses columns."""
    values = {name: read(run) for name, (read, _) in FILTERS.items() if name in LABELS}
    del values["dataset"]
    return {
        **{name: str(value) for name, value in values.items()},
        "skew": str(run.skew).removesuffix(".0"),
        "setting": _setting(run.oracle_prior, "transductive" if run.transductive else "inductive"),
        "calibrate": "no" if run.offset is None else "yes",
        "refine": "yes" if run.refine else "no",
        "source": "external" if run.external else "measured",
    }


def cited_fields(line: Cited) -> dict[str, str]:
    """A cited row answers to its plugin's name, so it stays beside the measured one."""
    return {
        **PAPERS_TASK,
        **{name: getattr(line, name) or UNSTATED for name in ("prior", "features", "semantics")},
        "method": line.plugin or line.method,
        "setting": _setting(line.oracle_prior, line.setting or UNSTATED),
        "source": "cited",
    }


def choices(
    rows: Sequence[Mapping[str, str]], datasets: Iterable[str], installed: Registry
) -> list[Choice]:
    """The fields in which there is something to choose. Values of cited rows alone come last."""
    measured = [row for row in rows if row["source"] != "cited"]
    found = []
    for field, label in LABELS.items():
        if field == "dataset":
            values = _in_order(datasets)
        else:
            values = _in_order(row[field] for row in measured)
            values += _in_order(row[field] for row in rows)
        is_plugin = field in ("method", "prior")
        meanings = {value: about(field, value, installed) if is_plugin else "" for value in values}
        if len(meanings) > 1:
            found.append(Choice(field, label, FIELD_TERMS.get(label, ""), meanings))
    return found


def _setting(oracle_prior: bool, setting: str) -> str:
    return "oracle prior" if oracle_prior else setting


def _in_order(values: Iterable[str]) -> list[str]:
    return sorted(set(values), key=lambda value: (natural(value.casefold()), value))
