"""The settings that the GANs share. Their defaults are those of the papers' code."""

from typing import Self

from pydantic import model_validator

from zslbench import setting
from zslbench_plugins.embedding import Components, Whiten, pca_setting, whiten_setting
from zslbench_plugins.generative import GenerativeSettings
from zslbench_plugins.graphs import GraphMode, graphs_setting


class GanSettings(GenerativeSettings):
    pca: Components = pca_setting(0)
    whiten: Whiten = whiten_setting(False)
    sphere: bool = setting(False, "Real and fake rows have unit length, not a range of 0 to 1")
    attribute_pca: int = setting(0, "Principal components kept of class vectors; 0 is off", ge=0)
    n_syn: int = setting(300, "Synthetic rows per unseen class; 0 uses syn_ratio", "code", ge=0)
    lr_cls: float = setting(1e-3, "Classifier's learning rate", "code", gt=0)
    cls_epochs: int = setting(25, "Classifier's epochs", "code", ge=1)
    epochs: int = setting(300, "Training epochs", "code", ge=1)
    iterations: int = setting(0, "Iterations in a pass; 0 is labelled rows / batch_size", ge=0)
    batch_size: int = setting(64, "Rows in a batch", "code", ge=2)
    hidden: int = setting(4096, "Width of the hidden layers", "code", ge=1)
    noise: int = setting(
        0, "Noise's width; 0 is the class vectors', or the rows' with linear_weight", "code", ge=0
    )
    lr: float = setting(1e-4, "Learning rate", "code", gt=0, search=(1e-3, 5e-3))
    lr_decay: float = setting(0.0, "Last share of the run, over which rates fall to 0", ge=0, le=1)
    n_critic: int = setting(5, "Critic steps per generator step", "code", ge=1)
    gamma: float = setting(
        10.0, "γ: weight of the adversarial terms", "code", gt=0, search=(10, 40)
    )
    penalty: float = setting(10.0, "λ: the gradient penalty's first weight", "code", gt=0)
    adaptive_penalty: bool = setting(True, "Adapt the gradient penalty's weight", "code")
    pool_penalty: float = setting(
        0.0, "Weight of a zero-centred penalty on the pool; 0 is off", ge=0
    )
    linear_weight: float = setting(
        0.0, "With sphere: weight of a linear model in G's output; 0 is off", ge=0, search=(15, 60)
    )
    graphs: GraphMode = graphs_setting()

    @model_validator(mode="after")
    def can_be_captured(self) -> Self:
        if self.graphs is True and self.engine == "plain":
            raise ValueError("graphs=true needs engine=tuned: plain AdamW cannot be captured.")
        return self


class VaeGanSettings(GanSettings):
    """For a method that makes an encoder."""

    encoded_noise: bool = setting(True, "Seen fakes use the encoder's z, not fresh noise", "code")
    w_reconstruction: float = setting(
        1.0, "Weight of the reconstruction loss", "code", ge=0, search=(50, 300)
    )
    batch_norm: bool = setting(False, "The encoder has one batch-normalised layer, not two plain")


class RegressionSettings(VaeGanSettings):
    """For a method that makes a regressor too."""

    ver: bool = setting(False, "Give the regressor a pre-trained VAE's embedding too", "paper")
    ver_latent: int = setting(0, "VER's latent size; 0 is that of the class vectors", ge=0)
    ver_weight: float = setting(0.0, "VER's reconstruction weight; 0 is the features' width", ge=0)
    ver_epochs: int = setting(30, "VER's pre-training passes", ge=1)
    ver_lr: float = setting(1e-4, "VER's learning rate", gt=0)
