"""What the page's words mean, for a reader who has no manual at hand."""

from zslbench.records import NO_PRIOR
from zslbench.registry import Registry, summary
from zslbench.report.compare.protocol import Protocol

TERMS = {
    "Zero-shot learning": "A method learns from labelled rows (such as images) of the seen "
    "classes, and must recognise the unseen classes, of which it has only a description.",
    "TZSL and TGZSL": "Transductive zero-shot learning chooses among the unseen classes. Its "
    "generalised form chooses among all classes, and is tested on rows of both kinds.",
    "Features": "The numbers that stand for a row, named after the network that made them.",
    "Class vectors": "The description of each class, such as its attributes (att).",
    "Pool": "The unlabelled test rows that a method may study. The unseen pool has rows of the "
    "unseen classes only, and the mixed pool has those of the seen classes too.",
    "Setting": "An inductive method never sees the pool, and a transductive one does. An oracle "
    "prior (†) comes from test labels, so its rows show a limit and are not ranked.",
    "Prior": "The share of the pool that a method takes each class to have. It is assumed, "
    "estimated or known. PB, the prior bias, is its mean distance from the true shares.",
    "Skew": "Skew R thins the unseen classes unevenly, the rarest to 1/R of its rows. "
    "Skew 1 is the data as it stands.",
    "Split": "Which classes are scored: the unseen test classes, or the validation classes "
    "(val), which are seen classes held out for tuning.",
    "Preset": "The settings to start from: those of the method's paper, or fast ones for a CPU.",
    "Seed": "Fixes a run's random choices. A row of a table is the mean over its n seeds.",
}
FIELD_TERMS = {
    **TERMS,
    "Classes present": "How many of the unseen classes a drawn pool keeps. The method still "
    "chooses among all of them.",
    "Pool rows": "How many rows a drawn pool keeps at most. Only these are scored.",
    "Draws": "How many pools were drawn. Each figure is the mean over them.",
    "Shots": "How many rows of each unseen class were given their labels. They leave the pool, and "
    "are not scored.",
    "Calibrated": "One offset, chosen on validation classes, is taken from the seen classes' "
    "scores, which most methods favour.",
    "Refined": "The method's answer is finished by k-means on the pool.",
    "Source": "Measured rows were trained by zslbench. External rows are other code's "
    "predictions, scored by zslbench. Cited rows are copied from papers.",
}
TASK_TERMS = {
    **FIELD_TERMS,
    "Names only": "There is no seen class: a vision-language model turns each name into a vector.",
    "Validation classes": "Seen classes stand in for the unseen ones, so that tuning touches no "
    "test row.",
    "Mixed pool": "The unlabelled rows that a method may study are of seen and unseen classes "
    "alike, so being among them does not give away that a row is unseen.",
    "Skew {skew:g}": "The unseen classes are thinned unevenly, the rarest to 1/{skew:g} of its "
    "rows, so it is wrong to assume equal shares.",
}


def task_terms(protocol: Protocol) -> dict[str, str]:
    """The ways in which this task differs from the standard one."""
    applies = {
        "Names only": protocol.names_only,
        "Validation classes": protocol.split == "val",
        "Mixed pool": protocol.mixed_pool,
        "Skew {skew:g}": protocol.skew != 1,
        "Classes present": protocol.present,
        "Pool rows": protocol.pool_rows,
        "Draws": protocol.draws > 1,
        "Shots": protocol.shots,
        "Calibrated": protocol.calibrated,
    }
    return {
        term.format(skew=protocol.skew): TASK_TERMS[term].format(skew=protocol.skew)
        for term in applies
        if applies[term]
    }


def about(kind: str, name: str, installed: Registry) -> str:
    """A method or prior in its own words, if it is installed."""
    if (kind, name) == ("prior", NO_PRIOR):
        return "The method is given no class shares."
    plugin = installed.of_kind(kind).get(name)
    return summary(plugin) if plugin else ""
