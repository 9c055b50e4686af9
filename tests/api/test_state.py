import numpy as np
import torch
from safetensors.torch import load, save

from zslbench import Stateful


class Model(Stateful):
    def __init__(self):
        self.net = torch.nn.Linear(2, 1)
        self.tied = self.net
        self.optimiser = torch.optim.Adam(self.net.parameters())
        self._rows = torch.ones(3, 2)

    def step(self):
        self.optimiser.zero_grad()
        self.net(self._rows).square().sum().backward()
        self.optimiser.step()


def test_public_attributes_survive_safetensors():
    model, copy = Model(), Model()
    model.step()
    model.count, model.rate, model.done = 3, 0.1, True
    model.array, model.view = np.arange(3)[::-1], torch.arange(6.0).view(2, 3).T[1:]
    copy.load_state_dict(load(save(model.state_dict())))
    assert (copy.count, copy.rate, copy.done) == (3, 0.1, True)
    assert copy.array.tolist() == [2, 1, 0]
    assert copy.view.tolist() == [[1, 4], [2, 5]]
    assert torch.equal(copy.net.weight, model.net.weight)


def test_a_saved_model_has_no_optimiser_and_no_rows():
    model = Model()
    model.step()
    assert {key.partition(".")[0] for key in model.state_dict(training=False)} == {"net", "tied"}


def test_a_subclass_adds_to_what_its_bases_leave_out():
    class Base(Stateful):
        not_saved = ("rows",)

    class Variant(Base):
        not_saved = ("cache",)

    part = Variant()
    part.rows, part.cache, part.weight = 1, 2, 3
    assert list(part.state_dict()) == ["weight.@number"]
