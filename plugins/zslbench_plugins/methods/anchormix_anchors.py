"""Anchors from attributes: where the other classes say that a class with its vector should lie."""

from zslbench.api.lazy import Tensor, engine, torch

# The regression reads at most this many classes, so its cost is linear in their number.
SUPPORT_CLASSES = 2048
ROWS_FOR_DOUBLE_NOISE = 400


def class_kernel(vectors: Tensor, gamma: float, among: Tensor | None = None) -> Tensor:
    """A Gaussian kernel on the centred roots of the class vectors, for the columns `among`."""
    roots = engine.unit(vectors.abs().sqrt().copysign(vectors))
    directions = engine.unit(roots - roots.mean(0))
    others = directions if among is None else directions[among]
    return (gamma * (directions @ others.T - 1)).exp()


def leave_one_out(kernel: Tensor, noise: Tensor, means: Tensor) -> Tensor:
    """Each row of `means` as kernel regression predicts it from all the others."""
    precision = torch.linalg.inv_ex(kernel + noise.diag()).inverse  # `inv` waits for the device
    return means - precision @ means / precision.diagonal()[:, None]


def regress(vectors: Tensor, gamma: float, noise: Tensor, means: Tensor) -> Tensor:
    """Every class's anchor, from the least noisy `means` of the first classes, but for its own."""
    support = noise.argsort(stable=True)[:SUPPORT_CLASSES]
    kernel, noise, means = class_kernel(vectors, gamma, support), noise[support], means[support]
    anchors = kernel @ torch.linalg.solve_ex(kernel[support] + noise.diag(), means).result
    anchors[support] = leave_one_out(kernel[support], noise, means)
    return anchors


def trust(errors: Tensor, doubt: float) -> Tensor:
    """(I + doubt · C / c)⁻¹, where C is the scatter of `errors` and c its mean eigenvalue."""
    scatter = errors.T @ errors
    identity = torch.eye(len(scatter), device=scatter.device)
    return torch.linalg.inv(identity + doubt * scatter / scatter.diagonal().mean().clamp(min=1e-12))
