import torch

from zslbench.api import lazy


def test_the_lazy_names_behave_as_torchs_own():
    assert lazy.torch.__version__ == torch.__version__
    assert isinstance(torch.ones(1), lazy.Tensor | None) and not isinstance([1], lazy.Tensor)
    assert issubclass(torch.nn.Parameter, lazy.Tensor)
    assert lazy.Tensor([1, 2]).tolist() == [1, 2]
