"""The committed tables are what the committed records give."""

import csv
import re
import shlex
import shutil
from collections import Counter, defaultdict
from itertools import product
from operator import attrgetter
from pathlib import Path
from runpy import run_path
from statistics import fmean

import pytest
from PIL import Image, ImageStat
from scipy.io import loadmat, savemat

from zslbench.records import read_records
from zslbench.registry import load_registry
from zslbench.report.compare.groups import boards, bucket
from zslbench.report.compare.ties import difference
from zslbench.runner.planning.grid import read_flags

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "leaderboards"
TABLES = re.findall(
    r"^zslbench (table .+) --out (\S+)$", (FOLDER / "README.md").read_text("utf-8"), re.M
)
FAIRNESS = (ROOT / "docs/fairness.md").read_text("utf-8")
DEFAULT_PRIORS = ("none", "cpe")


@pytest.fixture(scope="module")
def records():
    found, problems = read_records(FOLDER / "records")
    assert not problems
    return found


@pytest.fixture(scope="module")
def standard(records):
    """The groups of runs on whole test sets without calibration, by data set."""
    whole = [board for board in boards(records) if not board.protocol.departures()]
    return bucket((group for board in whole for group in board.groups), lambda g: g.dataset)


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.mark.parametrize(("command", "file"), TABLES)
def test_a_table_matches_its_records(cli, tmp_path, command, file):
    fresh = tmp_path / Path(file).name
    assert cli(*shlex.split(command), "--out", fresh).code == 0
    assert fresh.read_text("utf-8") == Path(file).read_text("utf-8")


def test_every_table_has_its_command():
    files = {path.name for kind in ("md", "csv") for path in FOLDER.glob(f"*.{kind}")}
    others = files - {
        "README.md",
        "anchormix.md",
        "tables.md",
        "names-only.md",
        "results.csv",
        "claims.md",
        "claims.csv",
    }
    assert others == {Path(file).name for _, file in TABLES}


def test_the_main_tables_match_their_runs(cli):
    assert "\nzslbench leaderboard --check" in Path(".ci/run").read_text("utf-8")
    result = cli("leaderboard", "--check")
    assert result.code == 0, result.err


def test_the_records_are_the_grids_runs(records):
    flags = attrgetter("pool", "present", "draws", "refine")
    methods, expected = load_registry().methods, Counter()
    for grid in read_flags({}, FOLDER / "grid.toml")[0]:
        for name in grid.method:
            priors = grid.prior or [methods[name].default_prior]
            runs = product(grid.dataset, priors, grid.skew, grid.shots, grid.pool_rows, grid.seeds)
            expected.update((name, *run, grid.calibrate, *flags(grid)) for run in runs)
    place = attrgetter("method", "data.name", "prior", "skew", "shots", "pool_rows", "seed")
    assert expected == Counter((*place(r), r.offset is not None, *flags(r)) for r in records)


def test_the_readmes_table_is_the_records(standard):
    t1 = {
        (group.entry.method, group.entry.prior, name): f"{fmean(group.values('t1')):.1f}"
        for name, groups in standard.items()
        for group in groups
        if not group.runs[0].refine
    }
    readme = Path("README.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+)`[^|]*\| `(\w+)` \| (.+) \|$", readme, re.M)
    assert len(rows) == 9
    for method, prior, cells in rows:
        expected = [t1[method, prior, name] for name in ("CUB", "FLO", "Caltech", "AWA1")]
        assert cells.split(" | ") == expected


def test_the_readmes_claims_are_the_verdicts():
    readme = " ".join(Path("README.md").read_text("utf-8").split())
    holding = defaultdict(dict)
    for line in csv.DictReader((FOLDER / "claims.csv").read_text("utf-8").splitlines()):
        if line["verdict"] == "holds":
            holding[line["claim"]][line["dataset"]] = f"{float(line['difference']):.1f}"
    assert (
        "adds {CUB} points on CUB and {Caltech} on Caltech".format(**holding["PFA helps"]) in readme
    )
    assert "adds {CUB} points on CUB,".format(**holding["L_VAE matters"]) in readme
    [(pool, lead)] = holding["I-VAEGAN beats Bi-VAEGAN"].items()
    assert pool == "CUB, skew 10" and f"uneven pool of CUB (by {lead})" in readme
    assert len(holding["L_M matters"]) == 4
    unsupported = "VER|loses less|Euclidean|branches|L_MSE"
    assert not [claim for claim in holding if re.search(unsupported, claim)]


@pytest.mark.parametrize(
    ("dataset", "refine"),
    [("CUB", False), ("CUB", True), ("FLO", False), ("Caltech", False), ("AWA1", False)],
)
def test_the_fairness_page_has_the_lead_over_the_best_other_method(standard, dataset, refine):
    groups = [group for group in standard[dataset] if group.runs[0].refine == refine]
    [ours] = [g for g in groups if (g.entry.method, g.entry.prior) == ("anchormix", "none")]
    others = [
        g for g in groups if g.entry.method != "anchormix" and g.entry.prior in DEFAULT_PRIORS
    ]
    best = max(others, key=lambda group: fmean(group.values("t1")))
    lead, low, high, *_ = difference(ours, best, "t1")
    name = f"{dataset}, each with `--refine`" if refine else dataset
    line = f"| {name} | `{best.entry.method}` | {lead:.1f} | {low:.1f} to {high:.1f} |"
    assert line.replace(" -", " −") in FAIRNESS


def test_the_fairness_page_has_the_runs_in_one_embedding():
    records = read_records(FOLDER / "studies")[0]
    t1 = {(run.method, run.settings["pca"]): run.last.t1 for run in records}
    assert len(t1) == 6
    for method, _ in t1:
        assert f"| `{method}` | {t1[method, 192]:.1f} | {t1[method, 512]:.1f} |" in FAIRNESS


def test_the_paper_size_figures_are_the_records():
    [record], _ = read_records(FOLDER / "paper-size")
    for page in (FOLDER / "README.md", FOLDER.parent / "README.md"):
        assert f"T1 {record.last.t1:.1f} and H {record.last.h:.1f}" in page.read_text("utf-8")


def test_the_papers_grid_prints_measured_beside_cited(cli, real_data, tmp_path, monkeypatch):
    # A few columns of other features stand in for res101.mat, on CUB's real split.
    monkeypatch.setattr("zslbench.report.compare.protocol.PAPER_DIMENSIONS", 8)
    folder = tmp_path / "CUB"
    folder.mkdir()
    shutil.copy(real_data / "CUB/att_splits.mat", folder)
    stored = loadmat(real_data / "CUB/res50.mat")
    savemat(
        folder / "res101.mat", {"features": stored["features"][:8] + 1, "labels": stored["labels"]}
    )
    short = "epochs=2 warmup=1 iterations=1 hidden=4 attribute_pca=4 n_syn=200 cls_epochs=1"
    short += " cls_epochs_gzsl=1 ver_epochs=1 teacher_epochs=1"
    result = cli(
        *("run", "--grid", FOLDER / "ivaegan-paper.toml", "--published", "--device", "cpu"),
        *("--dataset", folder, "--out", tmp_path / "out"),
        *(f"--set={setting}" for setting in short.split()),
    )
    assert result.code == 0, result.err
    assert len(read_records(tmp_path / "out")[0]) == 14
    assert "measured against cited" in result.out
    assert "77.2" in result.out  # I-VAEGAN's published T1 on CUB under the true prior


def test_the_squares_are_cut_to_their_boxes(tmp_path):
    photo = Image.new("RGB", (400, 300), "blue")
    photo.paste("red", (60, 20, 160, 220))
    (tmp_path / "images/gull").mkdir(parents=True)
    photo.save(tmp_path / "images/gull/a.jpg")
    (tmp_path / "images.txt").write_text("7 gull/a.jpg\n")
    (tmp_path / "bounding_boxes.txt").write_text("7 60.0 20.0 100.0 200.0\n")
    run_path("benchmarks/squares.py")["copy_as_squares"](tmp_path / "images", tmp_path / "out")
    square = Image.open(tmp_path / "out/gull/a.jpg")
    assert square.size == (224, 224)
    assert ImageStat.Stat(square).mean == pytest.approx([255, 0, 0], abs=8)
