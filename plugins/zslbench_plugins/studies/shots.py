from collections.abc import Sequence

from zslbench import Arm, Study

SHOTS = (0, 1, 2, 4, 8, 16)
# stata and eszsl do not use known rows. They show what the others have to beat.
METHODS = ("tip", "gda", "transclip", "stata", "eszsl", "anchormix")


class Shots(Study):
    """Accuracy as more rows of each unseen class have known labels."""

    name = "shots"
    citation = "zslbench's own study"
    arms = [arm for method in METHODS for arm in Arm(method, method).sweep("shots", SHOTS)]
    metrics = ("acc", "t1")
    plot = "points"

    @classmethod
    def arms_for(cls, method: str) -> Sequence[Arm]:
        return Arm(method, method).sweep("shots", SHOTS)
