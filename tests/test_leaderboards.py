"""The committed tables are what the committed records give."""

import json
import re
import shlex
import shutil
from collections import Counter
from itertools import product
from operator import attrgetter
from pathlib import Path

import pytest
from scipy.io import loadmat, savemat

from zslbench.records import read_records
from zslbench.registry import load_registry
from zslbench.runner.planning.grid import read_flags

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "leaderboards"
TABLES = re.findall(
    r"^zslbench (table .+) --out (\S+)$", (FOLDER / "README.md").read_text("utf-8"), re.M
)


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
    others = files - {"README.md", "tables.md", "results.csv", "claims.md", "claims.csv"}
    assert others == {Path(file).name for _, file in TABLES}


def test_the_main_tables_match_their_runs(cli):
    assert "\nzslbench leaderboard --check" in Path(".ci/run").read_text("utf-8")
    if any((FOLDER / "submissions").rglob("record.json")):
        pytest.skip("submitted runs need their data: `zslbench leaderboard --check` checks them")
    result = cli("leaderboard", "--check")
    assert result.code == 0, result.err


def test_the_records_are_the_grids_runs():
    flags = attrgetter("pool", "present", "pool_rows", "draws", "refine")
    methods, expected = load_registry().methods, Counter()
    for grid in read_flags({}, FOLDER / "grid.toml")[0]:
        for name in grid.method:
            priors = grid.prior or [methods[name].default_prior]
            runs = product(grid.dataset, priors, grid.skew, grid.seeds)
            expected.update((name, *run, grid.calibrate, *flags(grid)) for run in runs)
    records, problems = read_records(FOLDER / "records")
    assert not problems
    assert expected == Counter(
        (r.method, r.data.name, r.prior, r.skew, r.seed, r.offset is not None, *flags(r))
        for r in records
    )


def test_the_readmes_figures_are_the_records(cli):
    readme = Path("README.md").read_text("utf-8")
    [command] = re.findall(r"^zslbench (table leaderboards.+)$", readme, re.M)
    measured = json.loads(cli(*shlex.split(command), "--format", "json").out)

    def cell(key, **wanted):
        wanted |= {"skew": 1, "pool": "unseen", "draws": 1, "preset": "fast"}
        found = [row[key] for row in measured if wanted.items() <= row.items()]
        return " and ".join(f"{value:.1f}" for value in found) or "–"

    rows = re.findall(r"^\| `(\w+)`[^|]*\| `(\w+)` \| (.+) \|$", readme, re.M)
    assert len(rows) >= 9
    for method, prior, cells in rows:
        run = {"method": method, "prior": prior}
        refined = cell("t1", **run, dataset="CUB", refine=True)
        calibrated = [
            cell(key, **run, dataset=name, calibrate=True)
            for name in ("CUB", "FLO", "AWA1")
            for key in ("t1", "h")
        ]
        assert cells.split(" | ") == [*calibrated, refined]
    [large] = [row for row in measured if row["preset"] == "paper"]
    assert f"T1 {large['t1']:.1f} and H {large['h']:.1f}" in readme


def test_the_papers_grid_prints_measured_beside_cited(cli, real_data, tmp_path):
    # A few columns of other features stand in for res101.mat, on CUB's real split.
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
