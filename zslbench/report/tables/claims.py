"""Whether the claims that studies declare hold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from zslbench.api.study import Arm, Claim, Study
from zslbench.records import Record
from zslbench.report.compare.groups import boards, bucket, resolved_settings
from zslbench.report.compare.protocol import Protocol, dataset_name
from zslbench.report.compare.ties import paired_interval
from zslbench.report.tables.leaderboard import SELECTION
from zslbench.report.tables.study import DIGITS, heading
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


@dataclass(frozen=True)
class Verdict:
    """One claim on one data set."""

    paper: str
    claim: Claim
    runs: Sequence[Record]
    differences: Sequence[float]
    """One for each seed."""

    @property
    def dataset(self) -> str:
        return ", ".join([dataset_name(self.runs[0]), *Protocol.of(self.runs[0]).departures()])

    def row(self) -> dict[str, Any]:
        low, high = paired_interval(self.differences) or (None, None)
        verdict = "undecided"
        if low is not None and low > 0:
            verdict = "holds"
        elif high is not None and high < 0:
            verdict = "reversed"
        return {
            "paper": self.paper,
            "claim": self.claim.text,
            "published": self.claim.published,
            "dataset": self.dataset,
            "difference": _rounded(fmean(self.differences)),
            "low": _rounded(low),
            "high": _rounded(high),
            "seeds": len(self.differences),
            "verdict": verdict,
        }


def judge(
    studies: Iterable[type[Study]], datasets: Sequence[ArmRuns], select: str
) -> list[Verdict]:
    """Each claim on each data set where all its arms have a seed in common."""
    verdicts = []
    for study in studies:
        paper = study.citation.partition(",")[0] or study.name
        for claim in study.claims:
            for arm_runs in datasets:
                runs = [_runs_of(arm, arm_runs) for arm in claim.arms]
                differences = _differences(claim, runs, select)
                if differences:
                    every_run = [run for own in runs for run in own]
                    verdicts.append(Verdict(paper, claim, every_run, differences))
    return verdicts


def match_arms(arms: Sequence[Arm], records: Iterable[Record]) -> list[ArmRuns]:
    """Find the arms among stored runs. A run with any other changed setting is of no arm."""
    tasks = bucket(records, lambda run: (dataset_name(run), Protocol.of(run)))
    return [
        [(arm, [run for run in runs if _is_of(run, arm)]) for arm in arms]
        for runs in tasks.values()
    ]


def claim_tables(verdicts: Sequence[Verdict], select: str) -> list[Table]:
    """One for each paper."""
    tables = []
    for paper, own in bucket(verdicts, lambda verdict: verdict.paper).items():
        runs = {run.id: run for verdict in own for run in verdict.runs}.values()
        presets = ", ".join(sorted({run.preset for run in runs}))
        features = sorted({f"{dataset_name(run)} {run.data.features}" for run in runs})
        warnings = dict.fromkeys(text for board in boards(runs) for text in board.warnings())
        published = {f"{v.claim.text}: {v.claim.published}." for v in own if v.claim.published}
        tables.append(
            Table(
                title=paper,
                labels=["Data set", "Verdict"],
                columns=[Column("Difference"), Column("95% interval"), Column("Seeds")],
                rows=[_table_row(verdict) for verdict in own],
                caption=f"Preset {presets}; features {', '.join(features)}. {SELECTION[select]}",
                notes=[*NOTES, *warnings, *(f"Published. {text}" for text in sorted(published))],
            )
        )
    return tables


def _table_row(verdict: Verdict) -> Row:
    row, metric = verdict.row(), verdict.claim.metric
    signed = f"{{:+.{DIGITS.get(metric, 1)}f}}".format
    interval = Cell()
    if row["low"] is not None:
        interval = Cell(f"{signed(row['low'])} to {signed(row['high'])}")
    cells = [Cell(signed(row["difference"]), row["difference"]), interval, Cell(str(row["seeds"]))]
    return Row([row["dataset"], row["verdict"]], cells, f"{row['claim']} ({heading(metric)})")


def _runs_of(arm: Arm, arm_runs: ArmRuns) -> Sequence[Record]:
    return next((runs for other, runs in arm_runs if other == arm), [])


def _is_of(run: Record, arm: Arm) -> bool:
    return (
        run.method == arm.method
        and arm.prior in (None, run.prior)
        and arm.settings.items() <= resolved_settings(run).items()
        and run.overrides.keys() <= arm.settings.keys()
    )


def _differences(claim: Claim, runs: Sequence[Sequence[Record]], select: str) -> list[float]:
    """`runs` are those of each of the claim's arms."""
    by_seed = [{run.seed: _figure(run, claim.metric, select) for run in own} for own in runs]
    differences = []
    for seed in sorted(by_seed[0]):
        figures: list[Any] = [own.get(seed) for own in by_seed]
        if None not in figures:
            difference = figures[0] - figures[1]
            if claim.by_more_than:
                difference -= figures[2] - figures[3]
            differences.append(difference)
    return differences


def _figure(run: Record, metric: str, select: str) -> float | None:
    if metric == "attribute_error":
        return run.history[-1].attribute_error
    figure: float | None = getattr(getattr(run, select), metric)
    return figure


def _rounded(value: float | None) -> float | None:
    """So that the files do not depend on the last digits of a library's arithmetic."""
    return None if value is None else round(value, 5)
