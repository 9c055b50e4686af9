"""Tip-Adapter without training: scale · x·t + α exp(β (x Sᵀ − 1)) Y.

S holds the known rows, and Y their classes, one-hot. The paper searches α and β on further labelled
rows. A user has none to spare, so here they stay at the values that its search starts from.
"""

from zslbench import setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.names.base import NamesMethod, NamesSettings
from zslbench_plugins.names.known import add_evidence


class TipSettings(NamesSettings):
    alpha: float = setting(
        1.0, "The weight of a known row's vote", "paper", ge=0, le=1e3, search=(0.1, 30)
    )
    beta: float = setting(
        5.5, "How fast a vote fades with distance", "paper", ge=0, le=1e3, search=(1, 20)
    )


class Tip(NamesMethod):
    """The nearest name, with a vote from each known row that resembles the row."""

    name = "tip"
    citation = (
        "Zhang et al., Tip-Adapter: Training-free Adaption of CLIP for Few-shot Classification, "
        "ECCV 2022"
    )
    revision = 2
    uses_shots = True
    needs_rows = True
    Settings = TipSettings

    def build(self) -> None:
        self.has_shots = torch.ones(len(self.task.classes), dtype=torch.bool)

    def train_epoch(self, epoch: int, prior: Tensor | None) -> None:
        self.shots, self.labels = self.embed(self.task.known_x), self.task.known_y.clone()
        if len(self.labels):
            self.has_shots = torch.isin(self.task.classes, self.labels)

    def score(self, x: Tensor, classes: Tensor) -> Tensor:
        s = self.settings
        labels = torch.nn.functional.one_hot(self.labels, len(self.task.classes)).float()
        # The paper's classes have equally many shots. Here more of them must not win more rows.
        counts = labels.sum(0)
        labels *= counts.sum() / counts.count_nonzero() / counts.clamp(min=1)
        votes = engine.in_chunks(lambda x: (s.beta * (x @ self.shots.T - 1)).exp() @ labels, x)
        return add_evidence(self.log_zero_shot(x), s.alpha * votes, self.has_shots)[:, classes]
