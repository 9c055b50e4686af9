"""Each phase of each epoch has a random stream of its own.

So evaluating cannot move training, and a checkpoint needs no generator state.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

import numpy as np

from zslbench.api.lazy import engine, torch

Phase = Literal["build", "prepare", "train", "prior", "evaluate", "diagnose"]


def seed_phase(seed: int, phase: Phase, epoch: int = 0) -> None:
    sequence = np.random.SeedSequence([seed, get_args(Phase).index(phase), epoch])
    for_torch, for_numpy, for_python = sequence.generate_state(3).tolist()
    # Before CUDA has started, `torch.manual_seed` would leave a seed waiting for the caller's GPUs.
    torch.default_generator.manual_seed(for_torch)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(for_torch)
    np.random.seed(for_numpy)
    random.seed(for_python)


@contextmanager
def own_randomness() -> Iterator[None]:
    """The caller's generators are afterwards as they were. A GPU must be in use already."""
    for_numpy, for_python = np.random.get_state(), random.getstate()
    try:
        with engine.own_random_stream():
            yield
    finally:
        np.random.set_state(for_numpy)
        random.setstate(for_python)
