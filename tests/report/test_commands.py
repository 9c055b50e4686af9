import csv
import json
import shlex
import subprocess
import sys

import pytest

FORMATS = ["rich", "markdown", "latex", "csv", "json", "html"]


@pytest.fixture
def records(run):
    return [
        run("alpha", (60, 70, 80)),
        run("alpha", (70, 80, 90), seed=1, seconds=20),
        run("beta", prior="gt", skew=10, present=(1, 4), pool_rows=64, draws=3, offset=0.5),
        run("ivaegan", data={"name": "SUN", "features": "res101"}),
    ]


@pytest.fixture
def rows(cli, saved, records):
    return lambda *flags: json.loads(cli("table", saved(*records), "--format", "json", *flags).out)


def test_rows_have_the_documented_keys(rows, cli, saved, records):
    expected = {"dataset": "CUB", "method": "alpha", "prior": "cpe", "pool": "unseen", "skew": 1}
    expected |= {"n": 2, "t1": 75, "t1_std": 7.0711, "u": 37.5, "s": 85, "pb": 1.5, "seconds": 15}
    assert rows("--method", "alpha")[0].items() >= expected.items()
    assert rows("--method", "alpha", "--select", "oracle")[0]["t1"] == 77
    assert rows("--method", "alpha", "--select", "both")[0]["t1_oracle"] == 77
    lines = list(csv.DictReader(cli("table", saved(*records), "--format", "csv").out.splitlines()))
    assert [list(line) for line in lines] == [list(row) for row in rows()]


def test_later_keys_are_empty_for_older_records(rows, cli, saved, run):
    old = rows("--published")[0]
    assert [old[key] for key in ("acc", "ausuc", "offset", "spread", "present")] == [None] * 5
    facts = {"refine": True, "spread": 0.5, "present": (1, 4), "pool_rows": 64, "draws": 3}
    runs = [run(seed=n, offset=n, also={"acc": 50 + n, "ausuc": 40}, **facts) for n in (0, 1)]
    [new] = json.loads(cli("table", saved(*runs), "--format", "json").out)
    facts |= {"present": "1-4", "offset": 0.5, "calibrate": True, "acc": 50.5, "ausuc": 40}
    assert new.items() >= facts.items()


def test_each_figure_has_its_own_count(cli, saved, run):
    folder = saved(run(last={"t1": 50}), run(seed=1))
    [row] = json.loads(cli("table", folder, "--format", "json").out)
    assert [row[key] for key in ("n", "t1_n", "h_n", "acc_n")] == [2, 2, 1, 0]


@pytest.mark.parametrize("change", [{"refine": True}, {"offset": 0}, {"pool_rows": 9}], ids=str)
def test_what_the_runner_adds_is_not_compared_with_a_paper(cli, saved, run, change):
    folder = saved(run("ivaegan", data={"name": "SUN", "features": "res101"}, **change))
    ours, *_ = json.loads(cli("table", folder, "--published", "--format", "json").out)
    assert ours["t1_cited"] is None


@pytest.mark.parametrize(
    ("flags", "methods"),
    [
        ("--method 'Alpha, beta'", ["alpha", "beta"]),
        ("--method alpha --method beta --prior gt", ["beta"]),
        ("--dataset some/folder/sun/", ["ivaegan"]),
        ("--skew 10.0", ["beta"]),
        ("--skew 1e1", ["beta"]),
        ("--seeds 1-4", ["alpha"]),
        ("--present 1-4 --pool-rows 64 --draws 3", ["beta"]),
        ("--present all --dataset CUB", ["alpha"]),
        ("--skew 1 --features res50", ["alpha"]),
        ("--seeds 1 --preset fast --split test --pool unseen --semantics att", ["alpha"]),
    ],
)
def test_filters(rows, flags, methods):
    assert [row["method"] for row in rows(*shlex.split(flags))] == methods


def test_several_folders_count_a_run_once(cli, saved, records, rows):
    first, second = saved(*records[:2]), saved(*records[1:])
    result = cli("table", first, second, first / "0", "--format", "json")
    assert (json.loads(result.out), result.err) == (rows(), "")
    alone = cli("table", first / "1" / "record.json", "--format", "json")
    assert [row["seeds"] for row in json.loads(alone.out)] == ["1"]
    assert "There is no folder" in cli("table", first, first / "absent").err


def test_external_rows_claim_nothing_that_was_not_measured(cli, saved, run, tmp_path):
    sun = {"name": "SUN", "features": "res101"}
    folder = saved(run("fclswgan", data=sun, external=True))
    row, *_ = json.loads(cli("table", folder, "--published", "--format", "json").out)
    assert (row["external"], row["t1"], row["variant"]) == (True, 70, "")
    assert [row[key] for key in ("seconds", "t1_oracle", "t1_cited")] == [None] * 3
    assert cli("report", folder, "--plots", tmp_path / "plots").out == ""


def test_published_rows_are_cited_and_compared(rows):
    ours, *cited = rows("--published", "--method", "ivaegan")
    assert (ours["cited"], ours["t1_cited"], ours["t1_difference"]) == (False, 73.1, -1.1)
    assert {(row["cited"], row["dataset"], row["n"]) for row in cited} == {(True, "SUN", None)}
    assert rows("--published", "--method", "alpha")[0]["t1_difference"] is None


def test_published_needs_no_runs(cli, tmp_path):
    result = cli("table", tmp_path, "--published", "--dataset", "awa2")
    assert (result.code, "95.9" in result.out, "CUB" in result.out) == (0, True, False)


@pytest.mark.parametrize("format", FORMATS)
def test_output_does_not_depend_on_the_folder_or_the_order(cli, saved, records, format, tmp_path):
    flags = ["--format", format, "--select", "both", "--published"]
    files = [tmp_path / "new" / name for name in "ab"]
    for file, order in zip(files, (records, records[::-1]), strict=True):
        assert cli("table", saved(*order), *flags, "--out", file).out == ""
    assert files[0].read_bytes() == files[1].read_bytes()
    assert b"77.0" in files[0].read_bytes()


def test_the_suffix_chooses_the_format(cli, saved, records, tmp_path):
    cli("table", saved(*records), "--out", tmp_path / "t.TEX")
    assert r"\toprule" in (tmp_path / "t.TEX").read_text("utf-8")


@pytest.mark.parametrize("damage", [b"", b'{"format": 1', b"[]", b'{"format": 2}', b"\xff\xfe"])
def test_a_damaged_record_is_reported_and_skipped(cli, saved, records, damage):
    folder = saved(*records)
    (folder / "2" / "record.json").write_bytes(damage)
    result = cli("table", folder, "--format", "json")
    assert [row["method"] for row in json.loads(result.out)] == ["ivaegan", "alpha"]
    assert result.code == 0
    assert str(folder / "2") in result.err


@pytest.mark.parametrize("command", ["table", "report"])
def test_bad_input(cli, saved, records, tmp_path, command):
    folder = saved(*records)
    for args, message in [
        ([tmp_path / "absent"], "There is no folder"),
        ([__file__], "No finished run"),
        ([folder, "--method", "alpah"], "Did you mean 'alpha'?"),
        ([folder, "--method", "alpha", "--prior", "gt"], "passes all the filters"),
        ([folder, "--out", folder], "Cannot write"),
        ([folder, "--select", "best"], "oracle"),
    ]:
        result = cli(command, *args)
        assert (result.code, result.out) == (2, "")
        assert message in result.err


def test_plots_are_saved_and_repeatable(cli, saved, run, tmp_path):
    odd = {"name": "../$a_{$"}
    folder = saved(run("_a$^$", data=odd), run(data=odd, prior="gt", overrides={"lr": 1}))
    files = [cli("report", folder, "--plots", tmp_path / to).out.splitlines() for to in "ab"]
    assert files[0] == [
        str(tmp_path / "a" / f"time-a_-res50-att.{to}") for to in ("png", "svg", "pdf")
    ]
    for first in (tmp_path / "a").iterdir():
        assert first.read_bytes() == (tmp_path / "b" / first.name).read_bytes()
    assert "_a$^$" in (tmp_path / "a" / "time-a_-res50-att.svg").read_text("utf-8")
    pdf = (tmp_path / "a" / "time-a_-res50-att.pdf").read_bytes()
    assert b"/MediaBox [ 0 0 237.6 " in pdf and b"/Type3" not in pdf  # 3.3 inches


def test_tables_do_not_import_torch(saved, records):
    code = "import sys, zslbench.cli as c; sys.exit(c.main(sys.argv[1:]) or 'torch' in sys.modules)"
    command = [sys.executable, "-c", code, "table", saved(*records), "--published"]
    assert subprocess.run(command, capture_output=True).returncode == 0
