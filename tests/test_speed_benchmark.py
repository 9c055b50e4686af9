"""Every step of benchmarks/speed.py still runs. Here its inputs are tiny, and nothing is timed."""

import runpy
from importlib import import_module
from pathlib import Path

import pytest

from zslbench.cli import data as data_command
from zslbench.data.demo import tiny_dataset

ROOT = Path(__file__).parents[1]
TINY = {"ROWS": 240, "NAMED_ROWS": 60, "PHOTOS": 12, "TEXTS": 24, "CLASSES": 12, "UNSEEN": 3}
TINY |= {"WIDTH": 16, "ATTRIBUTES": 5, "METHODS": 2, "SKEWS": [1]}
TINY_GAN = {"hidden": 8, "iterations": 1, "n_syn": 10}


@pytest.fixture
def speed(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return import_module("speed")


@pytest.fixture
def in_this_process(speed, cli, capsys, monkeypatch, tmp_path):
    """With tiny inputs and networks. Returns the list of the steps that have run."""
    pytest.importorskip("sentence_transformers")
    inputs, calls = import_module("speed_inputs"), import_module("speed_calls")
    for name, value in TINY.items():
        monkeypatch.setattr(inputs, name, value)
    for module in ("speed_inputs", "zslbench.data.demo"):
        monkeypatch.setattr(f"{module}.shaped_like", lambda *_: tiny_dataset())
    monkeypatch.setattr(calls, "ITERATION_SETTINGS", TINY_GAN)

    model = str(tmp_path / "model")
    helpers = runpy.run_path(ROOT / "tests/labelling/conftest.py")
    helpers["save_vision_language_model"](model, "Siglip")
    for name in ("NAMES_MODEL", "SENTENCE_MODEL"):
        monkeypatch.setattr(data_command, name, model)
    for name in ("PHOTO_MODEL", "TEXT_MODEL"):
        monkeypatch.setattr(calls, name, model)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("THP_MEM_ALLOC_ENABLE", "0")  # which a step changes
    done = []

    def execute(arguments, folder):
        monkeypatch.chdir(folder)
        done.append(arguments)
        if "zslbench" in arguments:
            words = arguments[arguments.index("zslbench") + 1 :]
            if "ivaegan" in words and "iterations=10" not in words:
                words += [f"--set={name}={value}" for name, value in TINY_GAN.items()]
            result = cli(*words)
            assert result.code == 0, (words, result.err)
        elif arguments[0] != "-c":
            import_module(Path(arguments[0]).stem).main(*arguments[1:])
        return speed.Cost(1, 1, capsys.readouterr().out)

    monkeypatch.setattr(speed, "execute", execute)
    return done


def test_every_case_runs(speed, in_this_process, tmp_path):
    measure = speed.measurer(tmp_path)
    lines = list(speed.tables(speed.SECTIONS, measure, [speed.SMALL]))
    assert len(lines) == 2 + sum(1 + len(cases) for cases in speed.SECTIONS.values())
    assert {line.count("|") for line in lines} == {8}
    repeated = [words for at, words in enumerate(in_this_process) if words in in_this_process[:at]]
    assert repeated == [list(speed.ESZSL.arguments)]  # which is then cached
    for kind in ("photos", "texts"):
        assert "seconds" in speed.reported(measure(speed.call(f"encode {kind}"), speed.SMALL))
        cost = measure(speed.call(f"agreement {kind}"), speed.SMALL)
        assert 0 <= speed.reported(cost)["share"] <= 1


def test_the_targets_are_ratios_of_the_right_steps(speed):
    def measure(step, times):
        is_ours = "zslbench" in step.arguments or "tuned" in step.arguments
        cost = 5 + 3 * times if is_ours else 14 + 6 * times
        return speed.Cost(cost, cost, '{"seconds": 148, "share": 0.99}')

    cases = [*speed.PHOTO_CASES, speed.NAMES_ALONE, speed.MEMORY, speed.PAPER_BF16]
    measured = [figure for _, _, figure in speed.targets(cases, measure)]
    assert measured == ["2.0", "99.0%", "no", "3.7", "0.50", "2.5"]


def test_a_step_is_a_process_of_its_own(speed, tmp_path):
    assert (
        speed.execute(["-c", "import os; print(os.getcwd())"], tmp_path).output == f"{tmp_path}\n"
    )
    with pytest.raises(SystemExit, match="ZeroDivisionError"):
        speed.execute(["-c", "1 / 0"], tmp_path)


def test_the_plain_loops_use_the_default_models(speed):
    calls = import_module("speed_calls")
    assert calls.PHOTO_MODEL == data_command.NAMES_MODEL
    assert calls.TEXT_MODEL == data_command.SENTENCE_MODEL
