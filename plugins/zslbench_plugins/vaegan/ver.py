"""Variational embedding regression (VER), from I-VAEGAN."""

from __future__ import annotations

import logging
from math import ceil
from typing import Any

from zslbench import Stateful
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.vaegan.terms import draw_latent, kl_divergence

ACTIVE_VARIANCE = 0.01


class VariationalEmbedding(Stateful):
    """v(x) = [x, ‖x‖·unit(μ), ‖x‖·unit(log σ²)], from a VAE that is trained first and then frozen.

    The blocks are rescaled because at their own lengths they would swamp x.
    """

    def __init__(self, width: int, attributes: int, settings: Any) -> None:
        self._settings, self._width = settings, width
        self._latent = settings.ver_latent or attributes
        self.encoder = engine.MLP(width, settings.hidden, 2 * self._latent).requires_grad_(False)

    @property
    def width(self) -> int:
        return self._width + 2 * self._latent

    def __call__(self, x: Tensor) -> Tensor:
        length = x.norm(dim=-1, keepdim=True).clamp(min=1e-12)
        blocks = engine.unit(self.encoder(x / length).unflatten(-1, (2, -1)))
        return torch.cat([x, length * blocks.flatten(-2)], -1)

    def fit(self, x: Tensor, kit: engine.Kit) -> None:
        """Stage 1 of I-VAEGAN, its Eq. 24. F_pre is dropped afterwards."""
        s = self._settings
        decoder = engine.MLP(self._latent, s.hidden, self._width).to(x)
        optimiser = kit.adam(self.encoder.requires_grad_(), decoder, lr=s.ver_lr, weight_decay=0.01)
        # The paper's weight of 1 collapses the posterior: no direction of unit-length features has
        # the variance, 1 / (2 · weight), that is worth its KL cost.
        weight = s.ver_weight or self._width
        rows = engine.Rows(len(x), s.batch_size, x.device)
        for _ in engine.steps(s.ver_epochs):
            rows.shuffle()
            batches = rows.draw(s.iterations or ceil(len(x) / s.batch_size))
            for step in engine.steps(len(batches)):
                target = engine.unit(engine.take_rows(x, batches[step]))
                posterior = self.encoder(target).to(x.dtype).chunk(2, -1)
                error = engine.unit(decoder(draw_latent(*posterior)).to(x.dtype)) - target
                loss = kl_divergence(*posterior) + weight * error.square().sum(1).mean()
                optimiser.minimise(loss)
        self.encoder.requires_grad_(False)
        self.report_activity(x)

    def report_activity(self, x: Tensor) -> None:
        means = engine.in_chunks(lambda rows: self.encoder(engine.unit(rows)).chunk(2, -1)[0], x)
        self.active_dimensions = int((means.var(0) > ACTIVE_VARIANCE).sum())
        if not self.active_dimensions:
            logging.getLogger("zslbench").warning(
                "VER's embedding has collapsed: raise ver_weight or ver_epochs."
            )
