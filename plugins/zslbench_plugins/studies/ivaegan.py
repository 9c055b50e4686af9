"""The experiments of the I-VAEGAN paper."""

from zslbench import Arm, Claim, Study

PRIORS = ("uniform", "cpe", "gt")
NEITHER = {"pfa": False, "ver": False}
VISUAL = {"classifier_input": "visual"}

PFA_ALONE = Arm("PFA", "ivaegan", "cpe", {"ver": False})


def with_both(prior: str) -> Arm:
    return Arm("PFA + VER", "ivaegan", prior)


def with_neither(prior: str) -> Arm:
    """Bi-VAEGAN with I-VAEGAN's settings. The method `bivaegan` has presets of its own."""
    return Arm("Neither", "ivaegan", prior, NEITHER)


def beats(text: str, better: str, worse: str, published: str = "") -> Claim:
    """That one prior beats another. `text` has a place for each."""
    higher, lower = with_both(better), with_both(worse)
    return Claim(text.format(better, worse), higher, lower, published, needs_uneven_pool=True)


class PriorBias(Study):
    """Accuracy against prior bias."""

    name = "prior-bias"
    citation = "I-VAEGAN, Tables 1 and 3"
    arms = [Arm(method, method, prior) for method in ("bivaegan", "ivaegan") for prior in PRIORS]
    metrics = ("t1", "pb")
    plot = "prior-bias"
    claims = [
        Claim(
            "I-VAEGAN loses less than Bi-VAEGAN under a wrong prior",
            with_neither("gt"),
            with_neither("uniform"),
            by_more_than=(with_both("gt"), with_both("uniform")),
            published="2.3 on AWA2, from gt to uniform",
            needs_uneven_pool=True,
        ),
        beats("Accuracy falls as prior bias grows: {} beats {}", "gt", "uniform", "33.2 on AWA2"),
        beats("Accuracy falls as prior bias grows: {} beats {}", "gt", "cpe", "9.4 on AWA2"),
        beats("{} beats {} on an uneven pool", "cpe", "uniform", "23.8 on AWA2"),
        beats("{} beats {} on an uneven pool", "cpe", "bbse"),
    ]


class SplitPriors(Study):
    """Separate priors for Bi-VAEGAN's generator and its unseen critic."""

    name = "split-priors"
    citation = "I-VAEGAN, Table 2"
    arms = [
        Arm("G: gt, D_u: gt", "bivaegan", "gt"),
        Arm("G: gt, D_u: uniform", "bivaegan", "gt", {"du_prior": "uniform"}),
        Arm("G: uniform, D_u: gt", "bivaegan", "gt", {"g_prior": "uniform"}),
        Arm("G: gt, D_u: cpe", "bivaegan", "gt", {"du_prior": "cpe"}),
        Arm("G: cpe, D_u: gt", "bivaegan", "gt", {"g_prior": "cpe"}),
    ]
    metrics = ("t1",)


class Ablation(Study):
    """I-VAEGAN with and without PFA and VER."""

    name = "pfa-ver"
    citation = "I-VAEGAN, Tables 6 and 7"
    arms = [
        with_neither("uniform"),
        with_neither("cpe"),
        PFA_ALONE,
        with_both("cpe"),
        with_both("gt"),
    ]
    claims = [
        Claim(
            "I-VAEGAN beats Bi-VAEGAN",
            with_both("cpe"),
            with_neither("cpe"),
            published="0.5 on CUB and 3.0 on AWA2",
        ),
        Claim("PFA helps", PFA_ALONE, with_neither("cpe"), published="0.3 on CUB and 0.1 on AWA2"),
        Claim("VER helps", with_both("cpe"), PFA_ALONE, published="0.2 on CUB and 2.9 on AWA2"),
        Claim(
            "VER lowers the attribute error",
            PFA_ALONE,
            with_both("cpe"),
            published="lower in Figures 7 and 8",
            metric="attribute_error",
        ),
    ]


class PfaInVisualSpace(Study):
    """PFA under each prior, classifying in visual space alone."""

    name = "pfa-visual"
    citation = "I-VAEGAN, Table 8"
    arms = [
        Arm(label, "ivaegan", prior, {**VISUAL, "pfa": pfa})
        for prior in PRIORS
        for label, pfa in (("Without PFA", False), ("With PFA", True))
    ]


class PfaWeight(Study):
    """The weight of the pseudo-conditional critic."""

    name = "lambda-u2"
    citation = "I-VAEGAN, Figure 7"
    arms = Arm("ivaegan", "ivaegan", "cpe").sweep("lambda_u2", [0, 0.01, 0.03, 0.09, 0.3, 1])
    metrics = ("t1", "h")


class SyntheticRows(Study):
    """The number of synthetic rows per unseen class."""

    name = "n-syn"
    citation = "I-VAEGAN, Figure 9"
    arms = Arm("ivaegan", "ivaegan", "cpe").sweep("n_syn", [100, 300, 1000, 3000, 5000])
    metrics = ("t1", "h")


class RegressionError(Study):
    """The error of regressed attributes, with and without VER."""

    name = "attribute-error"
    citation = "I-VAEGAN, Figures 7 and 8"
    arms = [
        Arm(f"{method} {'with' if ver else 'without'} VER", method, settings={"ver": ver})
        for method in ("ivaegan", "bivaegan", "tfvaegan", "free")
        for ver in (False, True)
    ]
    metrics = ("t1", "h")
    plot = "attribute-error"


class AccumulatedPriorError(Study):
    """Accumulated prior error by class."""

    name = "ape"
    citation = "I-VAEGAN, Figure 4"
    arms = [Arm(method, method, "cpe", VISUAL) for method in ("bivaegan", "ivaegan")]
    metrics = ("t1", "pb")
    plot = "ape"


class EstimatedPrior(Study):
    """The estimated prior against the true one."""

    name = "prior-estimate"
    citation = "I-VAEGAN, Figures 5 and 6"
    arms = [Arm(method, method, "cpe") for method in ("bivaegan", "ivaegan")]
    metrics = ("t1", "pb")
    plot = "prior"
