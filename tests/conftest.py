import os
from pathlib import Path

import pytest

# Tests run side by side on tiny data, where more threads only fight each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

REAL_DATA = Path(os.environ.get("ZSLBENCH_TEST_DATA", Path(__file__).parents[2] / "shared/data"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA.is_dir():
        pytest.skip("needs the real data sets: set ZSLBENCH_TEST_DATA")
    return REAL_DATA
