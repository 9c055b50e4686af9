from collections.abc import Sequence
from typing import Any

from zslbench import Arm, Study

# The dashes keep these flags apart from any method's settings of the same names.
SHAPES: dict[str, dict[str, Any]] = {
    "all": {},
    "skew": {"--skew": 10, "--seeds": "0,1,2"},
    "few": {"--present": "1-4", "--pool-rows": 64, "--draws": 100},
    "some": {"--present": "5-25", "--pool-rows": 64, "--draws": 100},
    "large": {"--present": "5-25", "--pool-rows": 1000, "--draws": 10},
}
# A transductive method trains once for each of 214 pools, so the GANs run only when named.
METHODS = ("nearest", "otter", "zlap", "transclip", "stata", "moon", "eszsl", "anchormix")


def in_each_shape(method: str) -> list[Arm]:
    return Arm(method, method).across("shape", SHAPES)


class PoolShapes(Study):
    """Accuracy on whole, skewed and small pools, and with classes missing."""

    name = "pool-shapes"
    citation = (
        "The drawn pools follow Zanella, Fuchs, De Vleeschouwer and Ben Ayed's StatA, CVPR 2025"
    )
    arms = [arm for method in METHODS for arm in in_each_shape(method)]
    metrics = ("acc",)
    plot = "points"

    @classmethod
    def arms_for(cls, method: str) -> Sequence[Arm]:
        return in_each_shape(method)
