"""`zslbench study claims`: which arms it runs, and how it judges their differences."""

import csv
import json
from pathlib import Path

import pytest
from scipy.stats import ttest_rel

from zslbench import Arm, Claim, Study
from zslbench.data.demo import generate
from zslbench.experiments.claims import claim_files, claimed_arms, judge, match_arms
from zslbench.records import read_records
from zslbench.registry import load_registry
from zslbench.runner.planning import planner as planning

STUDIES = load_registry().studies.values()
COLUMNS = [
    "paper",
    "claim",
    "published",
    "dataset",
    "difference",
    "low",
    "high",
    "seeds",
    "verdict",
]
OWN = """
from zslbench import Arm, Claim, Study

class Own(Study):
    name = "own"
    citation = "Own paper, Table 1"
    arms = [Arm(str(a), "eszsl", settings={"alpha": a, "gamma": 0}) for a in (0, 9)]
    claims = [%s]
"""
A, B, C, D = (Arm(name, "eszsl", settings={"alpha": at}) for at, name in enumerate("ABCD"))


@pytest.fixture
def claims(cli, tmp_path, tiny_dataset, monkeypatch):
    monkeypatch.setattr(planning, "load_dataset", lambda *args, **files: tiny_dataset)
    return lambda *args: cli("study", "claims", *args, "--device", "cpu", "--out", tmp_path)


@pytest.fixture
def own(claims, tmp_path):
    def run(claim, *args):
        (tmp_path / "own.py").write_text(OWN % claim, encoding="utf-8")
        return claims("--plugin", tmp_path / "own.py", "--method", "eszsl", *args)

    return run


@pytest.fixture(scope="module")
def record():
    return read_records(Path(__file__).parents[1] / "stored-v3")[0][0]


def verdict(record, claim, *figures):
    """Each of `figures` is one arm's T1 by seed."""

    def run(seed, t1):
        last = record.last.model_copy(update={"t1": t1})
        return record.model_copy(update={"seed": seed, "last": last})

    arm_runs = [
        (arm, [run(seed, t1) for seed, t1 in by_seed.items()])
        for arm, by_seed in zip(claim.arms, figures, strict=True)
    ]
    study = type("Own", (Study,), {"name": "own", "claims": [claim]})
    [found] = judge([study], [arm_runs], "last")
    return found.row()


def test_the_interval_is_that_of_a_paired_t_test(record):
    higher, lower = [61, 72, 53, 84], [60, 70, 52, 81]
    row = verdict(record, Claim("", A, B), dict(enumerate(higher)), dict(enumerate(lower)))
    assert (row["low"], row["high"]) == pytest.approx(
        ttest_rel(higher, lower).confidence_interval(), abs=1e-4
    )
    assert (row["difference"], row["seeds"], row["verdict"]) == (1.75, 4, "holds")


@pytest.mark.parametrize(
    ("lower", "expected"),
    [
        ({0: 55, 1: 66, 2: 75.5}, "reversed"),
        ({0: 45, 1: 66, 2: 69}, "undecided"),
        ({0: 40}, "undecided"),  # one seed
        ({0: 40, 1: 50, 2: 60}, "undecided"),  # no spread to judge by
    ],
)
def test_a_verdict_needs_an_interval_that_excludes_zero(record, lower, expected):
    assert verdict(record, Claim("", A, B), {0: 50, 1: 60, 2: 70}, lower)["verdict"] == expected


def test_only_seeds_that_every_arm_has_are_compared(record):
    row = verdict(record, Claim("", A, B), {0: 99, 1: 60, 2: 70}, {2: 67, 1: 59, 3: 0})
    assert (row["difference"], row["seeds"]) == (2, 2)


def test_a_claim_can_compare_two_differences(record):
    claim = Claim("", A, B, by_more_than=(C, D))
    assert verdict(record, claim, {0: 90}, {0: 60}, {0: 80}, {0: 73})["difference"] == 23


def test_the_arms_of_a_built_in_claim_differ_in_one_thing():
    for claim in (claim for study in STUDIES for claim in study.claims):
        for a, b in zip(claim.arms[::2], claim.arms[1::2], strict=True):
            changed = {name for name, _ in a.settings.items() ^ b.settings.items()}
            changed |= {"prior"} if a.prior != b.prior else set()
            assert a.method == b.method
            assert len(changed) == 1 or changed == {"pfa", "ver"}


def test_every_claim_is_judged_and_written(claims, tmp_path):
    short = "epochs=2 warmup=1 iterations=2 hidden=8 cls_epochs=1 cls_epochs_gzsl=1 ver_epochs=1"
    short += " min_steps=1 n_bbse=20"
    flags = [f"--set={setting}" for setting in short.split()]
    result = claims(*flags, "--seeds", "0,1", "--skew", 4, "--eval-every", 0, "--format", "json")
    assert result.code == 0, result.err
    with (tmp_path / "claims.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == COLUMNS == list(json.loads(result.out)[0])
    assert [row["claim"] for row in rows] == [c.text for study in STUDIES for c in study.claims]
    assert {(row["paper"], row["seeds"], row["dataset"]) for row in rows} == {
        ("I-VAEGAN", "2", "tiny, skew 4"),
        ("Mahalanobis VAEGAN", "2", "tiny, skew 4, calibrated"),  # whose claims are about H
    }
    assert "VER helps" in (tmp_path / "claims.md").read_text("utf-8")


def test_an_even_pool_does_not_test_the_claims_about_priors(claims, monkeypatch):
    data = generate("even", [20] * 12, [20] * 4, attributes=6, width=24, noise=0.4, gap=0.1)
    monkeypatch.setattr(planning, "load_dataset", lambda *args, **files: data)
    even = claims("--method", "ivaegan", "--dry-run")
    uneven = claims("--method", "ivaegan", "--skew", 10, "--dry-run")
    assert "15 to run" in even.out and "Try --skew 10" in even.err
    assert "40 to run" in uneven.out


def test_a_plugins_claim_is_judged_alike_from_the_command_and_from_stored_runs(own, tmp_path):
    for skew in (3, 5, 3):  # each command keeps the verdicts of the others
        result = own("Claim('Less <b>ridge', *arms)", "--skew", skew, "--seeds", "0-2")
        assert result.code == 0, result.err
    written = (tmp_path / "claims.csv").read_text("utf-8")
    assert written.count("Own paper,Less <b>ridge") == 2
    assert r"Less \<b\>ridge" in (tmp_path / "claims.md").read_text("utf-8")

    studies = [load_registry([tmp_path / "own.py"]).study("own")]
    stored = match_arms(claimed_arms(studies), read_records(tmp_path)[0])
    assert claim_files(judge(studies, stored, "last"))["claims.csv"] == written


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ("'text'", "an instance of Claim"),
        ("Claim('x', arms[0], 'B')", "an instance of Arm"),
        ("Claim('x', *arms, metric='t2')", "t2"),
    ],
)
def test_a_faulty_claim_is_named(own, claim, message):
    result = own(claim)
    assert result.code != 0 and message in result.err
