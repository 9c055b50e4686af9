from typing import Any

from zslbench import Settings, columns, setting
from zslbench_plugins.vaegan.presets import FAST_MINMAX
from zslbench_plugins.vaegan.vae import VaeGan, VaeGanSettings


class PoolSwitch(Settings):
    transductive: bool = setting(True, "Use the pool, through an unconditional critic", "paper")
    warmup: int = setting(3, "First epochs, inductive unless the prior is known", ge=0)


class FVaeGan(VaeGan):
    """f-VAEGAN-D2: a conditional VAE and WGAN that share a generator, plus a critic of the pool.

    The generator minimises KL + BCE − γ·D_s(x̃_s, a) − γ·D_u(x̃_u): the shared VAE-GAN as it is.
    """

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
    fast = {**FAST_MINMAX, "iterations": 90, "w_reconstruction": 50}

    @classmethod
    def uses_pool(cls, settings: Any) -> bool:
        return settings.transductive

    @classmethod
    def resolve(cls, preset: Any = "paper", dataset: Any = None, overrides: Any = None) -> Any:
        settings = super().resolve(preset, dataset, overrides)
        if preset == "fast" or settings.transductive:
            return settings
        inductive = cls.paper_inductive.get(dataset, cls.paper_inductive["CUB"])
        return super().resolve(preset, dataset, {**inductive, **overrides})
