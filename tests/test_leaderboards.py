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
from zslbench.report.compare.columns import is_standard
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
    """The groups of runs on whole test sets, by data set. Only CUB-vit's are calibrated."""
    groups = [group for board in boards(records) for group in board.groups if is_standard(group)]
    groups = [g for g in groups if g.protocol.calibrated == (g.dataset == "CUB-vit")]
    return bucket((g for g in groups if g.protocol.semantics == "att"), lambda g: g.dataset)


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


def test_the_readmes_table_is_the_first_of_the_leaderboard():
    def rows(page):
        found = re.findall(r"^\| `?(\w+)[^|]*\| `?(none|cpe)`? +\|(.+)\|$", page, re.M)
        return [(method, prior, cells.split()) for method, prior, cells in found]

    first = (FOLDER / "tables.md").read_text("utf-8").partition("\n## ")[0]
    assert rows(Path("README.md").read_text("utf-8")) == rows(first)
    assert len(rows(first)) == 11


def test_the_findings_are_the_verdicts():
    readme = " ".join(Path("README.md").read_text("utf-8").split())
    holding = defaultdict(dict)
    for line in csv.DictReader((FOLDER / "claims.csv").read_text("utf-8").splitlines()):
        assert line["verdict"] != "reversed"
        if line["verdict"] == "holds":
            holding[line["claim"]][line["dataset"]] = round(float(line["difference"]), 1)
    metric = holding["The Mahalanobis metric beats the Euclidean one"].values()
    for sentence in [
        "costs I-VAEGAN {Caltech} points".format(
            **holding["Accuracy falls as prior bias grows: gt beats uniform"]
        ),
        "recovers {Caltech}".format(**holding["cpe beats uniform on an uneven pool"]),
        "by {CUB} points on CUB and {Caltech} on".format(**holding["I-VAEGAN beats Bi-VAEGAN"]),
        f"adds {min(metric)} to {max(metric)} points of H",
    ]:
        assert sentence in readme
    assert (len(metric), len(holding["L_M matters"])) == (4, 3)
    assert holding["PFA helps"].keys() == {"CUB", "Caltech"}
    unsupported = "VER|loses less|branches|L_MSE|L_VAE|training adds"
    assert not [claim for claim in holding if re.search(unsupported, claim)]


def test_the_page_of_mahalanobis_vaegan_has_its_records(records, standard):
    page = (ROOT / "docs/mahalanobis.md").read_text("utf-8")
    runs = [run for groups in standard.values() for group in groups for run in group.runs]
    runs += read_records(FOLDER / "mahalanobis")[0]
    t1 = defaultdict(list)
    for run in runs:
        t1[run.method, run.preset, run.data.name].append(run.last.t1)
    for preset in ("fast", "paper"):
        means = [fmean(t1["mahalanobis", preset, n]) for n in ("CUB", "CUB-vit", "FLO", "Caltech")]
        assert "| `{}` | {:.1f} | {:.1f} | {:.1f} | {:.1f} |".format(preset, *means) in page
    with_bert = [r for r in records if (r.method, r.data.semantics) == ("mahalanobis", "bert")]
    h = [fmean(r.last.h for r in with_bert if r.data.name == name) for name in ("CUB", "CUB-vit")]
    assert "We get {:.1f} and {:.1f}".format(*h) in page


@pytest.mark.parametrize(
    ("dataset", "refine"),
    [("CUB", True), *product(["CUB", "CUB-vit", "FLO", "Caltech", "AWA1"], [False])],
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
