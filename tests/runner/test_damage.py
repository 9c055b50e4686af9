"""A damaged file is never computed on, and a run that looks wrong says so."""

import gc
import json
import math
import shutil
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import zslbench
from zslbench import InputError, RunError
from zslbench.records import read_record, read_records
from zslbench.runner import Execution, execute, train

STORED = Path(__file__).with_name("stored-v1")


def zeroed(content):
    return content[:-600] + bytes(256) + content[-344:]


DAMAGE = [
    ("record.json", lambda content: content.replace(b'"t1": ', b'"t1": 1', 1)),
    ("predictions.csv", lambda content: content.replace(b",13,", b",14,", 1)),
    ("predictions.csv", lambda content: content[: content.rindex(b"\n", 0, -1) + 1]),
    ("model.json", lambda content: content.replace(b'"n_seen": 12', b'"n_seen": 11')),
    ("model.safetensors", zeroed),
    ("model.safetensors", lambda _: (STORED / "eszsl/model.safetensors").read_bytes()),
]


@pytest.mark.parametrize(("name", "damage"), DAMAGE)
def test_other_commands_name_the_file_and_run_makes_it_again(run, toy, tmp_path, name, damage):
    planned, how = run(save_model=True), Execution(out=tmp_path)
    execute([planned], how)
    folder = tmp_path / planned.id
    whole = (folder / name).read_bytes()
    (folder / name).write_bytes(damage(whole))

    def use():
        zslbench.score(folder / "predictions.csv", planned.data)
        zslbench.load_model(folder, method=toy, device="cpu")

    with pytest.raises(InputError, match=rf"{name} is (missing or )?damaged"):
        use()
    assert len(read_records(tmp_path)[1]) == (name == "record.json")
    [outcome] = execute([run()], how)
    assert not outcome.cached
    use()


def test_a_record_survives_reformatting(run, tmp_path):
    (model := train(run())).save(tmp_path)
    values = json.loads((tmp_path / "record.json").read_text())
    text = json.dumps(values, indent=4, sort_keys=True).replace('"skew": 1.0', '"skew": 1')
    (tmp_path / "record.json").write_text(text, newline="\r\n")
    assert read_record(tmp_path / "record.json") == model.record


@pytest.mark.parametrize("part", ["regressor.", "projection.basis", "zsl_head.", "@class_vectors"])
def test_an_incomplete_model_of_format_1_is_refused(tmp_path, part):
    shutil.copy(STORED / "ivaegan/model.json", tmp_path)
    tensors = load_file(STORED / "ivaegan/model.safetensors")
    kept = {key: tensor for key, tensor in tensors.items() if not key.startswith(part)}
    save_file(kept, tmp_path / "model.safetensors")
    with pytest.raises((InputError, RunError), match=r"model\.safetensors is .*damaged"):
        zslbench.load_model(tmp_path, device="cpu")


def test_a_card_of_format_1_must_agree_with_itself(tmp_path):
    folder = Path(shutil.copytree(STORED / "eszsl", tmp_path / "model"))
    card = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps({**card, "n_seen": 99}))
    with pytest.raises(InputError, match=r"model\.json is damaged: n_seen"):
        zslbench.load_model(folder, device="cpu")


@pytest.mark.parametrize("change", [lambda x: 2 * x, torch.relu])
def test_a_model_whose_code_has_changed_is_refused(run, toy, tiny_dataset, tmp_path, change):
    train(run(dataset=replace(tiny_dataset, features=tiny_dataset.features - 1))).save(tmp_path)
    changed = type("Changed", (toy,), {"embed": lambda self, x: change(x)})
    zslbench.load_model(tmp_path, method=toy, device="cpu")
    with pytest.raises(RunError, match="no longer gives the scores"):
        zslbench.load_model(tmp_path, method=changed, device="cpu")


def test_a_model_that_would_not_load_whole_replaces_nothing(run, toy, tmp_path):
    class Forgetful(toy):
        _shift = 0

        def prepare(self):
            self._shift = self.task.x.mean(0)

        def embed(self, x):
            return x - self._shift

    train(run()).save(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(RunError, match="cannot be saved, since once loaded it gives other scores"):
        train(run(method=Forgetful)).save(tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_array_of_text_fails_its_run_early_and_no_other(run, toy, tmp_path):
    class Named(toy):
        def build(self):
            self.names = np.array(["a"])

    runs = [run(method=Named, save_model=True), run()]
    failed, other = execute(runs, Execution(out=tmp_path))
    assert "Named.names is an array of <U1" in failed.error and other.record


@pytest.mark.parametrize("old", [{}, {"format": 1, "settings": {"limit": None}}])
def test_a_setting_whose_default_is_infinite_loads(run, toy, tmp_path, old):
    class Unbounded(toy):
        class Settings(toy.Settings):
            limit: float = zslbench.setting(math.inf, "No limit")

    train(run(method=Unbounded)).save(tmp_path)
    card = json.loads((tmp_path / "model.json").read_text())
    del card["checksum"]
    (tmp_path / "model.json").write_text(json.dumps(card | old))
    loaded = zslbench.load_model(tmp_path, method=Unbounded, device="cpu")
    assert loaded.method.settings.limit == math.inf


def test_a_method_that_changes_its_rows_in_place_gets_the_right_figures(run, toy):
    def variant(add):
        class Adding(toy):
            def embed(self, x):
                is_the_tasks = x is self.task.x or x is self.task.pool
                return super().embed(x + 0.5 if is_the_tasks else add(x, 0.5))

            def score(self, x, classes):
                return super().score(add(x, 0.25), classes)

        return train(run(method=Adding)).record

    in_place, copying = variant(torch.Tensor.add_), variant(torch.Tensor.add)
    assert (in_place.last, in_place.classes) == (copying.last, copying.classes)


def test_a_result_at_chance_gets_a_warning_when_cached_too(run, tiny_dataset, tmp_path, caplog):
    train(run(method="closed"))
    assert "chance" not in caplog.text
    noise = np.random.default_rng(0).random(tiny_dataset.features.shape, np.float32)
    for _ in range(2):
        planned = run(method="closed", dataset=replace(tiny_dataset, features=noise))
        execute([planned], Execution(out=tmp_path))
    assert caplog.text.count("is no better than chance (25.0)") == 2


@pytest.mark.parametrize("share", [0.01, 1])
def test_a_generators_spread_is_recorded_and_a_collapse_reported(run, toy, caplog, share):
    class Generating(toy):
        def synthesize(self, labels):
            x, y = self.task.x, self.task.y
            variance = torch.stack([x[y == c].var(0) for c in self.task.seen]).mean(0)
            centres = self.centres[labels]
            return centres + (share * variance).sqrt() * torch.randn_like(centres)

    assert train(run(method=Generating)).record.spread == pytest.approx(share, rel=0.15)
    assert ("generator has collapsed" in caplog.text) == (share < 1)


def test_no_finished_model_stays_in_memory(runs, toy, tmp_path):
    alive = weakref.WeakSet()

    class Circular(toy):
        def build(self):
            alive.add(self)
            self._me = self
            super().build()

    gc.disable()
    try:
        execute(runs(method=Circular, seeds="0,1"), Execution(out=tmp_path))
        assert not alive
    finally:
        gc.enable()
