"""A saved model holds no row of the user's, unless they ask."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.nn.functional import normalize

import zslbench
from zslbench import InputError
from zslbench.data.demo import tiny_dataset, tiny_names_dataset
from zslbench.registry import load_registry

METHODS = load_registry(()).methods
CASES = [(name, tiny_dataset) for name in METHODS if not METHODS[name].needs_shared_space]
CASES += [(name, tiny_names_dataset) for name in METHODS if not METHODS[name].needs_seen_classes]
POOL_ROWS, KNOWN_ROWS = 89, 11


def rows_found(folder, forms):
    """By their directions or, since whitening would hide those, by a matrix with as many rows."""
    found = [0]
    for tensor in load_file(folder / "model.safetensors").values():
        if tensor.ndim == 2 and len(tensor) in (POOL_ROWS, KNOWN_ROWS, POOL_ROWS + KNOWN_ROWS):
            found.append(len(tensor))
        for form in forms:
            if tensor.shape[1:] == form.shape[1:] and len(tensor):
                cosines = normalize(form) @ normalize(tensor.float()).T
                found.append(int((cosines.amax(1) > 0.9999).sum()))
    return max(found)


@pytest.mark.parametrize(("name", "make"), CASES)
def test_a_built_in_method_saves_no_row_or_refuses(name, make, tmp_path):
    data, method = make(), METHODS[name]
    known = {row: data.class_labels[data.labels[row]] for row in data.test_unseen[4::9]}
    assert len(known) == KNOWN_ROWS
    short = {"epochs": 2, "iterations": 1, "warmup": 0}
    short = {name: short[name] for name in short.keys() & method.Settings.model_fields.keys()}
    flags = {"settings": {**method.tiny, **short}, "known": known if method.uses_shots else None}
    model = zslbench.fit(data, name, device="cpu", **flags)
    x = torch.tensor(data.features)
    with torch.no_grad():
        forms = [x, model.method.embed(x.clone())]
    if method.needs_rows:
        with pytest.raises(InputError, match="--keep-rows"):
            model.save(tmp_path)
        assert not list(tmp_path.iterdir())
    else:
        model.save(tmp_path)
        assert rows_found(tmp_path, forms) == 0
        assert zslbench.load_model(tmp_path, device="cpu").predict(x).equals(model.predict(x))
    model.save(tmp_path, keep_rows=True)
    assert rows_found(tmp_path, forms) >= POOL_ROWS


@pytest.mark.parametrize("form", [torch.Tensor.clone, torch.Tensor.half, normalize])
def test_a_plugin_that_keeps_rows_without_saying_so_is_refused(toy, tiny_dataset, tmp_path, form):
    class Hoarding(toy):
        def prepare(self):
            super().prepare()
            self.neighbours = form(self.task.pool)

    model = zslbench.fit(tiny_dataset, Hoarding, "uniform", device="cpu", calibrate=False)
    with pytest.raises(InputError, match="--keep-rows"):
        model.save(tmp_path)


def test_the_only_row_of_a_class_is_not_kept_for_novelty(tmp_path):
    data = tiny_names_dataset()
    rows = np.r_[0:20, 45]
    data = zslbench.from_arrays(data.features[rows], None, np.eye(32)[2:4], names_only=True)
    zslbench.fit(data, "nearest").save(tmp_path)
    state = load_file(tmp_path / "model.safetensors")
    sums = state["@novelty.cores.@tensor"] - state["@novelty.anchors.@tensor"]
    assert sums.norm(dim=1)[0] > 5 and sums.norm(dim=1)[1] == 0


def test_a_model_without_rows_judges_new_rows_as_it_did(tmp_path):
    data = tiny_names_dataset()
    model = zslbench.fit(replace(data, test_unseen=data.test_unseen[::2]), "nearest")
    model.save(tmp_path)
    one, other = (
        m.predict(data.features[1::2], reject=0.1) for m in (model, zslbench.load_model(tmp_path))
    )
    assert one.equals(other)


def test_a_pickle_holds_no_row_that_its_method_can_do_without():
    data = tiny_names_dataset()
    row = normalize(torch.tensor(data.features))[7]
    for name, form in {"nearest": row.half(), "stata": row}.items():
        content = pickle.dumps(zslbench.fit(data, name))
        assert (form.numpy().tobytes() in content) == METHODS[name].needs_rows


def test_run_keeps_rows_only_if_asked(cli, toy_command, tmp_path):
    for flags, has_rows in ((), False), (("--keep-rows",), True):
        assert cli(*toy_command, "--method", "closed", "--save-model", *flags).code == 0
        files = list((tmp_path / "out").rglob("model.safetensors"))
        assert files and has_rows == any(
            len(load_file(f).get("@novelty.pool.@tensor", ())) > 1 for f in files
        )


def test_probabilities_wait_for_no_judge_of_novelty(tiny_dataset, tmp_path, monkeypatch):
    model = zslbench.fit(tiny_dataset, "eszsl")
    with monkeypatch.context() as patch:
        patch.delattr("zslbench.labelling.novelty.Novelty.fit")
        chances = model.probabilities(tiny_dataset.features)
    model.save(tmp_path)
    saved = zslbench.load_model(tmp_path).probabilities(tiny_dataset.features)
    assert saved.to_numpy() == pytest.approx(chances.to_numpy(), abs=1e-6)
