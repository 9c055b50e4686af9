from __future__ import annotations

from functools import partial

from zslbench import columns, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.methods.fvaegan import FVaeGan, PoolSwitch
from zslbench_plugins.vaegan import Games, Named, RegressionSettings, checks, cubic_loss
from zslbench_plugins.vaegan.presets import FAST_POOL, FAST_VAE, FAST_VER


class TfVaeGan(FVaeGan):
    """TF-VAEGAN: f-VAEGAN with a regressor whose hidden layer is fed back into the generator."""

    name = "tfvaegan"
    revision = 2
    citation = (
        "Narayan et al., Latent Embedding Feedback and Discriminative Features for Zero-Shot "
        "Classification, ECCV 2020"
    )
    passes = 2  # the second one with feedback

    class Settings(PoolSwitch, RegressionSettings):
        lr_regressor: float = setting(1e-4, "R's learning rate", "code", gt=0)
        lr_feedback: float = setting(1e-5, "F's learning rate", "code", gt=0)
        w_regressor: float = setting(0.01, "Weight of R's losses", "code", ge=0, search=(1, 20))
        feedback: float = setting(1.0, "δ: the feedback's strength in training", "code", ge=0)
        feedback_syn: float = setting(1.0, "δ in synthesis", "code", ge=0)
        freeze_regressor: bool = setting(False, "Leave R out of the generator's step", "code")

    paper = columns(
        "AWA2 CUB SUN FLO",
        over=FVaeGan.paper,
        lr_feedback=(1e-4, 1e-5, 1e-4, 1e-5),
        w_regressor=(0.1, 0.01, 0.01, 0.01),
        feedback=(0.01, 1, 0.1, 0.5),
        feedback_syn=(0.01, 1, 0.01, 0.5),
        freeze_regressor=(True, False, False, False),
    )
    fast = {
        **FAST_VAE,
        **FAST_POOL,
        **FAST_VER,
        "iterations": 75,
        "lr_regressor": 2e-3,
        "feedback": 0.1,
        "feedback_syn": 0.1,
        "lr_cls": 1e-2,
        # Chosen in leaderboards/tuning.
        "pca": "auto",
        "whiten_shrinkage": 0.5,
        "lr": 0.0027,
        "gamma": 36.4,
        "linear_weight": 15,
        "w_reconstruction": 200,
        "w_regressor": 5.43,
    }

    def build(self) -> None:
        super().build()
        s = self.settings
        checks.refuse_own_forward("generator", self.generator)
        self.build_regressor(lr=s.lr_regressor)
        self.feedback = torch.nn.Sequential(
            engine.MLP(s.hidden, s.hidden, s.hidden), torch.nn.LeakyReLU(0.2)
        )
        self.feedback_optimiser = self.make_optimiser(self.feedback, lr=s.lr_feedback)

    def kind_of_iteration(self, index: int) -> bool:
        return index >= self.pass_length

    def iteration(self, transductive: bool, second_pass: bool) -> Named:
        """R has its steps, then the critics, and then E, G and the feedback F have one together."""
        s = self.settings
        for x, a, _ in zip(*self.draw_seen(s.n_critic), strict=True):
            regression = s.w_regressor * cubic_loss(self.regress(x), a)
            self.regressor_optimiser.minimise(regression)

        strength = s.feedback if second_pass else 0
        generate = partial(self.generate, strength=strength)
        games, critic_losses = self.critic_steps(transductive, generate)

        posterior = self.encode(games["seen"])
        fakes = self.make_fakes(games, posterior, generate)
        losses = self.encoder_objective(*posterior) | self.generator_losses(games, fakes)
        feedback = [self.feedback_optimiser] if strength else []
        self.generator_step(losses, *feedback)
        return {"regressor": regression} | critic_losses | losses

    def generator_losses(self, games: Games, fakes: Named) -> Named:
        """f-VAEGAN's terms, and the cycle term: R must recover each fake's class vector."""
        terms = super().generator_losses(games, fakes)
        if self.warmed_up:
            checks.refuse_lost_cycle(games)
        estimates = self.regress(torch.stack([fakes[name] for name in games]))
        targets = torch.stack([game.attributes for game in games.values()])
        terms["cycle"] = self.settings.w_regressor * len(games) * cubic_loss(estimates, targets)
        return terms

    def generator_optimisers(self) -> list[engine.Adam]:
        regressor = [] if self.settings.freeze_regressor else [self.regressor_optimiser]
        return [*super().generator_optimisers(), *regressor]

    def generate(self, z: Tensor, a: Tensor, strength: float = 0) -> Tensor:
        """G(z, a) with δ·F(h(x₀)) added to its hidden layer, where x₀ is G(z, a) without it."""
        hidden = self.generator.hidden(torch.cat([z, a], -1))
        if strength:
            with torch.no_grad():
                draft = self.to_rows(self.generator.output(hidden), z, a)
                heard = self.regressor_hidden(draft)
            hidden = hidden.add(self.feedback(heard), alpha=strength)
        return self.to_rows(self.generator.output(hidden), z, a)

    def sample(self, a: Tensor) -> Tensor:
        return self.generate(self.noise(a), a, self.settings.feedback_syn)
