import torch

from zslbench.engine import stepping


def test_a_gpus_start_up_is_counted_once(monkeypatch):
    clock, durations = [0], iter([30, 1])
    monkeypatch.setattr(stepping.time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(torch.cuda, "synchronize", lambda device: None)

    def epoch():
        clock[0] += next(durations)

    assert stepping.Stopwatch(torch.device("cuda"), 1).total(epoch, 600) == 30 + 599
