"""The task that a run was set: only runs with one protocol are ranked together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from zslbench.records import Record


PAPER_FEATURES, PAPER_DIMENSIONS = "res101", 2048
CITED_FILTERS = ("prior", "dataset", "features", "semantics")
POOL_FILTERS = ("pool", "skew", "present", "pool_rows", "draws", "shots")
FILTERS = ("method", *CITED_FILTERS, "preset", "split", *POOL_FILTERS, "calibrated", "seeds")


class Protocol(NamedTuple):
    """The fields are in the order that tables appear, and the defaults are the papers'."""

    synthetic: bool = False
    names_only: bool = False
    split: str = "test"
    features: str = PAPER_FEATURES
    semantics: str = "att"
    mixed_pool: bool = False
    skew: float = 1
    present: tuple[int, ...] = ()
    pool_rows: int = 0
    draws: int = 1
    calibrated: bool = False
    shots: int = 0

    @classmethod
    def of(cls, run: Record) -> Protocol:
        return cls(
            synthetic=run.data.synthetic,
            names_only=run.data.names_only,
            split=run.split,
            features=_features(run),
            semantics=run.data.semantics,
            mixed_pool=run.pool != "unseen",
            skew=run.skew,
            present=run.present or (),
            pool_rows=run.pool_rows or 0,
            draws=run.draws,
            calibrated=run.offset is not None,
            shots=run.shots,
        )

    @property
    def shows_acc(self) -> bool:
        """Work on such tasks reports accuracy over rows."""
        return self.names_only or bool(self.present or self.pool_rows)

    def metrics(self, usual: Sequence[str]) -> list[str]:
        """The usual ones, with those that the task adds and without those that it lacks."""
        metrics = []
        for metric in usual:
            metrics.append(metric)
            if metric == "t1" and self.shows_acc:
                metrics.append("acc")
            if metric == "h" and self.calibrated:
                metrics.append("ausuc")
        if self.names_only:
            metrics = [metric for metric in metrics if metric in ("t1", "acc", "pb")]
        return list(dict.fromkeys(metrics))

    def title(self, datasets: str) -> str:
        source = "synthetic" if self.synthetic else f"{self.features}, {self.semantics}"
        return ", ".join([f"{datasets} ({source})", *self.departures()])

    def departures(self) -> list[str]:
        """How the task differs from the standard one."""
        parts = {
            "names only": self.names_only,
            "validation classes": self.split == "val",
            "mixed pool": self.mixed_pool,
            f"skew {self.skew:g}": self.skew != 1,
            f"{span(self.present)} classes present": self.present,
            f"at most {self.pool_rows} unseen rows": self.pool_rows,
            f"{self.draws} draws": self.draws > 1,
            "calibrated": self.calibrated,
            shots_text(self.shots): self.shots,
        }
        return [part for part, applies in parts.items() if applies]

    def warnings(self) -> list[str]:
        """About the data, and so about every row."""
        if self.synthetic:
            return ["The data is synthetic: these figures say nothing about real data."]
        if self.names_only:
            return [
                "A vision-language model has probably met these classes in training, "
                "so the figures cannot be compared with those from attributes."
            ]
        if self.features != PAPER_FEATURES:
            return [
                f"These features are not the papers' ResNet-101 ({PAPER_FEATURES}), "
                "so the figures cannot be compared with published ones."
            ]
        return []


def shots_text(shots: int) -> str:
    return "1 shot" if shots == 1 else f"{shots} shots"


def dataset_name(run: Record) -> str:
    return run.data.standard or run.data.name


def seed_picks_rows(run: Record) -> bool:
    return bool(run.skew != 1 or run.present or run.pool_rows or run.shots)


def run_flags(run: Record) -> dict[str, Any]:
    """What the run was asked for, as the flags of these names take it."""
    return {
        "dataset": dataset_name(run),
        **{name: getattr(run, name) for name in ("method", "prior", "preset", "split", "pool")},
        "features": run.data.features,
        "semantics": run.data.semantics,
        "present": span(run.present) if run.present else None,
        **{name: getattr(run, name) for name in ("skew", "pool_rows", "draws", "shots", "refine")},
        "calibrate": run.offset is not None,
        "seeds": run.seed,
    }


def _features(run: Record) -> str:
    """A file with the papers' name holds other features if it has another shape."""
    name, dimensions = run.data.features, run.data.dimensions
    is_other = name == PAPER_FEATURES and dimensions not in (None, PAPER_DIMENSIONS)
    return f"{name} with {dimensions} columns" if is_other else name


def span(ends: tuple[int, ...]) -> str:
    return "-".join(map(str, dict.fromkeys(ends)))
