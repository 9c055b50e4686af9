"""Where release 0.1.0 had these names."""

from zslbench_plugins.vaegan import VaeGan, VaeGanSettings, draw_latent, kl_divergence

__all__ = ["VaeGan", "VaeGanSettings", "draw_latent", "kl_divergence"]
