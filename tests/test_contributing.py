"""The pages for contributors name things that exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
GUIDE = (ROOT / "CONTRIBUTING.md").read_text("utf-8")


def test_every_path_exists():
    paths = re.findall(r"`([\w.]+/[\w./]*)`", GUIDE)
    assert len(paths) > 10 and not [path for path in paths if not (ROOT / path).exists()]


def test_the_checks_are_those_that_ci_runs():
    table = GUIDE.partition("## Checks")[2].partition("\n## ")[0]
    listed = re.findall("`(.+?)`", " ".join(re.findall(r"^\| (`.+?) \|", table, re.M)))
    ci = (ROOT / ".ci/run").read_text("utf-8").rpartition("\n\n")[2].replace(" --fetch", "")
    assert listed == [line for line in ci.splitlines() if not line.startswith("#")]


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "leaderboards/submissions/README.md"])
def test_every_link_leads_to_a_file(page):
    targets = re.findall(r"\]\(([^)#]+)", (ROOT / page).read_text("utf-8"))
    assert targets and not [t for t in targets if not (ROOT / page).parent.joinpath(t).exists()]


def test_the_architectures_paths_exist():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    paths = re.findall(r"`([\w.-]+/[\w./-]*|\w+\.py)`", page)
    starts = [ROOT, ROOT / "zslbench", ROOT / "plugins/zslbench_plugins"]
    assert len(paths) > 30
    assert not [path for path in paths if not any((start / path).exists() for start in starts)]
