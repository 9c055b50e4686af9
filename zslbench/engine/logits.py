"""How cosines between rows and class names become logits."""

from torch import Tensor

from zslbench.engine.preprocess import class_means, unit

CLIP_SCALE, ROUNDING = 100.0, 2.5
SAMPLED_ROWS = 1024
# What the variance within classes is taken to be, as a share of all, where few rows share a class.
USUAL_SHARE = 0.12


def logit_scale(rows: Tensor, names: Tensor) -> float:
    """Logits per unit of cosine, such that rows with the same nearest name differ by one logit.

    Vision-language models give about CLIP's 100, and sentence encoders far less. A result within a
    factor of 2.5 of 100 is rounded to it, so that methods made for CLIP run as published.
    """
    sample = rows[:: 1 + len(rows) // (SAMPLED_ROWS + 1)]
    if not len(sample) or len(names) < 2:
        return CLIP_SCALE
    cosines = unit(sample) @ (names - names.mean(0)).T
    found, groups = cosines.argmax(1).unique(return_inverse=True)
    within = (cosines - class_means(cosines, groups, len(found))[groups]).square().sum()
    of_one_row = USUAL_SHARE * cosines.square().sum() / len(sample)
    freedom = (len(sample) - len(found) + 1) * (len(names) - 1)
    scale = ((within + of_one_row) / freedom).clamp(min=1e-8).rsqrt().item()
    return CLIP_SCALE if CLIP_SCALE / ROUNDING < scale < CLIP_SCALE * ROUNDING else scale
