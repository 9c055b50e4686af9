"""Whether the claims that studies declare hold."""

from collections.abc import Iterable, Sequence
from typing import Any

from zslbench.api.study import Arm, Claim, Study
from zslbench.records import Part, Record
from zslbench.report.compare.groups import bucket, figure_of, known, resolved_settings
from zslbench.report.compare.protocol import Protocol, dataset_name
from zslbench.report.compare.ties import paired
from zslbench.report.tables.build import digits, heading
from zslbench.report.tables.notes import SELECTION
from zslbench.report.tables.table import Cell, Column, Row, Table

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
    return Verdict(
        paper=study.citation.partition(",")[0] or study.name,
        claim=claim.text,
        published=claim.published,
        dataset=", ".join([dataset_name(run), *Protocol.of(run).departures()]),
        differences=differences,
        metric=claim.metric,
        select=select,
        preset=run.preset,
        features=f"{dataset_name(run)} {run.data.features}",
        warnings=Protocol.of(run).warnings(),
    )
