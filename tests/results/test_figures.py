"""A built-in plugin's figures move only with its revision or with `RESULTS_VERSION`."""

import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

guard = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("refresh.py"))))
CASES = guard.cases()
STORED = json.loads(guard.FIGURES_FILE.read_text())
REFRESH = "Run `python tests/results/refresh.py`."


@pytest.mark.parametrize("name", CASES)
def test_a_seeded_run_gives_the_stored_figures(name):
    run = guard.planned(CASES[name])
    assert name in STORED and guard.numbers_of(run) == STORED[name]["numbers"], REFRESH
    expected = pytest.approx(STORED[name]["figures"], **guard.TOLERANCE)
    assert guard.figures_of(run) == expected, "See 'Changing a result' in CONTRIBUTING.md."


def test_the_presets_are_the_stored_ones():
    stored = json.loads(guard.PRESETS_FILE.read_text())
    assert guard.all_presets() == stored, f"Did you mean to change a preset? {REFRESH}"
