import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

# Tests run side by side on tiny data, where more threads only fight each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Output wraps at COLUMNS, which readline may also have set where os.environ does not see it.
os.environ.pop("COLUMNS", None)
os.unsetenv("COLUMNS")

TOYS = Path(__file__).with_name("toys.py")
REAL_DATA = Path(os.environ.get("ZSLBENCH_TEST_DATA", Path(__file__).parents[2] / "shared/data"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session", autouse=True)
def own_state_folder(tmp_path_factory):
    """`label` and `predict` remember there what they have written."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA.is_dir():
        pytest.skip("needs the real data sets: set ZSLBENCH_TEST_DATA")
    return REAL_DATA


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and returns its `code`, `out` and `err`."""
    from zslbench.cli import main

    def call(*args):
        capsys.readouterr()
        code = main([str(arg) for arg in args])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return call


@pytest.fixture(scope="session")
def browser():
    """One Chromium for all the tests: the system's own, driven by Playwright."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    if not program:
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def visit(browser):
    """Opens a file's address in a new tab. No script may fail, and no page may load anything."""
    context = browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])
    errors, requests = [], []
    context.on("weberror", lambda event: errors.append(event.error.stack))
    context.on("request", lambda request: requests.append(request.url))

    def open_tab(address, width=1300, height=800):
        assert address.startswith("file://")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.goto(address)
        return page

    yield open_tab
    context.close()
    assert errors == []
    assert [url for url in requests if not url.startswith(("file://", "data:"))] == []


@pytest.fixture(scope="session")
def tiny_dataset():
    from zslbench.data.demo import tiny_dataset

    return tiny_dataset()


@pytest.fixture(scope="session")
def toys():
    return TOYS


@pytest.fixture(scope="session")
def toy():
    """The class, for tests to subclass."""
    from zslbench.registry import load_registry

    return load_registry([TOYS]).method("toy")


@pytest.fixture
def runs(tiny_dataset):
    """Plans a grid, by default of `toy` on the tiny data set."""
    from zslbench.runner import Grid, plan

    def make(**flags):
        defaults = {"method": "toy", "dataset": tiny_dataset, "plugin": TOYS, "device": "cpu"}
        return plan(Grid(**defaults | {"calibrate": False} | flags))

    return make


@pytest.fixture
def run(runs):
    def make(**flags):
        [only] = runs(**flags)
        return only

    return make


@pytest.fixture
def toy_command(tmp_path):
    """`zslbench run`'s arguments for the toys on the demo data, into `tmp_path/out`."""
    return ["run", "--plugin", TOYS, "--device", "cpu", "--no-calibrate", "--out", tmp_path / "out"]
