import io
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import zslbench
from zslbench import InputError
from zslbench.data.demo import demo_dataset
from zslbench.runner.model.seeding import own_randomness, seed_phase


@pytest.fixture(scope="module")
def saved(tmp_path_factory, tiny_dataset, toys):
    folder = tmp_path_factory.mktemp("model")
    model = zslbench.fit(tiny_dataset, "toy", plugin=toys, device="cpu")
    model.save(folder)
    return folder


def test_a_new_process_gives_the_same_answers_by_name(cli, toy_command, toys, tmp_path):
    assert cli(*toy_command, "--method", "toy", "--pool", "mixed", "--save-model").code == 0
    [folder] = (tmp_path / "out").glob("demo-*")
    original = pd.read_csv(folder / "predictions.csv").dropna().astype(int)
    rows = pd.DataFrame(demo_dataset().features[original.row - 1]).add_prefix("f")
    rows.assign(id=original.row.to_numpy()).to_csv(tmp_path / "new.csv", index=False)
    command = [sys.executable, "-m", "zslbench", "predict", folder, tmp_path / "new.csv"]
    out = subprocess.run([*command, "--plugin", toys], capture_output=True, text=True, check=True)
    again = pd.read_csv(io.StringIO(out.stdout))
    assert again.id.tolist() == original.row.tolist()
    for column in ("zsl", "gzsl"):
        assert again[column].tolist() == [f"synthetic-{label:02}" for label in original[column]]


def test_a_data_frames_columns_are_matched_by_name(tiny_dataset, tmp_path):
    rows = pd.DataFrame(tiny_dataset.features).add_prefix("f")
    data = zslbench.from_arrays(
        rows, tiny_dataset.labels, tiny_dataset.class_vectors, unseen=tiny_dataset.unseen
    )
    model = zslbench.fit(data, "eszsl", device="cpu")
    model.save(tmp_path, keep_rows=True)
    expected = model.predict(tiny_dataset.features, top=2)
    for each in (model, zslbench.load_model(tmp_path, device="cpu")):
        found = each.predict(rows[sorted(rows)].assign(note="text"), top=2)
        pd.testing.assert_frame_equal(found, expected, atol=1e-4)
        with pytest.raises(InputError, match="Missing: f3"):
            each.predict(rows.rename(columns={"f3": "other"}))


def test_a_square_matrix_is_read_only_where_its_direction_is_settled(
    cli, saved, toys, tiny_dataset, tmp_path
):
    model, x = (
        zslbench.load_model(saved, plugin=toys, device="cpu"),
        tiny_dataset.features[::14][:24],
    )
    expected = model.predict(np.r_[x, x])[:24]
    with pytest.raises(InputError, match="data frame"):
        model.predict(x)
    assert model.predict(pd.DataFrame(x)).equals(expected)
    assert model.predict(x.T, vectors_in="columns").equals(expected)
    np.save(tmp_path / "x.npy", x)
    assert cli("predict", saved, tmp_path / "x.npy", "--plugin", toys).code == 2
    pd.DataFrame(x).add_prefix("f").to_csv(tmp_path / "x.csv", index=False)
    found = cli("predict", saved, tmp_path / "x.csv", "--plugin", toys).out
    assert pd.read_csv(io.StringIO(found)).gzsl.tolist() == expected.gzsl.tolist()


def test_arrays_with_unlabelled_rows_get_a_label_for_each(tiny_dataset, toy, tmp_path):
    labels = [f"c{c}" if c < 12 else None for c in tiny_dataset.labels]
    vectors = {f"c{c}": vector for c, vector in enumerate(tiny_dataset.class_vectors)}
    x = torch.tensor(tiny_dataset.features, requires_grad=True)
    model = zslbench.fit(zslbench.from_arrays(x, labels, vectors), toy, "uniform", device="cpu")
    last = model.record.last
    assert (last.t1, last.h, last.pb) == (None, None, None) and last.s > 50
    pooled = model.predictions.query("row > 240")
    assert np.mean(pooled.zsl == [f"c{c}" for c in tiny_dataset.labels[240:]]) > 0.5
    model.save(tmp_path)
    for each in (model, zslbench.load_model(tmp_path, method=toy, device="cpu")):
        assert each.predict(x[240:]).zsl.tolist() == pooled.zsl.tolist()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.ones((2, 23)), r"\(2, 23\).*rows × 24 features"),
        (np.ones(24), "expected a matrix"),
        ([[1] * 24, [np.nan] * 24], "Row 2"),
        ([["a"] * 24], "matrix of numbers"),
    ],
)
def test_bad_rows_are_refused(saved, toys, rows, message):
    with pytest.raises(InputError, match=message):
        zslbench.load_model(saved, plugin=toys, device="cpu").predict(rows)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model.json", lambda text: text[:40], "is damaged"),
        ("model.json", lambda text: text.replace(b'"format": 3', b'"format": 4'), "upgrade"),
        ("model.safetensors", lambda content: content[:-8], "missing or damaged"),
    ],
)
def test_a_damaged_model_is_refused(saved, toys, tmp_path, file, change, message):
    for path in saved.iterdir():
        content = path.read_bytes()
        (tmp_path / path.name).write_bytes(change(content) if path.name == file else content)
    with pytest.raises(InputError, match=message):
        zslbench.load_model(tmp_path, plugin=toys, device="cpu")


def test_a_model_needs_its_plugin(saved):
    with pytest.raises(InputError, match="Unknown method 'toy'"):
        zslbench.load_model(saved, device="cpu")


def test_predict_needs_a_saved_model_and_spares_its_input(cli, saved, toys, tmp_path):
    file = tmp_path / "rows.npz"
    np.savez(file, features=np.ones((2, 24)))
    result = cli("predict", tmp_path, file)
    assert result.code == 2 and "--save-model" in result.err
    assert cli("predict", saved, file, "--plugin", toys, "--out", file).code == 2
    assert cli("predict", saved, file, "--plugin", toys, "--out", tmp_path / "p.csv").code == 0
    assert pd.read_csv(tmp_path / "p.csv").row.tolist() == [1, 2]


def test_whoever_can_read_the_record_can_read_the_model(saved):
    assert len({path.stat().st_mode for path in saved.iterdir()}) == 1


def test_fit_trains_one_run(tiny_dataset, toy):
    with pytest.raises(InputError, match="describe 2"):
        zslbench.fit(tiny_dataset, toy, "gt,uniform", device="cpu")


def generators():
    return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()


def test_loading_and_predicting_leave_the_callers_generators(tiny_dataset):
    before = generators()
    model = zslbench.load_model(Path(__file__).with_name("stored-v1") / "ivaegan", device="cpu")
    model.predict(tiny_dataset.features[:3], top=2)
    assert generators() == before


@pytest.mark.parametrize("has_started", [False, True])
def test_seeding_leaves_the_callers_gpus(monkeypatch, has_started):
    """Before CUDA starts, a seed would wait for it, and no state can be read to put it back."""
    states = {0: "first", 1: "second"}
    stand_ins = {
        "is_initialized": lambda: has_started,
        "device_count": lambda: 2,
        "manual_seed_all": lambda seed: states.update(dict.fromkeys(states, seed)),
        "get_rng_state": states.get,
        "set_rng_state": lambda state, gpu: states.update({gpu: state}),
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    with own_randomness():
        seed_phase(0, "build")
        assert (states[0] == states[1]) == has_started
    assert states == {0: "first", 1: "second"}


def test_a_model_predicts_in_full_precision_whatever_the_caller_uses(saved, toy, tiny_dataset):
    model = zslbench.load_model(saved, method=toy, device="cpu")
    expected = model.predict(tiny_dataset.features, top=2)
    with torch.autocast("cpu"):
        assert model.predict(tiny_dataset.features, top=2).equals(expected)


def test_a_model_of_other_classes_is_replaced_only_by_force(tmp_path):
    def fitted(names):
        return zslbench.fit(
            zslbench.from_arrays(
                np.eye(3)[:2], None, np.eye(3)[:2], classes=names, names_only=True
            ),
            "nearest",
        )

    birds, fish = fitted(["owl", "gull"]), fitted(["cod", "eel"])
    birds.save(tmp_path)
    birds.save(tmp_path)
    with pytest.raises(InputError, match="holds another model"):
        fish.save(tmp_path)
    assert zslbench.load_model(tmp_path).card.class_labels == ["owl", "gull"]
    fish.save(tmp_path, force=True)
    assert zslbench.load_model(tmp_path).card.class_labels == ["cod", "eel"]
