"""A table hides nothing: other code, failed seeds, repeated runs and missing calibration."""

import json

import pytest

from zslbench.records import FAILURE_FILE, VALIDATION_FOLDER, Scores, sealed

LATER = "2026-02-01T00:00:00Z"
SUN = {"name": "SUN", "features": "vit"}
FIRST, SECOND = (60, 70, 80, 90), (50, 62, 68, 80)


@pytest.fixture
def rows(cli):
    def call(*args):
        result = cli(*args, "--format", "json")
        return result.err if result.code else json.loads(result.out)

    return call


def failed(record):
    return record.model_copy(update={"failure": "NaN", "last": Scores(), "oracle": Scores()})


def store(folder, record, name):
    (folder / record.id).mkdir(parents=True)
    (folder / record.id / name).write_bytes(sealed(record))


@pytest.mark.parametrize("features", ["res50", "vit"])
@pytest.mark.parametrize("other", [{"source_hash": "6" * 16}, {"method": "beta"}], ids=str)
def test_two_programs_are_never_one_row(cli, rows, saved, run, other, features):
    data = {**SUN, "features": features}
    edited = run(name="Ours", data=data, overrides={"lr": 1}, finished=LATER, **other)
    folder = saved(run(name="Ours"), edited, run("b"), run("b", data=data))
    ours = [r for r in rows("table", folder, "--average", "--all-code") if r["method"] == "Ours"]
    assert [row["Average_t1"] for row in ours] == [None, None]
    assert len({row["variant"] for row in ours}) == 2
    assert cli("table", folder, "--all-code", "--format", "markdown").out.count("| Ours") == 4
    assert "would mix" in rows("compare", "Ours", "b", folder, "--average", "--all-code")


def test_only_the_latest_code_is_shown_and_the_rest_is_counted(cli, rows, saved, run):
    def of(method, prior, **fields):
        code = {"method": method, "prior": prior}
        return run(prior=prior[:-1], code=code, source_hash=method + prior, **fields)

    old = [of("m1", "cpe1", t1=(99, 99)), of("m1", "uniform1"), of("m1", "cpe1", data=SUN)]
    folder = saved(*old, of("m2", "cpe1", t1=(10, 20), finished=LATER), run("b"))
    assert [(r["method"], r["t1"]) for r in rows("table", folder)] == [("alpha", 15), ("b", 70)]
    assert "left out: 3" in cli("table", folder).err
    assert "left out: 1" in rows("table", folder, "--dataset", "SUN")
    assert len(rows("table", folder, "--all-code")) == 5
    undone = old[0].model_copy(update={"revised": run(finished="2027-01-01T00:00:00Z").finished})
    assert rows("table", folder, saved(undone), "--method", "alpha+cpe")[0]["t1"] == 99


def test_a_row_with_failed_seeds_says_so_and_is_not_ranked(cli, rows, saved, run):
    folder = saved(*(run("lucky", FIRST, seed=n) for n in (0, 2, 4)), run("b", SECOND))
    for seed in (1, 3):
        store(folder / "failed", failed(run("lucky", seed=seed)), FAILURE_FILE)
    for flags in ([], ["--average"]):
        text = cli("table", folder, "--columns", "t1", "--format", "markdown", *flags).out
        assert "75.0 ± 0.0 !" in text and "**75" not in text
        assert "Seeds 1 and 3 of lucky with prior cpe failed on CUB" in text
    assert [(r["n"], r["failed_seeds"]) for r in rows("table", folder)] == [(1, ""), (3, "1 3")]
    assert rows("compare", "lucky", "b", folder)[0]["low"] is None

    pack = folder.parent / "records.jsonl"
    assert cli("pack", folder, "--method", "lucky", "--out", pack).code == 0
    mended = saved(run("lucky", seed=1))
    assert [(r["n"], r["failed_seeds"]) for r in rows("table", pack, mended)] == [(4, "3")]


def test_a_row_whose_every_seed_failed_is_named(cli, saved, run):
    folder = saved(run("b"), failed(run("broken")), failed(run("broken", data=SUN)))
    warnings = cli("table", folder).err
    for dataset in ("CUB", "SUN"):
        assert f"Every seed of broken+cpe (preset=fast) failed on {dataset}" in warnings


def test_seeds_that_the_code_overrode_are_one_run(cli, rows, saved, run):
    same = [run("a", seed=n, own_seed=True, random_training=True) for n in range(3)]
    varied = [run("b", (n, 9), seed=n, own_seed=True) for n in (1, 2)]
    folder = saved(*same, *varied)
    assert [(row["n"], row["t1_std"]) for row in rows("table", folder)] == [(1, None), (2, 0.3536)]
    assert cli("table", folder, "--columns", "t1").out.count("sets a seed of its own") == 1


@pytest.mark.parametrize("luck", [{"random_training": True}, {"skew": 10}, {"shots": 1}], ids=str)
def test_one_seed_cannot_be_tested_where_the_seed_matters(rows, saved, run, luck):
    first, second = (
        [run("a", FIRST, seed=seed, **luck), run("b", SECOND, seed=seed, **luck)] for seed in (0, 1)
    )
    row = rows("compare", "a", "b", saved(*first, second[0]))[0]
    assert (row["difference"], row["low"], row["p"]) == (10, None, 1)
    assert "cannot be tested" in row["sentence"]
    assert rows("compare", "a", "b", saved(*first, *second))[0]["p"] < 0.01


def test_a_seed_of_numpys_is_seen_by_the_very_same_answers_and_losses(rows, saved, run):
    alike = {"random_training": True, "predictions_hash": "1"}
    other_losses = [{"epoch": 1, "seconds": 1, "losses": {"fit": 1}}]
    records = [run(**alike), run(seed=1, **alike), run(seed=2, history=other_losses, **alike)]
    assert rows("table", saved(*records))[0]["seeds"] == "0 2"


def test_a_file_that_a_plugin_reads_counts_as_its_code(rows, saved, run):
    old = run(t1=(1, 1), id="runOLD", files_hash="OLD")
    new = run(id="runNEW", files_hash="NEW", finished=LATER)
    folder = saved(old, new, failed(run(seed=1, finished=LATER)))
    assert [(row["t1"], row["failed_seeds"]) for row in rows("table", folder)] == [(70, "1")]
    assert len(rows("table", folder, "--all-code")) == 2


def test_an_earlier_record_of_one_unseen_class_has_no_t1(rows, saved, run):
    [row] = rows("table", saved(run(t1=(100,), format=3)))
    assert (row["t1"], row["u"]) == (None, 50)


def test_runs_for_calibration_are_shown_only_when_asked_for(rows, saved, run):
    folder = saved(run(offset=1))
    store(folder / VALIDATION_FOLDER, run(split="val", offset=1), "record.json")
    assert [row["split"] for row in rows("table", folder)] == ["test"]
    assert [row["split"] for row in rows("table", folder, "--split", "val")] == ["val"]


def test_a_table_says_that_the_data_was_too_small_to_calibrate(cli, saved, run):
    folder = saved(*(run(method, uncalibrated="It has two seen classes.") for method in "ab"))
    for flags in ([], ["--layout", "paper"]):
        text = cli("table", folder, "--columns", "h", "--format", "markdown", *flags).out
        assert text.count("for calibration on CUB. It has two seen classes.") == 1


def test_other_code_meets_calibrated_rows_in_t1_but_not_in_h(cli, rows, saved, run):
    theirs = run("theirs", SECOND, external=True)
    for others in ([], [run("plain")]):
        folder = saved(run("a", FIRST, offset=1), theirs, *others)
        for pair, gap in ((("a", "theirs"), 10), (("theirs", "a"), -10)):
            [row] = rows("compare", *pair, folder)
            assert (row["metric"], row["difference"]) == ("t1", gap)
            assert "CUB (calibrated)" in row["sentence"]
            assert "did not calibrate theirs on CUB" in row["sentence"]
        assert [row["h"] is not None for row in rows("table", folder)] == [True] * (2 + len(others))
        shown = rows("table", folder, "--layout", "paper")
        has_h = [("calibrated" in r["table"], bool(r["CUB_h"])) for r in shown if r["external"]]
        assert has_h == [(False, True), (True, False)]
        text = cli("table", folder, "--columns", "h", "--format", "markdown").out
        assert text.count("did not calibrate theirs on CUB") == 1


def test_a_new_name_wins_over_the_copy_in_a_pack(cli, rows, saved, run):
    record = run(name="Old")
    folder = saved(record)
    assert cli("pack", folder, "--out", folder / "z.records.jsonl").code == 0
    (folder / "0/record.json").write_bytes(sealed(record.model_copy(update={"name": "New"})))
    assert rows("table", folder)[0]["name"] == "New"
    assert cli("pack", folder, "--out", folder / "z.records.jsonl").code == 0
    assert rows("table", folder / "z.records.jsonl")[0]["name"] == "New"
