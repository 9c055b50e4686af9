"""Where release 0.1.0 had these names."""

from zslbench_plugins.vaegan import RegressionSettings, RegressionVaeGan, cubic_loss

__all__ = ["RegressionSettings", "RegressionVaeGan", "cubic_loss"]
