import pytest
import torch

from zslbench import engine

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def full_precision_afterwards():
    yield
    torch.set_float32_matmul_precision("highest")


def test_the_callers_precision_comes_back():
    torch.set_float32_matmul_precision("medium")
    with engine.products_in("fp32", CPU):
        assert torch.get_float32_matmul_precision() == "highest"
    assert torch.get_float32_matmul_precision() == "medium"


@pytest.mark.parametrize(("precision", "inside"), [("fp32", "ieee"), ("tf32", "tf32")])
def test_a_backends_own_switch_may_be_set(precision, inside):
    matmul = torch.backends.cuda.matmul
    matmul.fp32_precision = "tf32"
    with engine.products_in(precision, CPU):
        assert (matmul.fp32_precision, matmul.allow_tf32) == (inside, inside == "tf32")
    assert matmul.fp32_precision == "tf32"


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_cuda_neither_convolves_in_tf32_nor_sums_in_bf16(precision):
    def switches():
        cublas, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
        sums_in_bf16 = cublas.allow_bf16_reduced_precision_reduction
        return cudnn.conv.fp32_precision, cudnn.allow_tf32, sums_in_bf16

    with engine.products_in(precision, CPU):
        assert switches() == ("ieee", False, False)
    assert switches() == ("tf32", True, True)  # torch's defaults
