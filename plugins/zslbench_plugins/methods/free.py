from __future__ import annotations

from typing import Literal

from zslbench import columns, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.vaegan import Games, Gan, Named, RegressionSettings, cubic_loss
from zslbench_plugins.vaegan.presets import FAST_LINEAR, FAST_VAE, FAST_VER


class Free(Gan):
    """FREE: an inductive VAE-GAN whose regressor refines features around learned class centres."""

    name = "free"
    revision = 2
    citation = "Chen et al., FREE: Feature Refinement for Generalized Zero-Shot Learning, ICCV 2021"
    passes = 2

    class Settings(RegressionSettings):
        lr_regressor: float = setting(1e-4, "Q's learning rate", "code", gt=0)
        w_regressor: float = setting(1e-3, "Weight of Q's losses", "code", ge=0)
        freeze_regressor: bool = setting(False, "Leave Q out of the generator's step", "code")
        margin: float = setting(200.0, "Δ: the centre loss's margin", "code", ge=0)
        balance: float = setting(0.8, "η: own centre against the rival's", "code", ge=0, le=1)
        rival: Literal["nearest", "random"] = setting("random", "The rival centre", "code")
        accumulate_centre_grad: bool = setting(
            False, "Never clear the centres' gradient, as in the authors' code"
        )

    paper = columns(
        "AWA1 AWA2 CUB SUN FLO",
        epochs=(301, 401, 501, 601, 501),
        batch_size=(64, 64, 64, 512, 256),
        n_critic=(1, 1, 1, 1, 5),
        lr=(1e-5, 1e-5, 1e-4, 2e-4, 1e-4),
        gamma=(10, 10, 10, 1, 10),
        margin=(50, 50, 200, 120, 200),
        balance=(0.1, 0.5, 0.8, 0.8, 0.8),
        rival=("nearest", "nearest", "random", "random", "random"),
        w_regressor=(1e-3, 1e-3, 1e-3, 0.1, 1e-3),
        freeze_regressor=(True, True, False, False, False),
        encoded_noise=(True, True, True, True, False),
        n_syn=(4600, 4600, 700, 300, 2400),
        lr_cls=(1e-3, 1e-3, 1e-3, 5e-4, 1e-3),
    )
    fast = {
        **FAST_VAE,
        **FAST_LINEAR,
        **FAST_VER,
        "iterations": 40,
        "freeze_regressor": True,
        "lr_cls": 3e-3,
        "cls_epochs": 10,
        # Chosen in leaderboards/tuning.
        "pca": 429,
        "whiten_shrinkage": 0.75,
        "lr": 0.00238,
        "gamma": 20.9,
        "linear_weight": 30,
        "w_reconstruction": 286,
    }

    def build(self) -> None:
        super().build()
        s = self.settings
        self.build_encoder()
        self.build_regressor(lr=s.lr_regressor)
        self.centres = torch.randn(len(self.task.seen), self.attribute_width, requires_grad=True)
        self.centre_optimiser = self.make_optimiser(self.centres)
        if s.accumulate_centre_grad:
            self.centre_gradient = total = torch.zeros_like(self.centres)
            self.centres.register_hook(lambda new: total.add_(new).clone())

    def iteration(self, transductive: bool, _: None) -> Named:
        """Q and the centres have their steps, then the critic, and then E and G have one."""
        s = self.settings
        for x, a, labels in zip(*self.draw_seen(s.n_critic), strict=True):
            mean, estimate = self.refine(x)
            centring = self.centre_loss(mean, labels)
            refinement = 0.5 * centring + s.w_regressor * cubic_loss(estimate, a)
            self.regressor_optimiser.minimise(refinement, self.centre_optimiser)

        games, critic_losses = self.critic_steps(transductive)

        posterior = self.encode(games["seen"])
        fakes = self.make_fakes(games, posterior)
        losses = self.encoder_objective(*posterior) | self.generator_losses(games, fakes)
        self.generator_step(losses)
        return {"regressor": refinement} | critic_losses | losses

    def centre_loss(self, mean: Tensor, labels: Tensor) -> Tensor:
        s = self.settings
        if s.rival == "random":
            rivals = torch.randint_like(labels, len(self.centres))
        else:
            distances = torch.cdist(mean.detach(), self.centres.detach())
            rivals = distances.scatter_(1, labels[:, None], torch.inf).argmin(1)
        own, rival = (
            (mean - engine.take_rows(self.centres, classes)).square().sum(1)
            for classes in (labels, rivals)
        )
        return (s.margin + s.balance * own - (1 - s.balance) * rival).relu().mean()

    def generator_losses(self, games: Games, fakes: Named) -> Named:
        """Beside E's KL term: the reconstruction error, −γ·D_s(x̃_s, a) and the cycle term."""
        s = self.settings
        error = self.reconstruction_loss(self.decoded(fakes), games["seen"].real)
        terms = {"reconstruction": s.w_reconstruction * error}
        terms |= self.adversarial_losses(games, fakes)
        _, estimate = self.refine(fakes["seen"])
        terms["cycle"] = s.w_regressor * cubic_loss(estimate, games["seen"].attributes)
        return terms

    def generator_optimisers(self) -> list[engine.Adam]:
        regressor = [] if self.settings.freeze_regressor else [self.regressor_optimiser]
        return [*super().generator_optimisers(), *regressor]

    def make_regressor(self, inputs: int) -> engine.MLP:
        """Q, whose output is [m, t]."""
        return engine.MLP(inputs, self.settings.hidden, 2 * self.attribute_width)

    def read_attributes(self, hidden: Tensor) -> Tensor:
        # No noise outside training, so that a row's prediction is the same every time.
        return self.regressor.output(hidden).chunk(2, -1)[0].sigmoid()

    def refine(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """m, and â = sigmoid(m + sigmoid(t) · ε)."""
        mean, spread = self.regressor.output(self.regressor_hidden(x)).to(x.dtype).chunk(2, -1)
        return mean, mean.addcmul(spread.sigmoid(), torch.randn_like(mean)).sigmoid()
