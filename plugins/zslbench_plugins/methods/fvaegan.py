from typing import Any

from zslbench import Settings, columns, setting
from zslbench_plugins.vaegan import Games, Gan, Named, VaeGanSettings
from zslbench_plugins.vaegan.presets import FAST_POOL, FAST_VAE


class PoolSwitch(Settings):
    transductive: bool = setting(True, "Use the pool, through an unconditional critic", "paper")
    warmup: int = setting(3, "First epochs, on the labelled rows alone", ge=0)


class FVaeGan(Gan):
    """f-VAEGAN-D2: a conditional VAE and WGAN that share a generator, plus a critic of the pool."""

    name = "fvaegan"
    citation = (
        "Xian et al., f-VAEGAN-D2: A Feature Generating Framework for Any-Shot Learning, CVPR 2019"
    )
    transductive = True
    default_prior = "cpe"
    needs_prior = True

    class Settings(PoolSwitch, VaeGanSettings):
        pass

    # Its authors released no zero-shot code, so these are TF-VAEGAN's values.
    paper = columns(
        "AWA2 CUB SUN FLO",
        epochs=(800, 500, 800, 500),
        lr=(1e-5, 1e-4, 1e-3, 1e-4),
        gamma=(10, 10, 1, 10),
        n_syn=(1800, 300, 400, 1200),
        lr_cls=(1e-3, 1e-3, 5e-4, 1e-3),
    )
    paper_inductive = columns(
        "AWA2 CUB SUN FLO",
        epochs=(120, 300, 400, 500),
        encoded_noise=(True, True, True, False),
    )
    fast = {
        **FAST_VAE,
        **FAST_POOL,
        "iterations": 90,
        # Chosen in leaderboards/tuning.
        "pca": "auto",
        "whiten_shrinkage": 0.5,
        "lr": 0.00327,
        "gamma": 38.1,
        "linear_weight": 27.1,
        "w_reconstruction": 238,
    }

    def build(self) -> None:
        super().build()
        self.build_encoder()

    def iteration(self, transductive: bool, _: Any) -> Named:
        """The critics D_s and D_u have their steps, and then E and G have one together."""
        games, critic_losses = self.critic_steps(transductive)
        posterior = self.encode(games["seen"])
        fakes = self.make_fakes(games, posterior)
        losses = self.encoder_objective(*posterior) | self.generator_losses(games, fakes)
        self.generator_step(losses)
        return critic_losses | losses

    def generator_losses(self, games: Games, fakes: Named) -> Named:
        """Beside E's KL term: the reconstruction error, −γ·D_s(x̃_s, a) and −γ·D_u(x̃_u)."""
        error = self.reconstruction_loss(self.decoded(fakes), games["seen"].real)
        terms = {"reconstruction": self.settings.w_reconstruction * error}
        return terms | self.adversarial_losses(games, fakes)

    @classmethod
    def uses_pool(cls, settings: Any) -> bool:
        return settings.transductive

    @classmethod
    def selected_by(cls, settings: Any, preset: str, dataset: Any) -> dict[str, Any]:
        if preset == "fast" or settings.transductive:
            return {}
        return cls.paper_inductive.get(dataset, cls.paper_inductive["CUB"])
