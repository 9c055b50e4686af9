"""A plugin of several files, loaded by its path."""

import shutil
from pathlib import Path

import pytest

import zslbench
from zslbench import InputError
from zslbench.registry import load_registry
from zslbench.runner import Execution, execute

METHOD = """
import zslbench
{top}

class Mine(zslbench.Method):
    name = "{name}"

    def train_epoch(self, epoch, prior):
        {late}
        return dict(value=value)

    def score(self, x, classes):
        return x[:, classes]
"""
LAYOUTS = {
    "beside": ("from utils import value", "pass", "utils.py"),
    "late": ("", "import utils; value = utils.value", "utils.py"),
    "import_module": (
        "import importlib",
        "value = importlib.import_module('utils').value",
        "utils.py",
    ),
    "computed": (
        "from importlib import import_module",
        "value = import_module('UTILS'.lower()).value",
        "utils.py",
    ),
    "relative": ("from .utils import value", "pass", "utils.py"),
    "plain folder": ("import parts.utils", "value = parts.utils.value", "parts/utils.py"),
    "package": ("import parts.utils as u", "value = u.value", "parts/utils.py parts/__init__.py"),
    "by its name": ("from {name}.utils import value", "pass", "utils.py __init__.py"),
}


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, value, layout="beside"):
        top, late, others = LAYOUTS[layout]
        texts = dict.fromkeys(others.split(), f"value = {value}")
        texts["method.py"] = METHOD.format(top=top.format(name=name), late=late, name=name)
        texts["train.py"] = "raise SystemExit('a script, which no plugin imports')"
        for file, text in texts.items():
            Path(name, file).parent.mkdir(exist_ok=True, parents=True)
            Path(name, file).write_text(text)

    return write


def values(planned, **how):
    return [each.record.history[0].losses["value"] for each in execute(planned, Execution(**how))]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_plugin_gets_its_own_modules_and_an_edit_makes_a_new_run(write, runs, layout):
    write("one", 1, layout), write("two", 2, layout)
    flags = {"method": "one,two", "plugin": ["one", "two/method.py"]}
    before = runs(**flags)
    assert values(before) == [1, 2]
    write("two", 3, layout)
    after = runs(**flags)
    assert values(after) == [1, 3] and after[0].id == before[0].id
    assert not list(Path().rglob("__pycache__"))


def test_workers_and_saved_models_load_them_too(write, runs, tiny_dataset):
    write("one", 1), write("two", 2, "late")
    planned = runs(method="one,two", plugin=["one", "two"], save_model=True)
    assert values(planned, jobs=1, threads=1) == [1, 2]
    moved = shutil.move("one", "elsewhere")
    assert runs(method="one", plugin=moved)[0].id == planned[0].id
    model = zslbench.load_model(Path("results", planned[0].id), plugin=moved, device="cpu")
    assert len(model.predict(tiny_dataset.features[:3])) == 3


def test_a_folder_offers_all_its_plugins_unless_a_hook_chooses(write):
    write("one", 1)
    Path("one/other.py").write_text("from method import Mine\nclass Other(Mine): name = 'other'")
    registry = load_registry(["one"])
    assert issubclass(registry.method("other"), registry.method("one")) and not registry.failures
    Path("one/__init__.py").write_text(
        "import zslbench\nfrom .other import Other\n"
        "@zslbench.hookimpl\ndef register_methods(register): register(Other)"
    )
    assert load_registry(["one"]).methods.keys() & {"one", "other"} == {"other"}


def test_no_neighbour_hides_the_standard_library_or_zslbench(write):
    write("one", 1)
    Path("one/utils.py").write_text("import json, zslbench, numpy\nvalue = json.loads('1')")
    Path("one/numpy").mkdir()
    for name in ("json", "zslbench"):
        Path(f"one/{name}.py").write_text("1 / 0")
    assert load_registry(["one/method.py"]).failures == []


def test_a_folder_without_a_plugin_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="no plugin file in"):
        load_registry([tmp_path])


def test_no_other_code_runs_under_the_name_that_a_given_file_has(write, runs):
    write("eszsl", 1)
    with pytest.raises(InputError, match="zslbench already has a method of this name"):
        runs(method="eszsl", plugin="eszsl")
