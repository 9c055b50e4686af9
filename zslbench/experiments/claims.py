"""Whether the claims that studies declare hold: the runs that test them, and the verdicts."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from zslbench.api.study import Arm, Claim, Study
from zslbench.errors import InputError
from zslbench.experiments.study import PlannedArm, plan_study
from zslbench.records import Part, Record, read_sealed, sealed
from zslbench.registry import Registry
from zslbench.report.compare.groups import bucket, figure_of, known, resolved_settings
from zslbench.report.compare.protocol import Protocol, dataset_name
from zslbench.report.compare.ties import paired
from zslbench.report.formats.markdown import to_markdown
from zslbench.report.formats.output import to_csv
from zslbench.report.tables.build import digits, heading
from zslbench.report.tables.notes import SELECTION
from zslbench.report.tables.table import Cell, Column, Row, Table
from zslbench.runner.planning.grid import Grid
from zslbench.runner.planning.planner import Planner
from zslbench.support.files import locked, write_text

ArmRuns = Sequence[tuple[Arm, Sequence[Record]]]
"""Each arm's finished runs on one data set."""

NOTES = [
    "A difference is signed so that a positive one supports the claim. Its arms share their seeds, "
    "pools and all other settings.",
    "The interval is Student's, over the differences seed by seed. It allows for luck in training, "
    "but not in which classes are unseen, so compare the data sets.",
    "A claim holds if the interval lies above 0, and is reversed if it lies below. About one in "
    "twenty differences that are really 0 gets one of those verdicts by chance.",
]
log = logging.getLogger("zslbench")

CLAIMS = "claims"
DEFAULT_SEEDS = "0-4"
UNEVEN_RATIO = 2
"""A pool is uneven if its largest class has more than this many times the rows of its smallest."""
HEADING = (
    "# The papers' claims\n\n"
    "zslbench writes this page and `claims.csv` from the records of `zslbench study claims`.\n\n"
)


class Verdict(Part):
    """One claim on one data set."""

    paper: str
    claim: str
    published: str
    dataset: str
    differences: list[float]
    """One for each seed."""
    metric: str
    select: str
    preset: str
    features: str
    warnings: list[str]

    def row(self) -> dict[str, Any]:
        difference, low, high, *_ = paired(self.differences)
        verdict = "holds" if (low or 0) > 0 else "reversed" if (high or 0) < 0 else "undecided"
        row = self.model_dump(include={"paper", "claim", "published", "dataset"})
        row |= {"difference": difference, "low": low, "high": high}
        row |= {"seeds": len(self.differences), "verdict": verdict}
        # Rounded, so that the files do not depend on the last digits of a library's arithmetic.
        return {key: round(v, 5) if isinstance(v, float) else v for key, v in row.items()}


def judge(
    studies: Iterable[type[Study]], datasets: Sequence[ArmRuns], select: str
) -> list[Verdict]:
    """Each claim on each data set where all its arms have a seed in common."""
    verdicts = [
        _verdict(study, claim, arm_runs, select)
        for study in studies
        for claim in study.claims
        for arm_runs in datasets
    ]
    return list(filter(None, verdicts))


def match_arms(arms: Sequence[Arm], records: Iterable[Record]) -> list[ArmRuns]:
    """Find the arms among stored runs. A run with any other changed setting is of no arm."""
    tasks = bucket(records, lambda run: (dataset_name(run), Protocol.of(run)))
    return [
        [(arm, [run for run in runs if _is_of(run, arm)]) for arm in arms]
        for runs in tasks.values()
    ]


def claim_tables(verdicts: Sequence[Verdict]) -> list[Table]:
    """One for each paper."""
    tables = []
    for (paper, select), own in bucket(verdicts, lambda v: (v.paper, v.select)).items():
        presets = ", ".join(sorted({verdict.preset for verdict in own}))
        features = ", ".join(sorted({verdict.features for verdict in own}))
        warnings = dict.fromkeys(text for verdict in own for text in verdict.warnings)
        published = {f"Published. {v.claim}: {v.published}." for v in own if v.published}
        tables.append(
            Table(
                title=paper,
                labels=["Data set", "Verdict"],
                columns=[Column("Difference"), Column("95% interval"), Column("Seeds")],
                rows=[_table_row(verdict) for verdict in own],
                caption=f"Preset {presets}; features {features}. {SELECTION[select]}",
                notes=[*NOTES, *warnings, *sorted(published)],
            )
        )
    return tables


def _table_row(verdict: Verdict) -> Row:
    row, metric = verdict.row(), verdict.metric
    signed = f"{{:+.{digits(metric)}f}}".format
    interval = Cell()
    if row["low"] is not None:
        interval = Cell(f"{signed(row['low'])} to {signed(row['high'])}")
    cells = [Cell(signed(row["difference"]), row["difference"]), interval, Cell(str(row["seeds"]))]
    return Row([row["dataset"], row["verdict"]], cells, f"{row['claim']} ({heading(metric)})")


def _is_of(run: Record, arm: Arm) -> bool:
    return (
        run.method == arm.method
        and arm.prior in (None, run.prior)
        and arm.settings.items() <= resolved_settings(run).items()
        and run.overrides.keys() <= arm.settings.keys()
    )


def _verdict(study: type[Study], claim: Claim, arm_runs: ArmRuns, select: str) -> Verdict | None:
    runs = [next((own for other, own in arm_runs if other == arm), []) for arm in claim.arms]
    has_failed = any(run.failure for own in runs for run in own)
    runs = [[run for run in own if not run.failure] for own in runs]
    by_seed = [{run.seed: figure_of(run, claim.metric, select) for run in own} for own in runs]
    signs = (1, -1, -1, 1)[: len(runs)]  # a second pair's difference is taken from the first's
    differences = []
    for seed in sorted(by_seed[0]):
        figures = known(own.get(seed) for own in by_seed)
        if len(figures) == len(signs):
            differences.append(sum(s * figure for s, figure in zip(signs, figures, strict=True)))
    if not differences:
        return None
    run = runs[0][0]
    warnings = Protocol.of(run).warnings()
    if has_failed:
        warnings.append(f"{claim.text}: seeds that failed on {dataset_name(run)} are left out.")
    return Verdict(
        paper=study.citation.partition(",")[0] or study.name,
        claim=claim.text,
        published=claim.published,
        dataset=", ".join([dataset_name(run), *Protocol.of(run).departures()]),
        differences=differences,
        metric=claim.metric,
        select=select,
        preset=run.preset,
        features=f"{dataset_name(run)} ({run.data.features}, {run.data.semantics})",
        warnings=warnings,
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
    study: Any = type("Claims", (Study,), {"name": CLAIMS, "metrics": ["t1"], "claims": claims})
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
