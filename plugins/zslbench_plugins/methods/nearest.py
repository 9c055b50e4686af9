"""The zero-shot answer of a vision-language model, which the other methods try to improve."""

from zslbench.api.lazy import Tensor
from zslbench_plugins.names.base import NamesMethod


class Nearest(NamesMethod):
    """Each row takes the class whose name lies nearest. It needs names-only data."""

    name = "nearest"
    citation = (
        "Radford et al., Learning Transferable Visual Models From Natural Language Supervision, "
        "ICML 2021"
    )

    def train_epoch(self, epoch: int, prior: Tensor | None) -> None:
        """There is nothing to learn."""

    def score(self, x: Tensor, classes: Tensor) -> Tensor:
        return self.log_zero_shot(x)[:, classes]
