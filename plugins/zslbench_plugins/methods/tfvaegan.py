from __future__ import annotations

from zslbench import columns, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.methods.fvaegan import FVaeGan, PoolSwitch
from zslbench_plugins.vaegan import (
    Games,
    Named,
    RegressionSettings,
    RegressionVaeGan,
    checks,
    cubic_loss,
    kl_divergence,
)
from zslbench_plugins.vaegan.presets import FAST_POOL, FAST_VAE, FAST_VER


class TfVaeGan(FVaeGan, RegressionVaeGan):
    """TF-VAEGAN: f-VAEGAN with a regressor whose hidden layer is fed back into the generator."""

    name = "tfvaegan"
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

    feedback: torch.nn.Module

    def iteration(self, transductive: bool, turn: bool) -> Named:
        """R minimises w_R·Cubic(R(x), a), before the critics and the generator have their steps."""
        s = self.settings
        self._strength = s.feedback if turn else 0
        for x, a, _ in zip(*self.draw_seen(s.n_critic), strict=True):
            self.regressor_optimiser.minimise(s.w_regressor * cubic_loss(self.regress(x), a))
        return super().iteration(transductive, turn)

    def encoder_objective(self, mean: Tensor, log_variance: Tensor) -> Named:
        return {"kl": kl_divergence(mean, log_variance)}  # trains E

    def generator_objective(self, games: Games, fakes: Named) -> Named:
        """Trains E and G, F in the second pass, and R unless it is frozen."""
        s = self.settings
        error = self.reconstruction_loss(self.decoded(fakes), games["seen"].real)
        terms = {"reconstruction": s.w_reconstruction * error}
        for name, game in games.items():  # D_s(x̃_s, a) and D_u(x̃_u)
            terms[name] = -s.gamma * game.weight * game.score(fakes[name])
        estimates = self.regress(torch.stack([fakes[name] for name in games]))
        targets = torch.stack([game.attributes for game in games.values()])
        terms["cycle"] = s.w_regressor * len(games) * cubic_loss(estimates, targets)
        return terms

    def generator_optimisers(self) -> list[engine.Adam]:
        optimisers = super().generator_optimisers()
        if self._strength:
            optimisers.append(self.feedback_optimiser)
        if not self.settings.freeze_regressor:
            optimisers.append(self.regressor_optimiser)
        return optimisers

    def build(self) -> None:
        super().build()
        s = self.settings
        checks.refuse_own_forward("generator", self.generator)
        self.regressor_optimiser = self.make_optimiser(self.regressor, lr=s.lr_regressor)
        self.feedback = torch.nn.Sequential(
            engine.MLP(s.hidden, s.hidden, s.hidden), torch.nn.LeakyReLU(0.2)
        )
        self.feedback_optimiser = self.make_optimiser(self.feedback, lr=s.lr_feedback)

    def generate(self, z: Tensor, a: Tensor) -> Tensor:
        """G(z, a) with δ·F(h(x₀)) added to its hidden layer, where x₀ is G(z, a) without it."""
        assert isinstance(self.generator, engine.MLP)
        hidden = self.generator.hidden(torch.cat([z, a], -1))
        if self._strength:
            with torch.no_grad():
                draft = self._to_rows(self.generator.output(hidden), z, a)
                heard = self.regressor_hidden(draft)
            hidden = hidden.add(self.feedback(heard), alpha=self._strength)
        return self._to_rows(self.generator.output(hidden), z, a)

    def sample(self, a: Tensor) -> Tensor:
        self._strength = self.settings.feedback_syn
        return super().sample(a)

    def turn(self, index: int) -> bool:
        return index >= self.pass_length
