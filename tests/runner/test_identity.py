"""A run's id names the code that ran: all of it, and nothing else."""

import importlib
import os
import sys
import time
from pathlib import Path
from types import ModuleType

import pytest

import zslbench
from zslbench import RunError
from zslbench.registry import load_registry
from zslbench.runner import Execution, execute, train
from zslbench.runner.planning.identity import sources_of

MINE = '''
import importlib, zslbench
from kit import scale
from loose import one

class Mine(zslbench.Method):
    """Least squares."""
    name = "mine"

    def train_epoch(self, epoch, prior):
        import late
        named = importlib.import_module("named")
        self.w = self.task.x.pinverse() @ self.task.class_vectors[self.task.y]
        return {"factor": scale() * one.FACTOR * late.FACTOR * named.FACTOR * 1}

    def score(self, x, classes):
        return x @ self.w @ self.task.class_vectors[classes].T
'''
USED = {
    "plugin/mine.py": MINE,
    "lib/kit/scales.py": "from .deep.base import BASE\ndef scale():\n    return BASE * 1\n",
    "lib/kit/deep/__init__.py": "READY = 1\n",
    "lib/kit/deep/base.py": "BASE = 1\n",
    "lib/loose/one.py": "FACTOR = 1\n",
    "lib/late.py": "FACTOR = 1\n",
    "lib/named.py": "FACTOR = 1\n",
}
UNUSED = {
    "lib/kit/__init__.py": "from .scales import scale\nfrom .other import OTHER\n",
    "lib/kit/other.py": "OTHER = 1\n",
    "lib/loose/two.py": "FACTOR = 1\n",
    "plugin/neighbour.py": "FACTOR = 1\n",
}


@pytest.fixture
def project(tmp_path, monkeypatch, run):
    """A plugin with helpers. `plan` plans it as a new process would."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.chdir(tmp_path)
    for name, text in (USED | UNUSED).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "lib")

    def forget():
        for name in list(sys.modules):
            if name.partition(".")[0] in ("kit", "loose", "late", "named"):
                del sys.modules[name]

    def plan(fresh=True):
        if fresh:
            forget()
        return run(method="mine", plugin="plugin/mine.py")

    yield plan
    forget()


def edit(name):
    """Its last 1 becomes 2."""
    Path(name).write_text("2".join(Path(name).read_text().rsplit("1", 1)))


def test_each_file_that_is_used_makes_a_new_run_and_no_other_does(project):
    for name in USED | UNUSED:
        before = project().id
        edit(name)
        assert (project().id != before) == (name in USED), name


def test_a_module_that_only_passes_a_name_on_counts_too(project):
    ids = set()
    for name in ("pi", "tau"):
        Path("lib/late.py").write_text(f"from math import {name} as FACTOR")
        ids.add(project().id)
    assert len(ids) == 2


def test_comments_docstrings_and_layout_make_no_new_run(project):
    before = project().id
    for name, text in USED.items():
        changed = text.replace("Least squares.", "Other words.").replace(" = ", "  =  ")
        Path(name).write_text(f'"""Why."""\n# How.\n\n{changed}', newline="\r\n")
    assert project().id == before


def test_only_the_parts_of_the_engine_that_a_method_uses_count(toy):
    def names(method):
        return {file.name for file in sources_of(method, None, False).texts}

    generative = names(load_registry().method("bivaegan"))
    assert {"critic.py", "optimisers.py", "bivaegan.py", "metrics.py"} <= generative
    assert not {"ivaegan.py", "eszsl.py", "fetch.py", "slurm.py", "refinement.py"} & generative
    assert not {"critic.py", "kmeans.py"} & (names(toy) | names(load_registry().method("eszsl")))


@pytest.mark.parametrize("name", ["plugin/mine.py", "lib/kit/deep/base.py"])
def test_an_edit_after_loading_does_not_rename_the_old_code(project, name):
    planned = project()
    edit(name)
    [old] = execute([planned], Execution(out="out"))
    [same_process] = execute([project(fresh=False)], Execution(out="out"))
    [new] = execute([project()], Execution(out="out"))
    factors = {each.record.id: each.record.history[0].losses for each in (old, same_process, new)}
    assert factors == {old.record.id: {"factor": 1}, new.record.id: {"factor": 2}}


def test_an_edit_before_a_late_import_fails_the_run(project):
    planned = project()
    edit("lib/late.py")
    with pytest.raises(RunError, match=r"late\.py was edited after the run was planned"):
        train(planned)


@pytest.mark.parametrize("name", ["lib/kit/scales.py", "lib/kit/deep/base.py"])
def test_an_edit_between_import_and_planning_is_noticed(project, caplog, name):
    importlib.import_module("kit")
    edit(name)
    os.utime(name, (time.time() + 1,) * 2)
    assert project(fresh=False).id != project().id
    assert f"{Path(name).name} has changed since Python imported it" in caplog.text


def test_a_module_with_a_computed_name_is_reported(project, caplog):
    Path("plugin/mine.py").write_text(MINE.replace('"named"', '"NAMED".lower()'))
    train(project())
    assert "its id does not cover" in caplog.text and "named.py" in caplog.text


def test_a_method_with_no_file_is_named_by_its_code(run, monkeypatch):
    cell = """
def helper(x):
    return x * FACTOR + {shift}

class Cell(zslbench.Method):
    name = "cell"
    def train_epoch(self, epoch, prior): pass
    def score(self, x, classes): return helper(x)[:, : len(classes)] * {sign}
"""

    def run_id(factor=1, shift=0, sign=1, remark=""):
        monkeypatch.setitem(sys.modules, "notebook", notebook := ModuleType("notebook"))
        vars(notebook).update(zslbench=zslbench, FACTOR=factor)
        exec(remark + cell.format(shift=shift, sign=sign), vars(notebook))
        return run(method=notebook.Cell).id

    assert run_id() == run_id(remark="# why\n\n")
    assert len({run_id(), run_id(factor=2), run_id(shift=1), run_id(sign=-1)}) == 4


def test_runs_whose_prior_read_other_shares_share_no_row(tiny_dataset, toy, tmp_path):
    class FromFile(zslbench.Prior):
        name = "from-file"

        def initial(self, classes):
            return list(map(float, (tmp_path / "shares").read_text().split()))

    for seed, shares in enumerate(["0.4 0.1 0.3 0.2", "0.1 0.4 0.3 0.2"]):
        (tmp_path / "shares").write_text(shares)
        zslbench.run(method=toy, prior=FromFile, dataset=tiny_dataset, seeds=seed, out=tmp_path)
    assert zslbench.results(tmp_path).n.tolist() == [1, 1]
