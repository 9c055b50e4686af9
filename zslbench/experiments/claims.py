"""The runs that test every study's claims, and the files that give their verdicts."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from zslbench.api.study import Arm, Claim, Study
from zslbench.errors import InputError
from zslbench.experiments.study import PlannedArm, plan_study
from zslbench.records import Part, Scores, read_sealed, sealed
from zslbench.registry import Registry
from zslbench.report.formats.markdown import to_markdown
from zslbench.report.formats.output import to_csv
from zslbench.report.tables.claims import Verdict, claim_tables
from zslbench.runner.planning.grid import Grid
from zslbench.runner.planning.planner import Planner
from zslbench.support.files import locked, write_text

log = logging.getLogger("zslbench")

CLAIMS = "claims"
DEFAULT_SEEDS = "0-4"
UNEVEN_RATIO = 2
"""A pool is uneven if its largest class has more than this many times the rows of its smallest."""
HEADING = (
    "# The papers' claims\n\n"
    "zslbench writes this page and `claims.csv` from the records of `zslbench study claims`.\n\n"
)


class Verdicts(Part):
    """`claims.json`: all that has been judged in a results folder."""

    format: Literal[1] = 1
    verdicts: list[Verdict]


def claimed_arms(studies: Iterable[type[Study]]) -> list[Arm]:
    """The distinct arms of the studies' claims."""
    arms = [arm for study in studies for claim in study.claims for arm in claim.arms]
    return [arm for at, arm in enumerate(arms) if arm not in arms[:at]]


def plan_claims(
    flags: Mapping[str, Any], registry: Registry, planner: Planner
) -> list[list[PlannedArm]]:
    """For each data set and skew, the arms of the claims that apply there, and their runs."""
    studies = registry.studies.values()
    arms = claimed_arms(studies)
    claims = [claim for each in studies for claim in each.claims]
    metrics = [metric for metric in Scores.model_fields if any(c.metric == metric for c in claims)]
    study: Any = type("Claims", (Study,), {"name": CLAIMS, "metrics": metrics or ["t1"]})
    study.arms = arms  # unchecked, since two studies' arms may share a label
    plans = []
    for skew in Grid(**{"method": arms[0].method, **flags}).skew:
        given = {"seeds": DEFAULT_SEEDS, **flags, "skew": skew}
        plans += [needed_arms(plan, claims) for plan in plan_study(study, given, registry, planner)]
    if not any(plans):
        raise InputError("No claim can be tested with these methods and priors on these pools.")
    return plans


def claim_files(verdicts: Sequence[Verdict]) -> dict[str, str]:
    """Each file's text, by its name."""
    return {
        "claims.md": HEADING + to_markdown(claim_tables(verdicts)),
        "claims.csv": to_csv([verdict.row() for verdict in verdicts]),
    }


def store_verdicts(verdicts: Sequence[Verdict], out: Path) -> list[Path]:
    """Add them to those that the folder holds, in place of any on the same claim and data."""
    store = out / "claims.json"
    with locked(store):
        earlier = read_sealed(store, Verdicts).verdicts if store.exists() else []
        kept = {(v.paper, v.claim, v.dataset, v.features): v for v in [*earlier, *verdicts]}
        claims = [verdict.claim for verdict in kept.values()]
        every = sorted(kept.values(), key=lambda verdict: claims.index(verdict.claim))
        write_text(store, sealed(Verdicts(verdicts=every)).decode())
        files = {out / name: text for name, text in claim_files(every).items()}
        for path, text in files.items():
            write_text(path, text)
    return list(files)


def needed_arms(plan: list[PlannedArm], claims: list[Claim]) -> list[PlannedArm]:
    planned = [arm for arm, _ in plan]
    claims = [claim for claim in claims if all(arm in planned for arm in claim.arms)]
    run = plan[0].runs[0]
    counts = run.split.pool_counts
    is_even = counts is not None and counts.max() <= UNEVEN_RATIO * counts.min()
    if is_even and any(claim.needs_uneven_pool for claim in claims):
        name = run.data.origin.name
        log.info("Left out: the claims about priors, since %s is even. Try --skew 10.", name)
        claims = [claim for claim in claims if not claim.needs_uneven_pool]
    return [each for each in plan if any(each.arm in claim.arms for claim in claims)]
