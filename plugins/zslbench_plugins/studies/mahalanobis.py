"""The experiments of the Mahalanobis VAEGAN paper, on the repaired variant."""

from typing import Any

from zslbench import Arm, Study, Times

PAPER = "Mahalanobis VAEGAN"
WEIGHTS = {"L_VAE": "lambda_vae", "L_MSE": "lambda_mse", "L_M": "lambda_m"}


def arm(label: str, **settings: Any) -> Arm:
    return Arm(label, "mahalanobis", settings=settings)


ONE_BRANCH, TWO_BRANCHES = arm("Branch A", branches="A"), arm("Branches A and B")


class Distances(Study):
    """The Euclidean against the Mahalanobis distance."""

    name = "mahalanobis-metric"
    citation = f"{PAPER}, Table 1"
    arms = [
        arm("Euclidean, no L_M", metric="euclidean_no_loss"),
        arm("Euclidean", metric="euclidean"),
        arm("Mahalanobis, repaired"),
        arm("Mahalanobis, literal", variant="literal"),
    ]


class Branches(Study):
    """One branch against two."""

    name = "mahalanobis-branches"
    citation = f"{PAPER}, Table 2"
    arms = [ONE_BRANCH, TWO_BRANCHES]


class Fusion(Study):
    """Concatenation against affine fusion."""

    name = "mahalanobis-fusion"
    citation = f"{PAPER}, Table 3"
    arms = [arm("Concatenation", fusion="concat"), arm("Affine fusion")]


class EachLoss(Study):
    """Each loss removed."""

    name = "mahalanobis-losses"
    citation = f"{PAPER}, Table 4"
    arms = [
        arm("L_WGAN alone", **dict.fromkeys(WEIGHTS.values(), 0)),
        *(arm(f"No {loss}", **{weight: 0}) for loss, weight in WEIGHTS.items()),
        arm("All losses"),
    ]


class LossWeights(Study):
    """Each loss's weight, with the others at 1."""

    name = "mahalanobis-weights"
    citation = f"{PAPER}, Table 6 and Figure 3"
    arms = [
        point
        for loss, weight in WEIGHTS.items()
        for point in arm(loss).sweep(weight, [0.1, 0.5, 0.8, 1])
    ]


class Dimensions(Study):
    """The widths of the projection and of the latent."""

    name = "mahalanobis-dimensions"
    citation = f"{PAPER}, Tables 8 and 9"
    arms = [
        *arm("Projection").sweep("proj_dim", [Times(width / 900) for width in (500, 900, 1000)]),
        *arm("Latent").sweep("latent_dim", [Times(width / 500) for width in (500, 700, 1000)]),
    ]


class Tsne(Study):
    """t-SNE of the input features and of each model's projection Y."""

    name = "mahalanobis-tsne"
    citation = f"{PAPER}, Figures 8 and 9"
    arms = [ONE_BRANCH, TWO_BRANCHES]
    plot = "tsne"


Metric = Distances  # its name in release 0.1.0

STUDIES = [Distances, Branches, Fusion, EachLoss, LossWeights, Dimensions, Tsne]
