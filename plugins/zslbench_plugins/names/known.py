"""What known rows may say when only some classes have any."""

from zslbench.api.lazy import Tensor, torch


def add_evidence(
    logits: Tensor, evidence: Tensor, has_shots: Tensor, by_sum: bool = False
) -> Tensor:
    """logits + evidence, which only chooses among the classes that have shots.

    Any row is somewhat like any shot, so those classes would otherwise take the others' rows. The
    others keep their distance from the best of them or, `by_sum`, their probability.
    """
    total, level = logits + evidence, torch.logsumexp if by_sum else torch.amax
    before, after = (level(each.where(has_shots, -torch.inf), 1) for each in (logits, total))
    return total.where(has_shots, logits + (after - before)[:, None])
