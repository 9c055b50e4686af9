"""What the GANs share, for writing a variant. See docs/reference/plugin-api.md."""

from zslbench_plugins.vaegan.bases import RegressionVaeGan, VaeGan
from zslbench_plugins.vaegan.game import Game, Games, Named
from zslbench_plugins.vaegan.gan import Gan
from zslbench_plugins.vaegan.settings import GanSettings, RegressionSettings, VaeGanSettings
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
