"""The runs that test every study's claims, and the files that give their verdicts."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

from zslbench.api.study import Arm, Claim, Metric, Study
from zslbench.errors import InputError, unknown
from zslbench.experiments.study import PlannedArm, plan_study
from zslbench.registry import Registry
from zslbench.report.formats.markdown import to_markdown
from zslbench.report.formats.output import to_csv
from zslbench.report.tables.claims import Verdict, claim_tables
from zslbench.runner.planning.grid import Grid
from zslbench.runner.planning.planner import Planner

log = logging.getLogger("zslbench")

CLAIMS = "claims"
DEFAULT_SEEDS = "0-4"
UNEVEN_RATIO = 2
"""A pool is uneven if its largest class has more than this many times the rows of its smallest."""
HEADING = (
    "# The papers' claims\n\n"
    "zslbench writes this page and `claims.csv` from the records of `zslbench study claims`.\n\n"
)


def claimed_arms(studies: Iterable[type[Study]]) -> list[Arm]:
    """The distinct arms of the studies' claims."""
    arms: list[Arm] = []
    for study in studies:
        _check_claims(study)
        for claim in study.claims:
            arms += [arm for arm in claim.arms if arm not in arms]
    return arms


def plan_claims(
    flags: Mapping[str, Any], registry: Registry, planner: Planner
) -> list[list[PlannedArm]]:
    """For each data set and skew, the arms of the claims that apply there, and their runs."""
    studies = registry.studies.values()
    arms = claimed_arms(studies)
    study = type("Claims", (Study,), {"name": CLAIMS, "arms": arms})
    claims = [claim for each in studies for claim in each.claims]
    plans = []
    for skew in Grid(**{"method": arms[0].method, **flags}).skew:
        given = {"seeds": DEFAULT_SEEDS, **flags, "skew": skew}
        plans += [_needed(plan, claims) for plan in plan_study(study, given, registry, planner)]
    if not any(plans):
        raise InputError("No claim can be tested with these methods and priors on these pools.")
    return plans


def claim_files(verdicts: Sequence[Verdict]) -> dict[str, str]:
    """Each file's text, by its name."""
    return {
        "claims.md": HEADING + to_markdown(claim_tables(verdicts)),
        "claims.csv": to_csv([verdict.row() for verdict in verdicts]),
    }


def _needed(plan: list[PlannedArm], claims: list[Claim]) -> list[PlannedArm]:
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


def _check_claims(study: type[Study]) -> None:
    claims, metrics = study.claims, [*get_args(Metric), "attribute_error"]
    if not isinstance(claims, list | tuple) or not all(isinstance(c, Claim) for c in claims):
        raise InputError(f"{study.name}: `claims` must be a list of Claim.")
    for claim in claims:
        if len(claim.arms) not in (2, 4) or not all(isinstance(arm, Arm) for arm in claim.arms):
            raise InputError(f"{study.name}: the claim {claim.text!r} must compare pairs of Arm.")
        if claim.metric not in metrics:
            raise InputError(f"{study.name}: {unknown('metric', str(claim.metric), metrics)}")
