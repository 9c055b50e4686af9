from zslbench import Arm, Study

GENERATORS = ("fvaegan", "tfvaegan", "bivaegan", "ivaegan")
PRIORS = {
    **dict.fromkeys(GENERATORS, ("uniform", "cpe", "bbse", "em", "anchor", "gt")),
    "anchormix": ("none", "uniform", "cpe", "em", "gt"),
}


class PriorShift(Study):
    """Accuracy and prior bias as the unseen classes grow uneven."""

    name = "prior-shift"
    citation = "zslbench's own study"
    arms = [
        point
        for method, priors in PRIORS.items()
        for prior in priors
        for point in Arm(method, method, prior).sweep("skew", [1, 3, 10, 30])
    ]
    metrics = ("t1", "pb")
