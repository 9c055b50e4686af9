"""The papers' figures, and which measured runs may be compared with them."""

import csv
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from zslbench.data.standard import FINGERPRINTS
from zslbench.records import Part, Record, Scores
from zslbench.report.compare.groups import Entry, as_text
from zslbench.report.compare.protocol import PAPER_FEATURES, Protocol, dataset_name


class Cited(Part):
    """One line of published.csv. Text is empty where the paper does not say."""

    source: str
    table: str
    method: str
    variant: str
    """Empty but for an ablation."""
    plugin: str
    overrides: str
    """The settings that make the plugin run this ablation."""
    setting: str
    prior: str
    features: str
    semantics: str
    dataset: str
    doubtful: str
    """The metrics whose printed figures look wrong, as the note explains."""
    note: str
    oracle_prior: bool
    scores: Scores

    @property
    def inputs(self) -> str:
        features, semantics = self.features or "unstated", self.semantics or "unstated"
        return f"features {features}, class vectors {semantics}"

    @property
    def entry(self) -> Entry:
        """Its row, labelled with any unusual features and class vectors."""
        inputs = self.features, self.semantics
        variant = ", ".join(part for part in inputs if part not in ("", PAPER_FEATURES, "att"))
        is_transductive = self.setting == "transductive"
        return Entry(self.oracle_prior, is_transductive, self.method, self.prior, variant)

    @property
    def experiment(self) -> tuple[object, ...]:
        """The lines that agree in this make one row."""
        return self.source, self.oracle_prior, self.setting, self.entry

    def value(self, metric: str) -> float | None:
        return getattr(self.scores, metric)

    def is_doubtful(self, metric: str) -> bool:
        return metric in self.doubtful.split()


@cache
def cited_figures() -> Sequence[Cited]:
    text = files(__package__).joinpath("published.csv").read_text(encoding="utf-8")
    lines = []
    for line in csv.DictReader(text.splitlines()):
        scores = Scores.model_validate(
            {key: line.pop(key, None) or None for key in Scores.model_fields}
        )
        oracle_prior = bool(line.pop("oracle"))
        lines.append(Cited(**line, oracle_prior=oracle_prior, scores=scores))
    return lines


def counterpart(run: Record, metric: str) -> Cited | None:
    """The published line with a sound figure for the same experiment as `run`, if there is one."""
    dataset = dataset_name(run)
    # The attributes are the only published class vectors that anyone else can get.
    is_standard = Protocol.of(run) == Protocol() and not (run.refine or run.external)
    if not is_standard or run.data.fingerprint != FINGERPRINTS.get(dataset):
        return None
    lines = cited_figures()
    switches = {pair.partition("=")[0] for line in lines for pair in line.overrides.split()}
    changed = {f"{key}={as_text(run.overrides[key])}" for key in switches & run.overrides.keys()}
    setting = "transductive" if run.transductive else "inductive"
    wanted = (run.data.features, run.data.semantics, dataset, setting, run.prior)
    for line in lines:
        if (
            line.plugin == run.method
            and (line.features, line.semantics, line.dataset, line.setting, line.prior) == wanted
            and set(line.overrides.split()) == changed
            and bool(line.variant) == bool(changed)
            and line.value(metric) is not None
            and not line.is_doubtful(metric)
        ):
            return line
    return None
