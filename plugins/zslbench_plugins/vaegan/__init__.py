"""What the VAE-GANs share, for writing a variant. See docs/reference/plugin-api.md."""

from zslbench_plugins.vaegan.gan import (
    Game,
    Games,
    Gan,
    GanSettings,
    Named,
    RegressionSettings,
    RegressionVaeGan,
    VaeGan,
    VaeGanSettings,
)
from zslbench_plugins.vaegan.terms import cubic_loss, draw_latent, kl_divergence

__all__ = [
    "Game",
    "Games",
    "Gan",
    "GanSettings",
    "Named",
    "RegressionSettings",
    "RegressionVaeGan",
    "VaeGan",
    "VaeGanSettings",
    "cubic_loss",
    "draw_latent",
    "kl_divergence",
]
