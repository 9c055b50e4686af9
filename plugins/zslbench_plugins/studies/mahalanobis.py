"""The experiments of the Mahalanobis VAEGAN paper, on its default variant."""

from typing import Any

from zslbench import Arm, Claim, Study, Times

PAPER = "Mahalanobis VAEGAN"
WEIGHTS = {"L_VAE": "lambda_vae", "L_MSE": "lambda_mse", "L_M": "lambda_m"}


def arm(label: str, **settings: Any) -> Arm:
    return Arm(label, "mahalanobis", settings=settings)


def beats(text: str, lower: Arm, gain_in_h: float) -> Claim:
    return Claim(text, WHOLE, lower, published=f"{gain_in_h} in H on CUB", metric="h")


WHOLE, UNTRAINED = arm("Whole model"), arm("Untrained: the linear model", lr=0)
EUCLIDEAN = arm("Euclidean", metric="euclidean")
WITHOUT = {loss: arm(f"No {loss}", **{weight: 0}) for loss, weight in WEIGHTS.items()}
ONE_BRANCH, TWO_BRANCHES = arm("Branch A", branches="A"), arm("Branches A and B")


class Distances(Study):
    """The Euclidean against the Mahalanobis distance."""

    name = "mahalanobis-metric"
    citation = f"{PAPER}, Table 1"
    arms = [
        arm("Euclidean, no L_M", metric="euclidean_no_loss"),
        EUCLIDEAN,
        arm("Mahalanobis, ours"),
        arm("Mahalanobis, literal", variant="literal"),
    ]
    claims = [beats("The Mahalanobis metric beats the Euclidean one", EUCLIDEAN, 43.8)]


class Branches(Study):
    """One branch against two."""

    name = "mahalanobis-branches"
    citation = f"{PAPER}, Table 2"
    arms = [ONE_BRANCH, TWO_BRANCHES]
    claims = [beats("Two branches beat one", ONE_BRANCH, 14.7)]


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
        UNTRAINED,
        arm("L_WGAN alone", **dict.fromkeys(WEIGHTS.values(), 0)),
        *WITHOUT.values(),
        arm("All losses"),
    ]
    claims = [
        beats("L_VAE matters", WITHOUT["L_VAE"], 48.2),
        beats("L_MSE matters", WITHOUT["L_MSE"], 21.2),
        beats("L_M matters", WITHOUT["L_M"], 54.5),
        Claim("Our own question: training adds to the linear model", WHOLE, UNTRAINED, metric="h"),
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
