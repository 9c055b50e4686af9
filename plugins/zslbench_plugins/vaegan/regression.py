"""A VAE-GAN with a regressor from visual rows back to class vectors."""

from __future__ import annotations

from zslbench import Losses
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.vaegan.vae import VaeGan, VaeGanSettings
from zslbench_plugins.vaegan.ver import VariationalEmbedding, VerSettings


class RegressionSettings(VerSettings, VaeGanSettings):
    pass


def cubic_loss(estimate: Tensor, target: Tensor) -> Tensor:
    """Σ|e|³ / ‖e‖, which the authors' code calls a weighted L1."""
    error = estimate - target
    squares = error.square()
    return ((squares * error.abs()).sum(-1) * (squares.sum(-1) + 1e-12).rsqrt()).mean()


class RegressionVaeGan(VaeGan):
    """R(x) and its hidden layer h(x) join x as the classifier's input. VER widens R's input."""

    def build(self) -> None:
        super().build()
        s = self.settings
        self.ver = VariationalEmbedding(self._width, self._attributes, s) if s.ver else None
        self.regressor = self.make_regressor(self.ver.width if self.ver else self._width)

    def make_regressor(self, inputs: int) -> engine.MLP:
        return engine.MLP(inputs, self.settings.hidden, self._attributes)

    def prepare(self) -> None:
        super().prepare()
        if self.ver:
            self.ver.fit([x for x in (self._x, self._pool) if x is not None], self._kit)

    def train_epoch(self, epoch: int, prior: Tensor | None) -> Losses:
        losses = super().train_epoch(epoch, prior)
        return {**losses, "ver_dimensions": self.ver.active_dimensions} if self.ver else losses

    def regressor_hidden(self, x: Tensor) -> Tensor:
        return self.regressor.hidden(self.ver(x) if self.ver else x)

    def read_attributes(self, hidden: Tensor) -> Tensor:
        return engine.unit(self.regressor.output(hidden).to(self.vectors.dtype))

    def regress(self, x: Tensor) -> Tensor:
        return self.read_attributes(self.regressor_hidden(x))

    def features(self, x: Tensor) -> Tensor:
        hidden = self.regressor_hidden(x)
        return torch.cat([x, self.read_attributes(hidden), hidden], -1)

    def estimate_attributes(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.regress(self.visual(x)), self.vectors
