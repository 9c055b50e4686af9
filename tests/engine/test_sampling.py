import pytest
import torch

from zslbench import engine


@pytest.mark.parametrize("count", [8, 9, 16, 17, 100])
def test_a_batch_has_distinct_rows_and_every_row_is_equally_likely(count):
    torch.manual_seed(0)
    rows = engine.Rows(count, 8, torch.device("cpu"))
    rows.shuffle()
    draws = rows.draw(20_000)
    assert (draws.sort().values.diff() > 0).all()
    shares = draws.flatten().bincount() / draws.numel()
    torch.testing.assert_close(shares, torch.full((count,), 1 / count), rtol=0.1, atol=0)


def test_too_few_rows_fill_a_batch_by_repeating():
    (batch,) = engine.Rows(3, 6, torch.device("cpu")).draw(1)
    assert batch.bincount().tolist() == [2, 2, 2]


def test_classes_follow_the_shares_and_never_come_from_a_zero():
    torch.manual_seed(0)
    classes = engine.Classes(torch.tensor([4, 5, 6, 7, 8]))
    classes.set_shares(torch.tensor([0, 0.75, 0, 0.25, 0]))
    labels, counts = classes.draw(100, 100).unique(return_counts=True)
    assert labels.tolist() == [5, 7]
    assert counts[0].item() == pytest.approx(7500, abs=150)


def test_an_own_stream_restores_the_generator_of_every_gpu(monkeypatch):
    states = {0: "first", 1: "second"}
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_rng_state", states.get)
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda state, gpu: states.update({gpu: state}))
    with engine.own_random_stream():
        states.update({0: "seeded", 1: "seeded"})
    assert states == {0: "first", 1: "second"}
