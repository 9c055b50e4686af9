"""A linear map whose penalty follows from the data."""

import torch
from torch import Tensor

RIDGES = [10 ** (power / 2) for power in range(-8, 3)]


def ridge_regression(inputs: Tensor, targets: Tensor) -> Tensor:
    """W between the centred rows, with the ridge that best predicts each row from the others."""
    inputs, centred = (inputs - inputs.mean(0)).double(), (targets - targets.mean(0)).double()
    left, singular, right = torch.linalg.svd(inputs, full_matrices=False)
    projected = left.T @ centred

    def leave_one_out_error(ridge: Tensor) -> Tensor:
        kept = singular.square() / (singular.square() + ridge)
        leverage = left.square() @ kept + 1 / len(inputs)
        residuals = centred - (left * kept) @ projected
        return (residuals / (1 - leverage)[:, None]).square().sum()

    ridges = singular.new_tensor(RIDGES)
    errors = torch.stack([leave_one_out_error(ridge) for ridge in ridges])
    ridge = ridges.take(errors.argmin())
    return ((right.T * singular / (singular.square() + ridge)) @ projected).to(targets.dtype)
