"""What the VAE-GANs' `fast` presets share. It was chosen on CUB's validation classes."""

FAST = {
    "pca": 128,
    "whiten": True,
    "attribute_pca": 96,
    "noise": 64,
    "hidden": 256,
    "epochs": 12,
    "iterations": 60,
    "n_critic": 1,
    "lr": 2e-3,
    "lr_decay": 0.4,
    "penalty": 0.1,
    "n_syn": 200,
    "lr_cls": 1e-2,
    "cls_epochs": 3,
}

# Rows scaled to [0, 1] are not centred and vary little, so their classifier needs longer.
FAST_MINMAX = {**FAST, "cls_epochs": 10, "cls_epochs_gzsl": 20}

FAST_VER = {"ver_latent": 32, "ver_epochs": 5, "ver_lr": 1e-3}
