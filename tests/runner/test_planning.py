import shutil
from dataclasses import replace

import pytest
import torch

from zslbench import InputError, Prior, columns
from zslbench.runner import Execution, Grid, Planner, plan
from zslbench.runner.planning import planner
from zslbench.runner.planning.grid import read_flags


class NeedsGenerator(Prior):
    name = "greedy"
    needs_generator = True


class Refusing(Prior):
    name = "refusing"

    def initial(self, classes):
        raise InputError("No share for a class.")


def test_a_grid_is_a_product_in_which_an_inductive_method_runs_once(runs):
    planned = runs(method="toy, closed", prior="gt,uniform,gt", seeds="0,1", skew=[1, 10])
    assert len(planned) == (2 + 1) * 2 * 2
    assert {(run.method.name, run.prior_name) for run in planned} == {
        ("toy", "gt"),
        ("toy", "uniform"),
        ("closed", "none"),
    }


def test_defaults(run):
    planned = run(set={"epochs": 20})
    assert (planned.prior_name, planned.seed) == ("votes", 0)
    assert (planned.spec.preset, planned.spec.eval_every) == ("fast", 4)


@pytest.mark.parametrize(
    ("standard", "device", "presets"),
    [
        (None, "cuda", ["fast", "fast", "fast"]),
        ("CUB", "cuda", ["paper", "paper", "paper"]),
        ("FLO", "cuda", ["paper", "fast", "paper"]),
        ("CUB", "cpu", ["fast", "fast", "fast"]),
    ],
)
def test_paper_is_the_default_only_with_published_settings(
    toy, tiny_dataset, standard, device, presets
):
    data = replace(
        tiny_dataset, origin=tiny_dataset.origin.model_copy(update={"standard": standard})
    )
    only_on_cub = type(
        "OnCub", (toy,), {"paper": columns("CUB", rate=[0.1]), "default_prior": "gt"}
    )
    grid = Grid(method=["ivaegan", only_on_cub, "eszsl"], dataset=data, device=device)
    assert [run.spec.preset for run in Planner(Execution(executor="slurm")).plan(grid)] == presets


def test_unlabelled_rows_may_be_of_any_class(run, tiny_dataset):
    rows = tiny_dataset.test_seen
    data = replace(tiny_dataset, test_seen=rows[:0], unlabelled=rows)
    planned = run(dataset=data)
    assert len(planned.split.pool_classes) == 16 and planned.validation.spec.shape.pool == "mixed"
    assert len(run(dataset=data, pool="unseen").split.pool_classes) == 4
    assert len(run().split.pool_classes) == 4


def test_set_reaches_every_plugin_that_has_the_setting_or_the_one_named(run, runs):
    both = run(set=["rate=0.25", "epochs=6"])
    assert both.settings.rate == both.prior_settings.rate == 0.25
    assert both.spec.set == {"toy.rate": 0.25, "votes.rate": 0.25}
    assert run(set=both.spec.set).id == both.id
    one = run(set=["votes.rate=1", "rate=0.25"])
    assert (one.settings.rate, one.prior_settings.rate) == (0.25, 1)
    assert [r.spec.set for r in runs(method="toy,closed", set=["epochs=4"])] == [{"epochs": 4}, {}]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"method": "toyy"}, "Did you mean 'toy'"),
        ({"prior": "unifrom"}, "Did you mean 'uniform'"),
        ({"method": "closed", "prior": "unifrom"}, "Did you mean 'uniform'"),
        ({"set": ["epoch=3"]}, "Did you mean 'epochs'"),
        ({"set": ["votes.epochs=3"]}, "Unknown setting 'votes.epochs'"),
        ({"set": ["epochs=many"]}, "toy: Bad setting: epochs=many"),
        ({"set": ["epochs"]}, "name=value"),
        ({"set": ["epochs=2"]}, r"warm-up \(2 epochs\) is as long as the run"),
        ({"set": ["epochs=1", "warmup=0"]}, "has only one"),
        ({"prior": NeedsGenerator}, "needs a generator"),
        ({"prior": Refusing}, "No share for a class"),
        ({"method": "bivaegan", "prior": "none"}, "needs a prior"),
        ({"device": "gpu"}, "Unknown device"),
        ({"device": "mps"}, "Unknown device 'mps'.*cpu"),
        ({"device": f"cuda:{torch.cuda.device_count()}"}, "counts . CUDA GPUs"),
        ({"seeds": "0,x"}, "Bad --seeds 'x'"),
        ({"seeds": -1}, "Bad --seeds"),
        ({"skew": 0.5}, "Bad --skew"),
        ({"skew": "nan"}, "Bad --skew"),
        ({"pool": "all"}, "'unseen' or 'mixed'"),
        ({"method": None}, "Give --method"),
        ({"seed": 1}, "Did you mean 'seeds'"),
        ({"seeds": range(1000), "skew": range(1, 1000)}, "the limit is 100,000"),
        ({"diagnostics": "nothing"}, "Unknown diagnostic"),
    ],
)
def test_bad_input_is_refused_before_training(runs, flags, message):
    with pytest.raises(InputError, match=message):
        runs(**flags)


def test_a_model_that_would_hold_rows_is_refused_before_training(runs, toy):
    flags = {"method": type("Hoarding", (toy,), {"needs_rows": True}), "save_model": True}
    with pytest.raises(InputError, match="--keep-rows"):
        runs(**flags)
    assert runs(**flags, keep_rows=True)


def test_the_true_prior_is_refused_where_the_pool_has_unlabelled_rows(runs, tiny_dataset):
    rows = tiny_dataset.test_unseen
    data = replace(tiny_dataset, test_unseen=rows[:-3], unlabelled=rows[-3:])
    with pytest.raises(InputError, match="3 unlabelled rows"):
        runs(dataset=data, prior="gt")


def test_all_that_decides_a_result_changes_the_id(run, tiny_dataset):
    origin = tiny_dataset.origin
    hashes = ("features_hash", "semantics_hash", "fingerprint")
    datasets = [replace(tiny_dataset, origin=origin.model_copy(update={h: "0"})) for h in hashes]
    datasets.append(replace(tiny_dataset, validation=tiny_dataset.validation[1:]))
    datasets.append(replace(tiny_dataset, feature_names=tuple("abcdefghijklmnopqrstuvwx")))
    changes = [
        {},
        {"seeds": 1},
        {"prior": "uniform"},
        {"set": {"toy.rate": 0.1}},
        {"set": {"votes.rate": 0.1}},
        {"split": "val"},
        {"pool": "mixed"},
        {"skew": 2},
        {"eval_every": 1},
        {"preset": "paper"},
        {"calibrate": True},
        {"refine": True},
        {"present": 2},
        {"pool_rows": 9},
        {"pool_rows": 9, "draws": 2},
        *({"dataset": data} for data in datasets),
    ]
    assert len({run(**change).id for change in changes}) == len(changes)


def test_spellings_and_places_do_not_change_the_id(run, toys, tmp_path):
    moved = shutil.copy(toys, tmp_path / "moved.py")
    same = [
        {"set": ["rate=0.50"]},
        {"skew": "1"},
        {"eval_every": 2},
        {"precision": "bf16"},
        {"save_model": True},
        {"plugin": moved},
    ]
    assert {run(**flags).id for flags in same} == {run().id}


def test_a_folder_may_have_a_comma_in_its_name(tmp_path):
    (tmp_path / "a,b").mkdir()
    assert Grid(method="toy", dataset=f"{tmp_path}/a,b").dataset == (f"{tmp_path}/a,b",)
    assert Grid(method="toy", dataset="a,b").dataset == ("a", "b")


def test_a_data_set_is_loaded_once(runs, monkeypatch, tiny_dataset):
    loads = []
    monkeypatch.setattr(planner, "load_dataset", lambda d, **_: loads.append(d) or tiny_dataset)
    assert len(runs(dataset="here", method="toy,closed", seeds="0,1")) == 4
    assert loads == ["here"]


def test_a_grid_file_has_blocks_over_shared_defaults_and_flags_over_both(toys, tmp_path):
    file = tmp_path / "grid.toml"
    text = f"""\ufeff
        plugin = ['{toys}']
        seeds = [0, 1]
        eval-every = 0
        jobs = 2
        [set]
        epochs = 5
        votes.rate = 0.1
        [[grid]]
        method = "toy"
        skew = [1, 10]
        set = {{ warmup = 1 }}
        [[grid]]
        method = ["closed"]
        save_model = true
    """
    file.write_text(text, encoding="utf-8", newline="\r\n")
    grids, how = read_flags({"seeds": "7", "set": ["epochs=4"], "device": "cpu", "out": None}, file)
    toy_set = {"epochs": 4, "warmup": 1, "votes.rate": 0.1}
    assert [(r.method.name, r.spec.shape.skew, r.seed, r.spec.set) for r in plan(*grids)] == [
        ("toy", 1, 7, toy_set),
        ("toy", 10, 7, toy_set),
        ("closed", 1, 7, {}),
    ]
    assert (how.jobs, grids[0].eval_every, grids[1].save_model) == (2, 0, True)


@pytest.mark.parametrize(
    ("methods", "expected"),
    [
        ("b", [(1, "b")]),
        ("c,a", [(1, "a"), (2, "c", "a")]),
        ("c,new", [(1, "new"), (2, "c", "new")]),
    ],
)
def test_a_method_runs_in_the_blocks_that_name_it_or_else_in_all(tmp_path, methods, expected):
    file = tmp_path / "grid.toml"
    file.write_text("method = 'a,b'\n[[grid]]\nskew = 1\n[[grid]]\nskew = 2\nmethod = ['a', 'c']")
    grids, _ = read_flags({"method": methods}, file)
    assert [(*grid.skew, *grid.method) for grid in grids] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("method = toy", "not a TOML file"),
        ("methods = 'toy'", "Did you mean 'method'"),
        ("grid = 3", r"\[\[grid\]\]"),
        ("[[grid]]\nmethod = 'toy'\njobs = 2", "above the first"),
        ("method = 'toy'\nset = 3", "name=value"),
        ("method = []", "Bad --method"),
    ],
)
def test_a_bad_grid_file(tmp_path, text, message):
    (tmp_path / "grid.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_flags({}, tmp_path / "grid.toml")


def test_a_files_setting_for_one_plugin_reaches_no_other_and_gives_way_to_a_flag(toys, tmp_path):
    file = tmp_path / "grid.toml"
    file.write_text(f"plugin = '{toys}'\nset.toy.epochs = 9")

    def changed(**flags):
        return [run.spec.set for run in plan(*read_flags({"device": "cpu", **flags}, file)[0])]

    assert changed(method="toy,anchormix") == [{"epochs": 9}, {}]
    assert changed(method="anchormix") == [{}]
    assert changed(method="toy", set="epochs=4") == [{"epochs": 4}]


def test_a_run_in_two_grids_keeps_what_either_asks_for(toys):
    flags = {"method": "closed", "plugin": toys, "device": "cpu"}
    [merged] = plan(Grid(**flags, save_model=True), Grid(**flags))
    assert merged.spec.save_model


def test_a_setting_may_select_other_preset_values(run, toy):
    class Slowed(toy):
        @classmethod
        def selected_by(cls, settings, preset, dataset):
            return {"rate": 0.1} if settings.epochs > 6 else {}

    selected = run(method=Slowed, prior="uniform", set={"epochs": 9})
    assert (selected.settings.rate, selected.spec.set) == (0.1, {"epochs": 9})
    undone = run(method=Slowed, prior="uniform", set={"epochs": 9, "rate": 0.5, "warmup": 2})
    assert (undone.settings.rate, undone.spec.set) == (0.5, {"epochs": 9, "rate": 0.5})
