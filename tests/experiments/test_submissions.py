"""`zslbench leaderboard`, on submissions that are sound, mistaken or doctored."""

import csv
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from zslbench.cli import main
from zslbench.data.demo import tiny_names_dataset
from zslbench.data.formats.stored import write_stored
from zslbench.errors import InputError
from zslbench.records import Record, read_record, sealed, text_hash

PAGES = ["tables.md", "names-only.md"]
# Each run is made once, under the name that the tests call it by.
RUNS = {
    "own": "--method closed",
    "plain": "--method toy",
    "skewed": "--method toy --skew 10",
    "mixed": "--method toy --pool mixed",
    "drawn": "--method toy --present 2-3 --pool-rows 30 --draws 3",
    "shots": "--method toy --shots 2",
    "calibrated": "--method toy --calibrate --refine",
    "oracle": "--method toy --prior gt",
    "told": '--method toy --prior shares --set table={"13":5,"14":1,"15":3,"16":2}',
    "names": "--method nearest --dataset names",
    "val": "--method toy --split val",
}


@pytest.fixture(scope="module")
def made(tmp_path_factory, tiny_dataset, toys):
    """A data root, and a folder for each of RUNS."""
    top = tmp_path_factory.mktemp("made")
    write_stored(tiny_dataset, top / "data/tiny")
    write_stored(tiny_names_dataset(), top / "data/names")
    for name, flags in RUNS.items():
        usual = [] if "--dataset" in flags else ["--dataset", "tiny"]
        usual += ["--data-root", top / "data", "--plugin", toys]
        usual += ["--device", "cpu", "--precision", "fp32", "--out", top / "out" / name]
        assert main(["run", *map(str, usual), *flags.split()]) == 0
        for file in (top / "out" / name).glob("*/record.json"):
            if name == "val" or read_record(file).split == "test":
                shutil.copytree(file.parent, top / name)
    return top


@pytest.fixture
def board(made, cli, tmp_path, monkeypatch):
    """Gives the command, in a checkout with one run of the project's own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("zslbench.data.ingest.fetch.fetch", lambda *_: pytest.fail("it downloaded"))
    keep(made / "own")

    def command(*flags):
        usual = [] if "--data-root" in flags else ["--data-root", made / "data"]
        return cli("leaderboard", *usual, *flags)

    return command


@pytest.fixture
def submit(made, board):
    def copy(run, name="mine"):
        return Path(shutil.copytree(made / run, Path("leaderboards/submissions", name)))

    return copy


@pytest.fixture
def score(made, board, cli):
    """Submits a run's predictions as those of other code."""

    def store(run, name, *flags, dataset="tiny"):
        data = ["--dataset", dataset, "--data-root", made / "data"]
        out = ["--name", name, "--out", "leaderboards/submissions/mine"]
        assert cli("score", made / run / "predictions.csv", *data, *out, *flags).code == 0

    return store


def keep(run):
    """As a record of the project's own."""
    (folder := Path("leaderboards/records", run.name)).mkdir(parents=True)
    shutil.copy(run / "record.json", folder)


def doctor(run, changes):
    """Changes values by their paths, and mends the id and the checksum as a forger would."""
    values = json.loads((run / "record.json").read_bytes())
    for path, value in changes.items():
        *parents, last = [int(p) if p.lstrip("-").isdecimal() else p for p in path.split(".")]
        place = values
        for parent in parents:
            place = place[parent]
        place[last] = value
    if "id" not in changes:
        names = [values["data"]["name"], values["method"], values["prior"], f"s{values['seed']}"]
        values["id"] = "-".join([*names, text_hash(repr(changes).encode())[:12]])
    (run / "record.json").write_bytes(sealed(Record.model_validate(values)))


def rewrite(run, change):
    lines = (run / "predictions.csv").read_bytes().splitlines(keepends=True)
    content = b"".join(change(lines))
    (run / "predictions.csv").write_bytes(content)
    doctor(run, {"predictions_hash": text_hash(content)})


def reverse_classes(run):
    record = read_record(run / "record.json")
    lists = {name: values[::-1] for name, values in record.classes if values}
    doctor(run, {f"classes.{name}": values for name, values in lists.items()})
    doctor(run, {"validation": record.validation[::-1]})


def assert_refused(result, reason, name="mine"):
    assert result.code == 2
    [line] = [line for line in result.err.splitlines() if line.startswith("  ")]
    assert line.startswith(f"  {Path('leaderboards/submissions', name)}") and reason in line
    assert not Path("leaderboards/tables.md").exists()


def rows():
    return list(csv.DictReader(Path("leaderboards/results.csv").read_text("utf-8").splitlines()))


def tables():
    return "".join(Path("leaderboards", name).read_text("utf-8") for name in PAGES)


def test_a_record_may_list_its_classes_in_any_order(board, submit):
    reverse_classes(submit("skewed"))
    assert board().code == 0


@pytest.mark.parametrize("name", sorted(RUNS.keys() - {"own", "val", "told"}))
def test_a_sound_run_shows_what_was_recomputed_and_no_more(board, submit, name):
    run = submit(name)
    record = read_record(run / "record.json")
    (run / "README.md").write_text("How it was made.")
    file = run / "predictions.csv"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    result = board()
    assert (result.code, result.err) == (0, "")
    own, new = sorted(rows(), key=lambda row: row["submitted"])
    assert (own["submitted"], own["variant"], new["submitted"]) == ("False", "", "True")
    assert own["seconds"] and own["ausuc"]
    for metric in ("t1", "acc", "u", "s", "h"):
        figure = getattr(record.last, metric)
        assert new[metric] == ("" if figure is None else str(round(figure, 4)))
    assert not any(new[key] for key in ("pb", "ausuc", "seconds", "offset", "spread"))
    assert not any("_oracle" in key for key in new)
    assert f"| {record.method} (submitted" in tables() and "its submitter's word" in tables()
    assert ("gt†" in tables()) == (name == "oracle")


@pytest.mark.parametrize("run", ["plain", "mixed", "drawn", "names"])
def test_other_codes_predictions_are_submitted_under_a_name(board, score, run):
    score(run, "A|B <i>", dataset="names" if run == "names" else "tiny")
    assert board().code == 0
    assert r"| A\|B \<i\> (submitted)‡" in tables()


def test_figures_that_cannot_be_checked_never_reach_a_table(board, submit):
    run = submit("calibrated")
    assert board().code == 0
    before = tables(), rows()
    claims = {"oracle.t1": 100, "last.ausuc": 100, "last.pb": 0.01, "seconds": 0, "offset": 9}
    doctor(run, claims | {"spread": 0.01})
    assert board().code == 0 and (tables(), rows()) == before


@pytest.mark.parametrize(
    ("run", "changes", "reason"),
    [
        *[("plain", {f"last.{m}": 99.9}, f"99.9 for last.{m}") for m in ("t1", "acc", "u", "h")],
        ("plain", {"last.s": None}, "None for last.s"),
        ("names", {"last.h": 99.9}, "99.9 for last.h, but its predictions and data give None"),
        ("plain", {"classes.zsl.-1": 1.5}, "1.5 for classes.zsl[15]"),
        ("plain", {"classes.gzsl.0": 1.5}, "1.5 for classes.gzsl[0]"),
        ("plain", {"classes.test_rows.0": 1}, "1 for classes.test_rows[0]"),
        ("drawn", {"by_draw.1.t1": 1.5}, "1.5 for by_draw[1].t1"),
        ("drawn", {"by_draw": []}, "0 for the length of by_draw"),
        ("drawn", {"draws": 100}, "100 draws, and its predictions 3"),
        ("drawn", {"seed": 1}, "no zsl prediction"),
        ("drawn", {"present": None}, "no zsl prediction"),
        ("skewed", {"seed": 1}, "no zsl prediction"),
        ("skewed", {"skew": 1}, "no zsl prediction"),
        ("plain", {"skew": 10}, "It predicts 148 rows"),
        ("plain", {"skew": 0}, "Bad --skew"),
        ("plain", {"pool": "mixed"}, "classes.true_prior[0]"),
        ("mixed", {"pool": "unseen"}, "classes.true_prior[0]"),
        ("val", {}, "validation classes"),
        ("val", {"split": "test"}, "no zsl prediction"),
        ("plain", {"data.features_hash": "0"}, "its features_hash is '0'"),
        ("plain", {"data.semantics_hash": "0"}, "its semantics_hash is '0'"),
        ("plain", {"data.fingerprint": "0"}, "its fingerprint is '0'"),
        ("plain", {"data.standard": "CUB"}, "its standard is 'CUB'"),
        ("plain", {"data.synthetic": False}, "its synthetic is False"),
        ("plain", {"data.features": "res101"}, "res101"),
        ("plain", {"validation": ["1", "2"]}, "validation classes are not those"),
        ("plain", {"predictions_hash": None}, "no hash of its predictions"),
        ("plain", {"predictions_hash": "0"}, "not the file that its run wrote"),
        ("plain", {"transductive": False}, "marked as inductive"),
        ("oracle", {"oracle_prior": False}, "its prior is gt"),
        ("oracle", {"oracle_prior": False, "prior": "cpe"}, "did not start from even shares"),
        ("oracle", {"oracle_prior": False, "prior": "none", "last.pb": 1}, "the pool's true ones"),
        ("told", {}, "did not start from even shares"),
        ("own", {}, "The project already has this row"),
        ("own", {"method": "renamed"}, "repeats every per-class figure of the project's"),
        ("plain", {"method": "Closed", "prior": "none", "seed": 7}, "already has this row"),
    ],
)
def test_a_doctored_record_is_refused(board, submit, run, changes, reason):
    doctor(submit(run), changes)
    assert_refused(board(), reason)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda lines: lines[:-1], "no zsl prediction for 1 of the test rows"),
        (lambda lines: [lines[0], *lines[2:]], "no gzsl prediction for 1 of the test rows"),
        (lambda lines: lines + lines[-1:], "row 340 is listed twice"),
        (lambda lines: [*lines, b"2,,1\n"], "It predicts 149 rows"),
        (lambda lines: [*lines[:-30], *(b"%d,13,13\n" % r for r in range(311, 341))], "last.t1"),
        (lambda lines: lines[:1], "predictions.csv"),
    ],
)
def test_doctored_predictions_are_refused(board, submit, change, reason):
    rewrite(submit("plain"), change)
    assert_refused(board(), reason)


@pytest.mark.parametrize("name", ["record.json", "predictions.csv"])
def test_a_run_needs_both_its_files(board, submit, name):
    (submit("plain") / name).unlink()
    assert_refused(board(), f"It has no file {name}")


def test_every_refusal_is_named_and_the_earlier_tables_stay(board, submit, made):
    assert board().code == 0
    before = tables()
    submit("plain", "sound")
    (submit("skewed", "cut") / "record.json").write_text("{")
    (submit("mixed", "heavy") / "model.safetensors").touch()
    Path("leaderboards/submissions/link").symlink_to(made / "drawn")
    result = board()
    named = [line.split(": ")[0].strip() for line in result.err.splitlines()[1:]]
    expected = ["heavy/model.safetensors", "link", "cut"]
    assert named == [str(Path("leaderboards/submissions", name)) for name in expected]
    assert (result.code, tables()) == (2, before)


@pytest.mark.parametrize(
    ("run", "changes", "reason"),
    [
        ("plain", {}, "already has this row and seed"),
        ("plain", {"seed": 1}, "submit one seed"),
        ("plain", {"method": "renamed"}, "repeats every per-class figure of the submission"),
        ("oracle", {"prior": "votes"}, "already has this row and seed"),
    ],
)
def test_a_result_is_submitted_once(board, submit, run, changes, reason):
    submit("plain", "first")
    doctor(submit(run), changes)
    assert_refused(board(), reason)


@pytest.mark.parametrize(
    ("run", "arguments", "reason"),
    [
        ("plain", [" CLOSED"], "closed is the project's own row"),
        ("own", ["Mine"], "repeats every per-class figure"),
        ("plain", ["Mine", "--prior", "GT"], "its prior is gt"),
    ],
)
def test_what_other_code_may_not_submit(board, score, run, arguments, reason):
    score(run, *arguments)
    assert_refused(board(), reason)


def test_a_standard_set_needs_its_standard_split(board, submit, tiny_dataset, monkeypatch):
    origin = tiny_dataset.origin.model_copy(update={"name": "CUB", "standard": "CUB"})
    data = replace(tiny_dataset, origin=origin)
    monkeypatch.setattr("zslbench.experiments.submissions._trusted_data", lambda *_: data)
    doctor(submit("plain"), {"data": origin.model_dump()})
    assert_refused(board(), "not the standard split of CUB")


def test_without_its_data_a_run_fails_and_its_own_copy_does_not_count(board, submit, made):
    submit("plain")
    shutil.copytree(made / "data/tiny", "tiny")
    result = board("--data-root", "empty", "--fetch")
    assert_refused(result, "'tiny' is not in empty.")


def test_a_run_that_was_checked_once_passes_without_its_data(board, submit):
    record = submit("calibrated") / "record.json"
    assert "not here" not in board().out
    record.write_bytes(record.read_bytes().replace(b"\n", b"\r\n"))
    result = board("--check", "--data-root", "empty")
    assert result.code == 0 and "The data of 1 is not here" in result.out


@pytest.mark.parametrize(
    "change",
    [
        lambda run: doctor(run, {"last.t1": 99.9}),
        lambda run: (run / "predictions.csv").write_text("row,zsl\n1,13\n"),
    ],
)
def test_an_earlier_check_does_not_cover_a_later_change(board, submit, change):
    run = submit("plain")
    assert board().code == 0
    change(run)
    result = board("--data-root", "empty")
    assert result.code == 2 and f"  {run}: " in result.err


def test_where_the_data_is_a_forged_check_does_not_count(board, submit):
    doctor(run := submit("plain"), {"last.t1": 99.9})
    file = run / "record.json"
    line = f"{text_hash(file.read_bytes())} {read_record(file).id}\n"
    Path("leaderboards/checked.txt").write_text(line)
    assert_refused(board(), "99.9 for last.t1")


def test_the_standard_sets_are_fetched_once_and_only_if_asked(board, submit, monkeypatch):
    for name in ("plain", "skewed"):
        doctor(submit(name, name), {"data.name": "SUN", "data.features": "res101"})
    result = board()
    assert (result.code, result.err.count("--fetch downloads")) == (2, 2)

    def fail(source, root):
        tries.append(root)
        raise InputError("The download failed.")

    tries = []
    monkeypatch.setattr("zslbench.data.ingest.fetch.fetch", fail)
    result = board("--data-root", "empty", "--fetch")
    assert (result.code, tries) == (2, [Path("empty")]) and "The download failed" in result.err


def test_the_projects_own_tables_need_no_data_and_no_torch(board, made):
    keep(made / "val")
    script = (
        "import sys; from zslbench.cli import main;"
        "assert main(['leaderboard', '--data-root', 'empty']) == 0 and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    assert [row["method"] for row in rows()] == ["closed"]
    assert "submitted" not in tables()


@pytest.mark.parametrize("name", ["tables.md", "results.csv"])
def test_check_fails_on_a_file_that_is_absent_or_edited_and_writes_nothing(board, name):
    file = Path("leaderboards", name)
    assert board("--check", "--fetch").code == 2 and not file.exists()
    assert board().code == 0
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert board("--check").code == 0
    file.write_bytes(edited := file.read_bytes().replace(b"closed", b"opened"))
    result = board("--check")
    assert result.code == 2 and f"runs: {file}. " in result.err
    assert file.read_bytes() == edited


def test_a_damaged_record_of_the_projects_own_is_not_skipped(board, made):
    keep(made / "plain")
    Path("leaderboards/records/plain/record.json").write_text("{")
    result = board()
    assert result.code == 2 and "record.json is damaged" in result.err
