"""zslbench's own studies."""

from collections.abc import Sequence
from typing import Any

from zslbench import Arm, Study

CITATION = "zslbench's own study"
GENERATORS = ("fvaegan", "tfvaegan", "bivaegan", "ivaegan")
PRIORS = {
    **dict.fromkeys(GENERATORS, ("uniform", "cpe", "bbse", "em", "anchor", "gt")),
    "anchormix": ("none", "uniform", "cpe", "em", "gt"),
}
EMBEDDED = ("eszsl", "dap", "fclswgan", "free", "mahalanobis", *GENERATORS, "anchormix")
# The two ends of the choice: few dimensions that are half whitened, and many that nearly are.
EMBEDDINGS = ((192, 0.5), (512, "auto"))
# The dashes keep these flags apart from any method's settings of the same names.
SHAPES: dict[str, dict[str, Any]] = {
    "all": {},
    "skew": {"--skew": 10, "--seeds": "0,1,2"},
    "few": {"--present": "1-4", "--pool-rows": 64, "--draws": 100},
    "some": {"--present": "5-25", "--pool-rows": 64, "--draws": 100},
    "large": {"--present": "5-25", "--pool-rows": 1000, "--draws": 10},
}
# A transductive method trains once for each of 214 pools, so the GANs run only when named.
QUICK = ("nearest", "otter", "zlap", "transclip", "stata", "moon", "eszsl", "anchormix")
SHOTS = (0, 1, 2, 4, 8, 16)
# stata and eszsl do not use known rows. They show what the others have to beat.
GIVEN_SHOTS = ("tip", "gda", "transclip", "stata", "eszsl", "anchormix")


class PriorShift(Study):
    """Accuracy and prior bias as the unseen classes grow uneven."""

    name = "prior-shift"
    citation = CITATION
    arms = [
        point
        for method, priors in PRIORS.items()
        for prior in priors
        for point in Arm(method, method, prior).sweep("skew", [1, 3, 10, 30])
    ]
    metrics = ("t1", "pb")


class PoolShapes(Study):
    """Accuracy on whole, skewed and small pools, and with classes missing."""

    name = "pool-shapes"
    citation = (
        "The drawn pools follow Zanella, Fuchs, De Vleeschouwer and Ben Ayed's StatA, CVPR 2025"
    )
    arms = [arm for method in QUICK for arm in Arm(method, method).across("shape", SHAPES)]
    metrics = ("acc",)
    plot = "points"

    @classmethod
    def arms_for(cls, method: str) -> Sequence[Arm]:
        return Arm(method, method).across("shape", SHAPES)


class SameEmbedding(Study):
    """Every method in each of the same embeddings."""

    name = "same-embedding"
    citation = CITATION
    arms = [
        Arm(
            f"{method}: {pca} dimensions, shrinkage {shrinkage}",
            method,
            settings={"pca": pca, "whiten": True, "whiten_shrinkage": shrinkage},
        )
        for pca, shrinkage in EMBEDDINGS
        for method in EMBEDDED
    ]


class Shots(Study):
    """Accuracy as more rows of each unseen class have known labels."""

    name = "shots"
    citation = CITATION
    arms = [arm for method in GIVEN_SHOTS for arm in Arm(method, method).sweep("shots", SHOTS)]
    metrics = ("acc", "t1")
    plot = "points"

    @classmethod
    def arms_for(cls, method: str) -> Sequence[Arm]:
        return Arm(method, method).sweep("shots", SHOTS)
