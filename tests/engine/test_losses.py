import math

import torch

from zslbench import engine


def means_of(*steps):
    log = engine.LossLog()
    for step in steps:
        log.add({name: torch.tensor(float(value)) for name, value in step.items()})
    return {name: mean.item() for name, mean in log.means().items()}


def test_a_term_is_averaged_over_the_steps_that_have_it():
    assert means_of({"a": 1, "b": 10}, {"b": 20}, {"a": 3, "b": 30}) == {"a": 2, "b": 20}


def test_only_the_first_term_to_go_bad_is_not_finite():
    means = means_of({"a": 1, "b": math.inf, "c": math.nan}, dict.fromkeys("abc", math.nan))
    assert [name for name, mean in means.items() if not math.isfinite(mean)] == ["b"]
