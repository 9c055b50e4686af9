import pytest
import torch

from zslbench import engine

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def full_precision_afterwards():
    yield
    torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("with_new_switches", [True, False])
def test_the_callers_precision_comes_back(with_new_switches, monkeypatch):
    if not with_new_switches:  # as in torch 2.6
        monkeypatch.delattr(type(torch.backends), "fp32_precision", raising=False)
    torch.set_float32_matmul_precision("medium")
    with engine.products_in("fp32", CPU):
        assert torch.get_float32_matmul_precision() == "highest"
    assert torch.get_float32_matmul_precision() == "medium"


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="needs a newer torch")
@pytest.mark.parametrize(("precision", "inside"), [("fp32", "ieee"), ("tf32", "tf32")])
def test_a_backends_own_switch_may_be_set(precision, inside):
    matmul = torch.backends.cuda.matmul
    matmul.fp32_precision = "tf32"
    with engine.products_in(precision, CPU):
        assert (matmul.fp32_precision, matmul.allow_tf32) == (inside, inside == "tf32")
    assert matmul.fp32_precision == "tf32"
