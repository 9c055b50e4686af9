"""The fields that a reader can choose rows by, explained for one who has no manual at hand."""

from collections.abc import Iterable, Mapping, Sequence

from zslbench.report.compare.filters import filtered_by
from zslbench.report.compare.groups import Group, distinct, natural
from zslbench.report.compare.published import Cited
from zslbench.report.tables.notes import section

# By its name in the address, each field's label and, after a colon, its meaning.
FIELDS = {
    "dataset": "Data set: The rows, and their division into seen and unseen classes.",
    "kind": "Kind of task: A method learns from seen classes, or has the classes' names only.",
    "method": "Method: What learns to recognise the unseen classes.",
    "prior": "Prior: The share of the pool that a method takes each class to have. It is assumed, "
    "estimated or known. PB, the prior bias, is its mean distance from the true shares.",
    "setting": "Setting: An inductive method never sees the pool, and a transductive one does. The "
    "true prior (†) comes from test labels, so its rows show a limit and are not ranked.",
    "features": "Features: The numbers that stand for a row, named after their network.",
    "semantics": "Class vectors: The description of each class, such as its attributes (att).",
    "split": "Split: Which classes are scored: the unseen test classes, or the validation classes "
    "(val), which are seen classes held out for tuning.",
    "pool": "Pool: The unlabelled test rows that a method may study. The unseen pool has rows of "
    "the unseen classes only, and the mixed pool has those of the seen classes too.",
    "skew": "Skew: Skew R thins the unseen classes unevenly, the rarest to 1/R of its rows.",
    "present": "Classes present: How many of the unseen classes a drawn pool keeps. The method "
    "still chooses among all of them.",
    "pool_rows": "Pool rows: How many rows a drawn pool keeps at most. Only these are scored.",
    "draws": "Draws: How many pools were drawn. Each figure is the mean over them.",
    "shots": "Shots: How many rows of each unseen class had their labels, and are not scored.",
    "calibrated": "Calibrated: One offset, chosen on validation classes, is taken from the seen "
    "classes' scores, which most methods favour.",
    "refine": "Refined: The method's answer is finished by k-means on the pool.",
    "preset": "Preset: The settings to start from: the method's paper's, or fast ones for a CPU.",
    "source": "Source: Measured rows were trained by zslbench. External rows are other code's "
    "predictions, scored by zslbench. Cited rows are copied from papers.",
}
TERMS = {field: text.split(": ", 1) for field, text in FIELDS.items()}
ROW_FIELDS = list(FIELDS)[1:]
"""The data set chooses columns instead."""
PAPERS_TASK = {"kind": "seen classes", "split": "test", "pool": "unseen", "skew": "1", "shots": "0"}
PAPERS_TASK |= {"present": "all", "pool_rows": "all", "draws": "1", "calibrated": "no"}


def measured_fields(group: Group) -> dict[str, str]:
    """An empty value is not on offer."""
    run = group.runs[0]
    read = {name: str(value) for name, value in filtered_by(run).items() if name in ROW_FIELDS}
    if run.data.names_only:  # each such data set has its own, named only after their files
        read |= {"features": "", "semantics": ""}
    return read | {
        "kind": "names only" if run.data.names_only else "seen classes",
        "skew": f"{run.skew:g}",
        "setting": section(run.oracle_prior, run.transductive).lower(),
        "calibrated": "yes" if group.protocol.calibrated else "no",
        "refine": "yes" if run.refine else "no",
        "source": "external" if run.external else "measured",
    }


def cited_fields(line: Cited) -> dict[str, str]:
    """A cited row answers to its plugin's name, so it stays beside the measured one."""
    return PAPERS_TASK | {
        **{name: getattr(line, name) or "unstated" for name in ("prior", "features", "semantics")},
        "method": line.plugin or line.method,
        "setting": "true prior" if line.oracle_prior else line.setting or "unstated",
        "refine": "no",
        "preset": "paper",
        "source": "cited",
    }


def choices(rows: Sequence[Mapping[str, str]], datasets: Iterable[str]) -> dict[str, list[str]]:
    """The values of each field in which there is a choice. Those of cited rows alone come last."""
    found = {"dataset": sorted(set(datasets), key=natural)}
    for field in ROW_FIELDS:
        in_order = sorted(rows, key=lambda row: (row["source"] == "cited", natural(row[field])))
        found[field] = distinct(row[field] for row in in_order if row[field])
    return {field: values for field, values in found.items() if len(values) > 1}
