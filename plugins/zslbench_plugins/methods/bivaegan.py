from __future__ import annotations

from typing import Any, Literal

from zslbench import Losses, View, columns, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.priors.cpe import ClusterPrior
from zslbench_plugins.vaegan import Games, Gan, Named, RegressionSettings, checks, cubic_loss
from zslbench_plugins.vaegan.presets import FAST, FAST_POOL, FAST_VER

SidePrior = Literal["run", "uniform", "cpe"]


class BiSettings(RegressionSettings):
    warmup: int = setting(3, "First epochs, on the labelled rows alone", "code", ge=0)
    sphere: bool = setting(True, "Real and fake rows have length r, not a range of 0 to r", "paper")
    batch_norm: bool = setting(True, "The encoder has one batch-normalised layer", "code")
    radius: float = setting(1.0, "r: the length of every visual row", "code", gt=0)
    gamma_seen: float = setting(10.0, "Scale of D_s's loss", "code", gt=0)
    gamma_unseen: float = setting(1000.0, "Scale of D_u's loss", "code", gt=0)
    gamma_attribute: float = setting(10.0, "Scale of D_r's loss", "code", gt=0)
    lambda_r: float = setting(0.1, "Weight of D_r in R's loss", "code", ge=0)
    beta: float = setting(10.0, "β: weight of the cycle term", "code", ge=0, search=(0.1, 2))
    regressor_every: int = setting(5, "Iterations between R's turns", "code", ge=1)
    regressor_steps: int = setting(5, "Steps of D_r, then of R, in a turn", "code", ge=1)
    regression_loss: Literal["cubic", "mse"] = setting(
        "cubic", "R's loss; the papers write mse", "code"
    )
    tiny_reconstruction: bool = setting(True, "Divide the reconstruction loss by B · d", "code")
    sphere_penalty: bool = setting(True, "Take gradient penalties on the sphere", "code")
    jitter: bool = setting(False, "Jitter class vectors for D_r and in synthesis", "code")
    lr_cls_gzsl: float = setting(1e-3, "lr_cls over all classes; 0 is the same", "code", ge=0)
    cls_epochs_gzsl: int = setting(20, "cls_epochs over all classes; 0 is the same", "code", ge=0)
    classifier_input: Literal["full", "visual"] = setting("full", "[x, R(x), h(x)], or x", "code")
    g_prior: SidePrior = setting("run", "Another prior for the generator's step", "paper")
    du_prior: SidePrior = setting("run", "Another prior for the critics' steps", "paper")


class BiVaeGan(Gan):
    """Bi-VAEGAN: generates features and regresses attributes, both adversarially, on a sphere."""

    name = "bivaegan"
    revision = 2
    citation = (
        "Wang et al., Bi-directional Distribution Alignment for Transductive Zero-Shot Learning, "
        "CVPR 2023"
    )
    transductive = True
    default_prior = "cpe"
    needs_prior = True
    Settings = BiSettings
    paper = columns(
        "AWA1 AWA2 CUB SUN FLO",
        epochs=(300, 300, 300, 600, 700),
        warmup=(1, 3, 3, 3, 3),
        lr=(1e-4, 1e-4, 2e-4, 2e-4, 1e-4),
        radius=(1, 5, 1, 1, 1),
        n_critic=(5, 5, 5, 5, 1),
        gamma_seen=(100, 1000, 10, 100, 1000),
        gamma_unseen=(100, 1000, 1000, 100, 1000),
        gamma=(10, 10, 10, 1, 10),
        gamma_attribute=(10, 10, 10, 1, 10),
        lambda_r=(1, 1, 0.1, 0.01, 0.1),
        beta=(1, 1, 10, 10, 1),
        jitter=(True, True, False, True, True),
        encoded_noise=(False, False, True, True, True),
        n_syn=(3000, 3000, 400, 400, 1200),
        lr_cls=(5e-4, 1e-4, 1e-3, 1e-3, 1e-3),
    )
    fast = {
        **FAST,
        **FAST_POOL,
        **FAST_VER,
        "hidden": 512,
        "iterations": 100,
        "regressor_every": 2,
        "regressor_steps": 2,
        "tiny_reconstruction": False,
        "lr_cls_gzsl": 0,
        "cls_epochs_gzsl": 0,
        # Chosen in leaderboards/tuning.
        "pca": "auto",
        "whiten_shrinkage": 0.75,
        "lr": 0.00336,
        "gamma": 32.3,
        "linear_weight": 17.9,
        "w_reconstruction": 211,
        "beta": 0.6,
    }

    # The step. Each critic minimises its scale times `engine.Critic.loss`.

    def kind_of_iteration(self, index: int) -> bool:
        return index % self.settings.regressor_every == 0

    def iteration(self, transductive: bool, regressor_is_due: bool) -> Named:
        recorded = {}
        # Level 1: from rows to class vectors.
        if regressor_is_due:
            if transductive:
                recorded["attribute_critic"] = self.attribute_critic_steps()
            recorded["regressor"] = self.regressor_steps(transductive)

        # Level 2: from class vectors to rows.
        games, critic_losses = self.critic_steps(transductive)
        games = self.under_the_generators_prior(games)
        posterior = self.encode(games["seen"])
        fakes = self.make_fakes(games, posterior)
        losses = self.encoder_objective(*posterior) | self.generator_losses(games, fakes)
        self.generator_step(losses)
        return recorded | critic_losses | losses

    def attribute_critic_steps(self) -> Tensor:
        """D_r tells class vectors from R's estimates, over labelled and pool rows together."""
        for batches in self.kit.groups(self.settings.regressor_steps):
            (x, a, _), (x_u, a_u) = self.draw_seen(batches), self.draw_unseen(batches)
            with torch.no_grad():
                estimates = self.regress(torch.cat([x, x_u], 1))
            for real, fake in zip(self.jitter(torch.cat([a, a_u], 1), 0.1), estimates, strict=True):
                loss, _ = self.attribute_critic.step(real, fake)
        return loss

    def regressor_steps(self, transductive: bool) -> Tensor:
        x, a, _ = self.draw_seen(self.settings.regressor_steps)
        if transductive:
            x = torch.cat([x, self.draw_unseen(len(x))[0]], 1)
        for rows, targets in zip(x, a, strict=True):
            loss = self.regressor_objective(self.regress(rows), targets, transductive)
            self.regressor_optimiser.minimise(loss)
        return loss

    def regressor_objective(self, estimates: Tensor, a: Tensor, transductive: bool) -> Tensor:
        """Cubic(R(x), a) − λ_r·[D_r(R(x)) + D_r(R(x_u))]. `estimates` is R(x), then R(x_u)."""
        loss = self.regression_loss(estimates[: len(a)], a)
        if transductive:
            loss = loss - 2 * self.settings.lambda_r * self.attribute_critic(estimates).mean()
        return loss

    def generator_losses(self, games: Games, fakes: Named) -> Named:
        """Beside E's KL term: reconstruction, −γ·D_s(x̃_s, a), −γ·D_u(x̃_u) and the cycle term."""
        s = self.settings
        error = self.reconstruction_loss(self.decoded(fakes), games["seen"].real)
        terms = {"reconstruction": s.w_reconstruction * error}
        terms |= self.adversarial_losses(games, fakes)
        if self.warmed_up:  # R passes this gradient on, and does not move
            checks.refuse_lost_cycle(games)
            error = self.regression_loss(self.regress(fakes["unseen"]), games["unseen"].attributes)
            terms["cycle"] = s.beta * error
        return terms

    def reconstruction_loss(self, reconstruction: Tensor, x: Tensor) -> Tensor:
        divisor = len(x) * x.numel() if self.settings.tiny_reconstruction else len(x)
        return torch.nn.functional.mse_loss(reconstruction, x, reduction="sum") / divisor

    def regression_loss(self, estimate: Tensor, a: Tensor) -> Tensor:
        if self.settings.regression_loss == "cubic":
            return cubic_loss(estimate, a)
        return (estimate - a).square().sum(-1).mean()

    # The networks.

    def build(self) -> None:
        super().build()
        self.build_encoder()
        self.build_regressor()
        self._generator_classes = engine.Classes(self.task.pool_classes)

    def build_critics(self) -> None:
        s, width, attributes = self.settings, self.visual_width, self.attribute_width
        self.seen_critic = self.make_critic(width + attributes, s.gamma_seen)
        self.unseen_critic = self.make_critic(width, s.gamma_unseen, self.pool_penalty())
        # Two means of B rows and 0.1·GP are twice one mean of 2B rows and 0.05·GP.
        self.attribute_critic = self.make_critic(
            attributes, 2 * s.gamma_attribute, engine.Penalty(0.05), hidden=100
        )

    def make_critic(self, *args: Any, **options: Any) -> engine.Critic:
        s = self.settings
        radius = s.radius if s.sphere and s.sphere_penalty else None
        return super().make_critic(*args, **{"radius": radius, **options})

    def make_optimiser(self, *parts: Any, **options: Any) -> engine.Adam:
        return super().make_optimiser(*parts, **{"weight_decay": 0.01, **options})

    def visual(self, x: Tensor) -> Tensor:
        s = self.settings
        return self.activate(self.project(x)) if s.sphere else s.radius * super().visual(x)

    def activate(self, output: Tensor) -> Tensor:
        return self.settings.radius * super().activate(output)

    def features(self, x: Tensor) -> Tensor:
        return super().features(x) if self.settings.classifier_input == "full" else x

    def sample(self, a: Tensor) -> Tensor:
        return super().sample(self.jitter(a, 1.0))

    def jitter(self, a: Tensor, strength: float) -> Tensor:
        return engine.unit(a * (1 + strength * torch.rand_like(a))) if self.settings.jitter else a

    # Separate priors for the generator and the critics: I-VAEGAN's Table 2.

    def train_epoch(self, epoch: int, prior: Tensor | None) -> Losses:
        if prior is not None:
            self._generator_classes.set_shares(self._side_prior(self.settings.g_prior, prior))
            prior = self._side_prior(self.settings.du_prior, prior)
        return super().train_epoch(epoch, prior)

    def _side_prior(self, choice: SidePrior, prior: Tensor) -> Tensor:
        if choice == "cpe":
            with torch.no_grad(), engine.products_in("fp32", prior.device):
                return ClusterPrior(ClusterPrior.resolve()).estimate(View(self, prior))
        return prior if choice == "run" else torch.ones_like(prior)

    def under_the_generators_prior(self, games: Games) -> Games:
        if "unseen" in games and self.settings.g_prior != self.settings.du_prior:
            labels = self._generator_classes.draw(self.settings.batch_size)
            games["unseen"] = games["unseen"]._replace(attributes=self.vectors[labels])
        return games
