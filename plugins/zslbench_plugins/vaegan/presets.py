"""What the VAE-GANs' `fast` presets share. Each method adds its own and its tuned values."""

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
    "n_syn": 0,
    "lr_cls": 1e-2,
    "cls_epochs": 3,
}

# The authors' scaling to [0, 1] suits a network's raw features, half of which are near 0. It puts
# principal components at 0.5 ± 0.1, where a critic's units never switch: the critic is then linear,
# cannot see variance, and lets the generator collapse to its class means.
FAST_SPHERE = {**FAST, "sphere": True, "lr_cls": 2e-2}
FAST_VAE = {**FAST_SPHERE, "batch_norm": True, "w_reconstruction": 100, "gamma": 15}

# What keeps unseen classes on their own rows of the pool: see docs/reference/departures.md.
FAST_LINEAR = {"linear_weight": 30, "noise": 0}
FAST_POOL = {**FAST_LINEAR, "pool_penalty": 0.1, "warmup": 1}

FAST_VER = {"ver_latent": 32, "ver_epochs": 5, "ver_lr": 1e-3}
