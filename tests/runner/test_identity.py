"""A run's id names the code that ran: all of it, and nothing else."""

import importlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import torch

import zslbench
import zslbench_plugins
from zslbench.records import latest_code, read_records
from zslbench.runner import Execution, execute
from zslbench.runner.planning import identity
from zslbench.support import reads
from zslbench_plugins.methods.anchormix import AnchorMix
from zslbench_plugins.methods.bivaegan import BiVaeGan
from zslbench_plugins.methods.eszsl import Eszsl
from zslbench_plugins.vaegan import Gan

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
    "lib/kit/__init__.py": "from .scales import scale\nVERSION = 1\n",
    "lib/kit/scales.py": "from .deep.base import BASE\ndef scale():\n    return BASE * 1\n",
    "lib/kit/deep/__init__.py": "READY = 1\n",
    "lib/kit/deep/base.py": "BASE = 1\n",
    "lib/loose/one.py": "FACTOR = 1\n",
    "lib/late.py": "FACTOR = 1\n",
    "lib/named.py": "FACTOR = 1\n",
}
UNUSED = {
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


def test_two_helpers_that_swap_their_code_make_a_new_run(project):
    ids = set()
    for late, named in ("12", "21"):
        Path("lib/late.py").write_text(f"FACTOR = {late}")
        Path("lib/named.py").write_text(f"FACTOR = {named}")
        ids.add(project().id)
    assert len(ids) == 2


@pytest.mark.parametrize(
    ("raised", "renamed"),
    [
        (Eszsl, {"eszsl", "variant"}),
        (AnchorMix, {"anchormix", "fvaegan anchor"}),
        (BiVaeGan, {"bivaegan", "ivaegan"}),
        (Gan, {"bivaegan", "ivaegan", "fvaegan", "fvaegan anchor"}),
        (identity, "all"),
    ],
)
def test_a_number_renames_the_runs_that_rest_on_it(run, tmp_path, monkeypatch, raised, renamed):
    variant = tmp_path / "variant.py"
    variant.write_text(
        "from zslbench_plugins.methods.eszsl import Eszsl\nclass Variant(Eszsl): name = 'variant'"
    )
    grids = {name: {"method": name} for name in ("eszsl", "anchormix", "toy")}
    grids |= {name: {"method": name} for name in ("bivaegan", "ivaegan", "fvaegan")}
    grids["variant"] = {"method": "variant", "plugin": variant}
    grids["fvaegan anchor"] = {"method": "fvaegan", "prior": "anchor"}
    before = {name: run(**flags).id for name, flags in grids.items()}
    monkeypatch.setattr(raised, "RESULTS_VERSION" if raised is identity else "revision", 1000)
    found = {name for name, flags in grids.items() if run(**flags).id != before[name]}
    assert found == (set(grids) if renamed == "all" else renamed)


def test_an_edited_copy_names_itself_until_its_digest_is_refreshed(tmp_path):
    for package in (zslbench, zslbench_plugins):
        shutil.copytree(package.__path__[0], tmp_path / package.__name__)
    digest_file = tmp_path / "zslbench/runner/planning" / identity.DIGEST_FILE.name
    digest_file.write_text(identity.product_digest())
    script = (
        "from zslbench.runner.planning.identity import *\n"
        "from zslbench_plugins.methods.eszsl import Eszsl\n"
        "print(source_hash(Sources([Eszsl])), product_digest())"
    )

    def hashes_after(edits):
        for name, line in edits.items():
            (tmp_path / name).write_text(f"{(tmp_path / name).read_text('utf-8')}{line}\n", "utf-8")
        command = [sys.executable, "-c", script]  # which imports from its working folder first
        return subprocess.check_output(command, cwd=tmp_path, text=True).split(maxsplit=1)

    training = "zslbench/runner/training/loop.py"
    plain, _ = hashes_after({training: "# A comment.", "zslbench/cli/run.py": "EDITED = 1"})
    core, _ = hashes_after({training: "EDITED = 1"})
    plugin, digest = hashes_after({"zslbench_plugins/embedding.py": "EDITED = 1"})
    assert len({plain, core, plugin}) == 3
    digest_file.write_text(digest)
    assert hashes_after({})[0] == plain


def test_a_class_that_type_has_made_is_named_by_its_code(run):
    def made(factor):
        members = {"name": "made", "score": lambda self, x, classes: factor * x}
        return run(method=type("Made", (Eszsl,), members)).id

    assert made(1) == made(1) != made(2)


@pytest.mark.parametrize("name", ["plugin/mine.py", "lib/kit/deep/base.py"])
def test_an_edit_after_loading_does_not_rename_the_old_code(project, name):
    planned = project()
    edit(name)
    [old] = execute([planned], Execution(out="out"))
    [same_process] = execute([project(fresh=False)], Execution(out="out"))
    [new] = execute([project()], Execution(out="out"))
    factors = {each.record.id: each.record.history[0].losses for each in (old, same_process, new)}
    assert factors == {old.record.id: {"factor": 1}, new.record.id: {"factor": 2}}


def test_an_edit_before_a_late_import_gives_the_run_another_id(project):
    planned = project()
    edit("lib/late.py")
    [edited] = execute([planned], Execution(out="out"))
    Path("lib/late.py").write_text(USED["lib/late.py"])
    [undone] = execute([project()], Execution(out="out"))
    assert edited.record.id != undone.record.id == planned.id
    assert [each.record.history[0].losses["factor"] for each in (edited, undone)] == [2, 1]


@pytest.mark.parametrize("name", ["lib/kit/scales.py", "lib/kit/deep/base.py"])
def test_an_edit_between_import_and_planning_is_noticed(project, caplog, name):
    importlib.import_module("kit")
    edit(name)
    os.utime(name, (time.time() + 1,) * 2)
    assert project(fresh=False).id != project().id
    assert f"{Path(name).name} has changed since Python imported it" in caplog.text


def test_an_edit_before_the_runner_is_imported_is_noticed(project):
    script = (
        "import pathlib, sys, time\n"
        "sys.path += ['lib', 'plugin']\n"
        "import mine\n"
        "time.sleep(0.05)\n"  # file times are coarser than the clock
        "pathlib.Path('lib/kit/deep/base.py').write_text('BASE = 2')\n"
        "from zslbench.runner.planning.sources import Sources\n"
        "Sources([mine.Mine])"
    )
    done = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)
    assert "base.py has changed since Python imported it" in done.stderr


def test_a_module_with_a_computed_name_counts_too(project):
    Path("plugin/mine.py").write_text(MINE.replace('"named"', '"NAMED".lower()'))
    first, again = (execute([project()], Execution(out="out"))[0] for _ in range(2))
    edit("lib/named.py")
    [edited] = execute([project()], Execution(out="out"))
    assert again.cached and edited.record.id != first.record.id
    assert edited.record.history[0].losses == {"factor": 2}


READER = """
import functools, pathlib, numpy, zslbench

def read():
    return float(numpy.loadtxt(pathlib.Path(__file__).with_name("factor" + ".txt")))
{preamble}

class Reader(zslbench.Method):
    name = "reader"
    Settings = zslbench.TrainingSettings

    def prepare(self):
        self.factor = {factor}

    def train_epoch(self, epoch, prior):
        with open("log", "a+") as log:
            print(epoch, file=log)
        if epoch and pathlib.Path("stop").exists():
            raise KeyboardInterrupt
        return dict(factor=self.factor)

    def score(self, x, classes):
        return x[:, classes]
"""


@pytest.fixture
def reader(run, tmp_path, monkeypatch):
    """Runs a plugin that reads a file of its folder, and gives whether it was cached, and what."""
    monkeypatch.chdir(tmp_path)

    def outcome(content, folder="plugin", preamble="", factor="read()", **flags):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, "reader.py").write_text(READER.format(preamble=preamble, factor=factor))
        Path(folder, "factor.txt").write_text(str(content))
        planned = run(method="reader", plugin=f"{folder}/reader.py", set="epochs=2", **flags)
        [found] = execute([planned], Execution(out="out", checkpoint_every=0))
        assert Path("out", found.record.id).is_dir()
        return found.cached, found.record.history[-1].losses["factor"]

    return outcome


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"preamble": "ONCE = read()", "factor": "ONCE"},
        {"preamble": "read = functools.cache(read)"},
    ],
    ids=["as it trains", "as it is imported", "once"],
)
def test_editing_a_file_that_a_plugin_reads_makes_a_new_run(reader, how):
    assert [reader(1, seeds=seed, **how) for seed in (0, 1, 1)] == [(0, 1), (0, 1), (True, 1)]
    assert reader(2, seeds=1, **how) == (False, 2)
    assert sorted(zslbench.results("out", all_code=True).n) == [1, 2]
    assert reader(1, seeds=1, **how) == (True, 1)
    assert reader(3, "copy", seeds=1, **how) == (False, 3)


COMPILED = {
    "h5py": "with h5py.File('factor', 'r') as file: return file['x'][0]",
    "pandas": "return pandas.read_parquet('factor').x[0]",
    "pyarrow.parquet": "return pyarrow.parquet.read_table('factor')['x'][0].as_py()",
    "safetensors.numpy": "return safetensors.numpy.load_file('factor')['x'][0]",
    "safetensors.torch": "return safetensors.torch.load_file('factor')['x'].item()",
}


def write_factor(library, value):
    module, column = importlib.import_module(library), {"x": np.array([float(value)])}
    if library == "h5py":
        with module.File("factor", "w") as file:
            file.update(column)
    elif library == "safetensors.numpy":
        module.save_file(column, "factor")
    elif library == "safetensors.torch":
        module.save_file({"x": torch.tensor(column["x"])}, "factor")
    elif library == "pandas":
        module.DataFrame(column).to_parquet("factor")
    elif library == "torch":
        module.save(column, "factor")
    else:
        module.write_table(importlib.import_module("pyarrow").table(column), "factor")


@pytest.mark.parametrize("library", COMPILED)
def test_a_file_that_compiled_code_reads_counts_too(reader, library):
    found = []
    for value in (1, 1, 2):
        write_factor(library, value)
        found.append(reader(0, preamble=f"import {library}\ndef read():\n    {COMPILED[library]}"))
    assert found == [(False, 1), (True, 1), (False, 2)]


def test_a_library_that_is_imported_late_is_heard_too(reader):
    write_factor("h5py", 1)
    script = (
        "from zslbench.support import reads\n"
        "with reads.watching(files := {}):\n"
        "    import h5py\n"
        "    h5py.File('factor').close()\n"
        "print(*files)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "factor\n"


@pytest.mark.parametrize("library", [*COMPILED, "torch"])
def test_a_file_that_compiled_code_wrote_first_is_no_input(reader, library):
    with reads.watching(files := {}):
        write_factor(library, 1)
        Path("factor").read_bytes()
    assert "factor" not in files


def test_a_run_does_not_resume_across_an_edit_of_its_data(reader):
    Path("stop").touch()
    with pytest.raises(KeyboardInterrupt):
        reader(1)
    Path("stop").unlink()
    assert reader(2) == (False, 2)


@pytest.mark.parametrize("edited", ["code", "data"])
def test_an_edit_that_is_undone_makes_its_runs_the_latest_again(reader, edited):
    for value in ("1", "2", "1"):
        reader(1, factor=value) if edited == "code" else reader(value)
    [latest] = latest_code(read_records(Path("out"))[0])
    assert latest.history[0].losses == {"factor": 1}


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
        notebook = ModuleType("notebook")
        monkeypatch.setitem(sys.modules, "notebook", notebook)
        vars(notebook).update(zslbench=zslbench, FACTOR=factor)
        exec(remark + cell.format(shift=shift, sign=sign), vars(notebook))
        return run(method=notebook.Cell).id

    assert run_id() == run_id(remark="# why\n\n")
    assert len({run_id(), run_id(factor=2), run_id(shift=1), run_id(sign=-1)}) == 4


def test_a_method_with_no_file_is_named_by_what_it_imports_as_it_runs(run, project):
    class Local(Eszsl):
        name = "local"

        def prepare(self):
            import late

            self.factor = late.FACTOR

    before = run(method=Local).id
    edit("lib/late.py")
    assert run(method=Local).id != before


def test_runs_whose_prior_read_other_shares_share_no_row(tiny_dataset, toy, tmp_path):
    class FromFile(zslbench.Prior):
        name = "from-file"

        def initial(self, classes):
            return list(map(float, (tmp_path / "shares").read_text().split()))

    for seed, shares in enumerate(["0.4 0.1 0.3 0.2", "0.1 0.4 0.3 0.2"]):
        (tmp_path / "shares").write_text(shares)
        zslbench.run(method=toy, prior=FromFile, dataset=tiny_dataset, seeds=seed, out=tmp_path)
    assert zslbench.results(tmp_path).n.tolist() == [1, 1]
