"""The small size that the VAE-GANs' `fast` presets share, chosen on validation classes."""

FAST = {
    "pca": 128,
    "whiten": True,
    "attribute_pca": 64,
    "noise": 32,
    "hidden": 256,
    "n_critic": 2,
    "lr": 1e-3,
    "epochs": 20,
    "iterations": 111,
    "batch_size": 64,
    "n_syn": 200,
}

FAST_VER = {"ver_latent": 32, "ver_epochs": 5, "ver_lr": 1e-3}
