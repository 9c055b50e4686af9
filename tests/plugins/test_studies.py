"""Every built-in study, and users' own, through the command line on the tiny data set."""

import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from zslbench.data.demo import tiny_names_dataset
from zslbench.errors import RunError
from zslbench.registry import load_registry
from zslbench.runner import diagnostics
from zslbench.runner.execution import store
from zslbench.runner.planning import planner as planning

STUDIES = load_registry().studies
GAN = "epochs=2 warmup=1 iterations=2 hidden=8 cls_epochs=1 cls_epochs_gzsl=1 ver_epochs=1"
MAHALANOBIS = "epochs=1 min_steps=1 hidden=8 latent_dim=5 proj_dim=9"
DOCS = (Path(__file__).parents[2] / "docs/studies.md").read_text(encoding="utf-8")


def sets(assignments):
    return [f"--set={assignment}" for assignment in assignments.split()]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("results")


@pytest.fixture
def study(cli, out, tiny_dataset, monkeypatch):
    monkeypatch.setattr(planning, "load_dataset", lambda *args, **files: tiny_dataset)
    monkeypatch.setattr(diagnostics, "TSNE_ROWS", 2)
    return lambda *args: cli("study", *args, "--device", "cpu", "--eval-every", 0, "--out", out)


@pytest.fixture
def own(study, tmp_path):
    def run(body, *args):
        file = tmp_path / "own.py"
        head = 'from zslbench import *\nclass Own(Study):\n    name = "own"\n    '
        file.write_text(head + body, encoding="utf-8")
        return study("own", "--plugin", file, *args)

    return run


@pytest.mark.parametrize("name", sorted(STUDIES.keys() - {"pool-shapes", "shots"}))
def test_every_study_runs_and_is_documented(study, out, name):
    arms, flags = STUDIES[name].arms, sets(MAHALANOBIS if "mahalanobis" in name else GAN)
    flags.append("--no-calibrate")
    if name == "prior-shift":  # every arm can be planned, and two methods' arms are run
        assert f"{len(arms)} to run" in study(name, *flags, "--force", "--dry-run").out
        arms = [arm for arm in arms if arm.method in ("bivaegan", "anchormix")]
        flags += ["--method", "bivaegan,anchormix", *sets("n_bbse=20")]
    if name == "same-embedding":
        assert f"{len(arms)} to run" in study(name, "--no-calibrate", "--force", "--dry-run").out
        arms = [arm for arm in arms if arm.method in ("eszsl", "anchormix")]
        flags = ["--method", "eszsl,anchormix", "--no-calibrate"]
    result = study(name, *flags, "--format", "json")
    assert result.code == 0, result.err
    rows = json.loads(result.out)
    assert [row["arm"] for row in rows] == [arm.label for arm in arms]
    assert all(0 <= row[metric] <= 100 for row in rows for metric in STUDIES[name].metrics)
    if name in ("ape", "attribute-error"):
        assert all(row[name.replace("-", "_")] > 0 for row in rows)
    assert (out / f"studies/{name}-tiny-synthetic.png").read_bytes().startswith(b"\x89PNG")
    assert f"`{name}`" in DOCS


@pytest.fixture
def names_only(study, monkeypatch):
    data = tiny_names_dataset()
    monkeypatch.setattr(planning, "load_dataset", lambda *args, **files: data)


def test_pool_shapes_on_names_alone(study, names_only, out):
    result = study("pool-shapes", "--method", "nearest,eszsl", "--format", "json")
    assert result.code == 0, result.err
    assert re.findall(r"Left out: (\S+)", result.err) == ["--present", "eszsl"]
    keys = ("arm", "value", "skew", "n", "present", "pool_rows", "draws")
    assert [tuple(row[key] for key in keys) for row in json.loads(result.out)] == [
        ("nearest", "all", 1, 1, None, None, 1),
        ("nearest", "skew", 10, 3, None, None, 1),
        ("nearest", "few", 1, 1, "1-4", 64, 100),
    ]
    assert list(out.glob("studies/pool-shapes-tiny-names*.png")) and "`pool-shapes`" in DOCS
    refused = study("pool-shapes", "--method", "eszsl")
    assert refused.code == 2 and "learns from seen classes" in refused.err


def test_shots_on_names_alone(study, names_only, out):
    result = study("shots", "--method", "tip,eszsl", "--format", "json")
    assert result.code == 0, result.err
    rows = json.loads(result.out)
    assert [(row["arm"], row["shots"]) for row in rows] == [("tip", k) for k in (0, 1, 2, 4, 8, 16)]
    assert list(out.glob("studies/shots-tiny-names*.png")) and "`shots`" in DOCS
    names = {json.loads(file.read_bytes()).get("name") for file in out.glob("*/record.json")}
    assert names == {None}  # a study's name is not that of its runs


def test_pool_shapes_takes_any_method_and_prior(study):
    def planned(*flags):
        listing = study("pool-shapes", "--dry-run", "--seeds", "5", *flags).out
        return Counter(re.findall(r"tiny-(\w+-\w+)-s5", listing))

    assert planned() == {"eszsl-none": 3, "anchormix-none": 3}
    toys = Path(__file__).parents[1] / "toys.py"
    found = planned("--plugin", toys, "--method", "toy,closed", "--prior", "gt,votes")
    assert found == {"toy-gt": 3, "toy-votes": 3, "closed-none": 3}


VARIANT = """
from zslbench import Prior
from zslbench_plugins.methods.ivaegan import IVaeGan

class Mine(IVaeGan):
    name = "mine"

class Even(Prior):
    name = "even"
"""


@pytest.fixture
def planned(study, tmp_path):
    """The count of runs that a study plans for each method and prior."""
    (tmp_path / "mine.py").write_text(VARIANT)
    plugins = ["--plugin", tmp_path / "mine.py", "--plugin", Path(__file__).parents[1] / "toys.py"]

    def count(command):
        result = study(*command.split(), *plugins, "--no-calibrate", "--dry-run")
        return Counter(re.findall(r"tiny-(\w+-\w+)-s0", result.out)) or result.err

    return count


def pairs(methods, priors):
    return {f"{method}-{prior}": 1 for method in methods.split() for prior in priors.split()}


def test_a_comparison_adds_any_method_or_prior(planned):
    assert planned("prior-bias --method toy") == pairs("bivaegan ivaegan toy", "uniform cpe gt")
    assert planned("prior-bias --prior even") == pairs("bivaegan ivaegan", "uniform cpe gt even")
    narrowed = planned("prior-bias --method ivaegan,mine --prior gt,even")
    assert narrowed == pairs("ivaegan mine", "gt even")
    assert planned("prior-bias --method closed,ivaegan")["closed-none"] == 1
    assert "varies ver" in planned("attribute-error --method toy")
    assert "Unknown prior 'cpe'" in planned("mahalanobis-fusion --prior cpe")


def test_an_ablation_takes_a_subclass_in_place_of_its_base(planned):
    assert planned("pfa-ver --method mine") == {"mine-uniform": 1, "mine-cpe": 3, "mine-gt": 1}
    assert planned("pfa-ver --method mine,ivaegan --prior gt") == pairs("mine ivaegan", "gt")
    assert "only a subclass" in planned("pfa-ver --method toy")


def test_a_study_prints_its_claims_about_the_method_that_ran(own):
    body = """arms = [Arm(str(a), "eszsl", settings={"alpha": a, "gamma": 0}) for a in (0, 9)]
    claims = [Claim("Less ridge", Arm("other label", "eszsl", None, arms[0].settings), arms[1])]
from zslbench_plugins.methods.eszsl import Eszsl
class Mine(Eszsl):
    name = "mine"
"""
    first, second = json.loads(own(body, "--method", "mine", "--format", "json").out)
    assert [row["arm"] for row in (first, second)] == ["mine: 0", "mine: 9"]
    tables = own(body, "--method", "mine", "--format", "markdown").out
    assert re.findall(r"(\w+): Less ridge", tables) == ["mine"]
    assert f"{first['t1'] - second['t1']:+.1f}" in tables


def test_an_arm_sets_flags_of_the_run_unless_its_method_has_such_a_setting(own):
    body = """arms = [
        *Arm("flag", "eszsl", settings={"calibrate": True}).sweep("pool_rows", [9, 20]),
        Arm("both", "mine", settings={"draws": 7, "--draws": 2, "present": 3}),
    ]
class Mine(Method):
    name = "mine"
    class Settings(Settings):
        draws: int = setting(1, "Its own")
    def train_epoch(self, epoch, prior): pass
    def score(self, x, classes): return x[:, classes]
"""
    first, second, both = json.loads(own(body, "--format", "json").out)
    assert [(row["value"], row["calibrate"]) for row in (first, second)] == [(9, True), (20, True)]
    assert (both["draws"], both["present"], both["overrides"]) == (2, "3", '{"draws": 7}')
    assert "sets --pool-rows itself" in own(body, "--pool-rows", "5").err


@pytest.mark.parametrize(
    ("metric", "flags", "calibrated"),
    [
        ("t1", [], False),
        ("t1", ["--calibrate"], True),
        ("h", [], True),
        ("h", ["--no-calibrate"], False),
    ],
)
def test_a_study_calibrates_only_for_figures_that_need_it(own, metric, flags, calibrated):
    result = own(f'arms = [Arm("a", "eszsl")]; metrics = ["{metric}"]', *flags, "--format=json")
    assert json.loads(result.out)[0]["calibrate"] is calibrated


def test_a_study_of_names_alone_has_no_seen_columns(own, names_only):
    table = own('arms = [Arm("a", "nearest")]', "--present", "2", "--format", "markdown").out
    assert re.search(r"names only, 2 classes present\n(?s:.*)Arm +\| +T1 \| +ACC \| +n \|", table)


def test_an_arm_that_equals_the_preset_is_the_run_that_run_makes(study, cli):
    plain = cli("run", "--method=mahalanobis", "--device=cpu", "--eval-every=0", "--dry-run").out
    [run_id] = re.findall(r"tiny-mahalanobis-\S+", plain)
    for name, count in [("weights", 10), ("dimensions", 5), ("tsne", 2)]:
        listing = study(f"mahalanobis-{name}", "--dry-run").out
        assert listing.count(run_id) == 1 and f"{count} to run" in listing


def test_times_scales_the_value_that_the_preset_and_set_give(study):
    result = study("mahalanobis-dimensions", *sets(MAHALANOBIS), "--format", "json")
    assert [row["value"] for row in json.loads(result.out)] == [5, 9, 10, 5, 7, 10]


def test_the_example_in_the_docs(study, tmp_path):
    file = tmp_path / "ridge.py"
    file.write_text(re.search(r"```python\n(.*?)```", DOCS, re.DOTALL)[1], encoding="utf-8")
    table = study("ridge", "--plugin", file, "--seeds", "0,1", "--format", "markdown").out
    assert len(re.findall(r"alpha=\d +\| +[\d.]+ ± [\d.]+ \|", table)) == 4
    assert "searched" in table


def test_curves_over_one_setting_go_across_and_labels_stay_text(own):
    arms = '[p for n in ("_a $x^$", "b & c") for p in Arm(n, "eszsl").sweep("skew", [1, 3])]'
    result = own(f"arms = {arms}", "--format", "latex")
    assert result.code == 0
    assert result.out.count(r"b \& c") == 1 and "skew=3" in result.out


def test_data_sets_of_one_name_keep_a_plot_each(own, monkeypatch, tiny_dataset):
    folds = {"a": tiny_dataset, "b": replace(tiny_dataset, validation=tiny_dataset.seen[:2])}
    monkeypatch.setattr(planning, "load_dataset", lambda name, **files: folds[name])
    result = own('arms = [Arm("a", "eszsl")]', "--dataset", "a,b")
    assert len(set(re.findall("Plot: .*", result.err))) == 2


def test_a_failed_run_is_left_out_and_the_others_are_shown(own):
    broken = 'Arm("broken", "mahalanobis", settings={"lr": 1e30, "epochs": 1})'
    result = own(f'arms = [{broken}, Arm("fine", "eszsl")]', "--format", "json")
    assert result.code == 1 and "1 of 2 runs failed" in result.err
    assert [row["arm"] for row in json.loads(result.out)] == ["fine"]


def test_failed_seeds_are_marked_in_the_table_and_under_the_claims(own, monkeypatch):
    train = store.train

    def diverging(run, *args):
        if run.seed == 1 and run.method.name == "dap":
            raise RunError("It diverged.")
        return train(run, *args)

    monkeypatch.setattr(store, "train", diverging)
    body = 'arms = [Arm("a", "eszsl"), Arm("b", "dap")]; claims = [Claim("a wins", *arms)]'
    result = own(body, "--seeds", "0-2", "--no-calibrate", "--format", "markdown")
    assert result.code == 1 and "1 of 6 runs failed" in result.err
    assert "Seed 1 of dap failed on tiny" in result.out
    assert "a wins: seeds that failed on tiny are left out" in result.out


@pytest.mark.parametrize("plot", ["prior-bias", "prior", "attribute-error"])
def test_a_plot_whose_figures_a_method_lacks_is_empty_and_no_error(own, plot):
    assert own(f'arms = [Arm("a", "eszsl")]; plot = "{plot}"').code == 0


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("pfa-vr", "Did you mean 'pfa-ver'"),
        ("pfa-ver --set epoch=3", "Did you mean 'epochs'"),
        ("pfa-ver --set ivaegan.ver=0", "sets ver itself"),
        ("prior-shift --skew 10", "sets --skew itself"),
        ("prior-shift --method anchormix --prior bbse", "No arm"),
        ("prior-bias --skew 3,10", "one --skew"),
        ("prior-bias --method ivagan", "Did you mean 'ivaegan'"),
    ],
)
def test_bad_flags(study, args, message):
    result = study(*args.split())
    assert result.code == 2 and message in result.err


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("arms = []", "has no arm"),
        ('arms = [Arm("a", "eszsl").sweep("alpha", [1])]', "an instance of Arm"),
        ('arms = [Arm("a", "eszl")]', "Did you mean 'eszsl'"),
        ('arms = [Arm("a", "eszsl", {"alpha": 1})]', "valid string"),
        ('arms = [Arm("a", "eszsl", settings={"alpah": 1})]', "Did you mean 'alpha'"),
        ('arms = [Arm("a", "mahalanobis", settings={"fusion": Times(2)})]', "numeric setting"),
        ('arms = [Arm("a", "eszsl")] * 2', "twice"),
        ('arms = [Arm("a", "eszsl")]; metrics = ["T1"]', "should be 't1', 'u'"),
        ('arms = [Arm("a", "eszsl")]; plot = "score"', "should be 'scores'"),
        ('arms = [Arm("a", "eszsl")]; plot = "ape"', "needs a generator"),
    ],
)
def test_bad_declarations(own, body, message):
    result = own(body)
    assert result.code == 2 and message in result.err
