"""Odd pools, new rows, priors and memory."""

import re
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import zslbench
from zslbench.data.demo import tiny_names_dataset
from zslbench_plugins.methods import otter
from zslbench_plugins.names.neighbours import StoredPool

ON_THE_POOL = ["zlap", "transclip", "stata", "moon"]
TRANSDUCTIVE = ["otter", *ON_THE_POOL]


def even(t):
    return np.full(len(t), 1 / len(t))


@pytest.mark.parametrize("name", TRANSDUCTIVE)
def test_degenerate_pools_have_finite_scores(fitted, pool, name):
    x, t = pool
    axes = np.eye(12)
    cases = [(x[:1], t), (x[[0] * 9], t), (x, t[:1]), (-x, t), (axes[:2], axes[:5])]
    for rows, names in cases:
        assert fitted(name, rows, names, even(names)).logits(np.r_[rows, x]).isfinite().all()


@pytest.mark.parametrize("name", ON_THE_POOL)
def test_a_lone_row_keeps_its_nearest_name(fitted, pool, name):
    x, t = pool
    for row in x[::8, None]:
        assert fitted(name, row, t).logits(row).argmax() == (row @ t.T).argmax()


@pytest.mark.parametrize("name", ON_THE_POOL)
def test_a_row_is_scored_alone_and_rounding_does_not_make_it_new(fitted, pool, name):
    x, t = pool
    method = fitted(name, x[::2], t)
    alone = torch.cat([method.logits(row) for row in x[:, None]])
    torch.testing.assert_close(method.logits(x), alone, atol=1e-4, rtol=0)
    assert method.logits(x[::2] + 1e-5).equal(method.answers)


def test_rows_that_differ_by_rounding_keep_their_own_places(pool):
    x = torch.tensor(pool[0]).float()
    x[1], x[2] = x[0].nextafter(torch.ones(12)), x[0]
    stored = StoredPool()
    stored.keep(x[:30])
    places, found = stored.find(x)
    assert found.tolist() == [True] * 30 + [False] * 10
    assert places[:30].tolist() == [0, 1, 0, *range(3, 30)]


@pytest.mark.parametrize("name", TRANSDUCTIVE)
def test_a_saved_model_labels_pool_rows_and_new_ones_as_before(tmp_path, name):
    data = tiny_names_dataset()
    x, y, t = data.features, data.labels, data.class_vectors
    half = zslbench.from_arrays(x[::2], y[::2], t, names_only=True)
    model = zslbench.fit(half, name, "gt" if name == "otter" else None)
    model.save(tmp_path, keep_rows=True)
    answers = zslbench.load_model(tmp_path).predict(x).zsl.to_numpy()
    assert answers[::2].tolist() == model.predictions.sort_values("row").zsl.tolist()
    assert answers.tolist() == model.predict(x).zsl.tolist()
    assert (answers.astype(int) == y)[1::2].mean() > 0.75


@pytest.mark.parametrize("name", ["tip", "gda", "transclip", "anchormix"])
def test_a_saved_model_keeps_its_scale_and_what_known_rows_taught_it(tmp_path, name):
    data = tiny_names_dataset()
    x, spread_out = data.features, data.class_vectors - data.class_vectors.mean(0)
    model = zslbench.fit(
        zslbench.from_arrays(x, data.labels, spread_out, names_only=True), name, shots=3
    )
    model.save(tmp_path, keep_rows=name in ("tip", "transclip"))
    assert model.record.uses_shots
    assert zslbench.load_model(tmp_path).probabilities(x).equals(model.probabilities(x))


@pytest.mark.parametrize("name", ON_THE_POOL)
def test_an_even_prior_changes_nothing_and_another_is_used(fitted, pool, name):
    x, t = pool
    plain = fitted(name, x[::2], t).logits(x)
    assert fitted(name, x[::2], t, even(t)).logits(x).equal(plain)
    chosen = fitted(name, x[::2], t, [0, 0, 0, 0, 0, 0.5, 0.5]).logits(x).argmax(1)
    assert chosen.min() >= 5 > plain.argmax(1).min()


@pytest.mark.parametrize("prior", ["cpe", "em", "gt"])
def test_otter_meets_the_shares_of_a_prior_plugin(prior):
    model = zslbench.fit(tiny_names_dataset(), "otter", prior)
    counts = model.predictions.zsl.value_counts().sort_index().tolist()
    assert counts == pytest.approx(100 * np.array(model.record.classes.prior), abs=1.5)
    assert counts[0] > 35


class LargestArray(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.size = max(self.size, result.numel())
        return result


@pytest.mark.parametrize("name", TRANSDUCTIVE)
def test_no_array_has_rows_by_rows_or_rows_by_classes_by_dimensions(fitted, name):
    rng = np.random.default_rng(0)
    x, t = rng.normal(size=(1500, 32)), np.eye(32)[:20]
    rounds = {"rounds": 1} if name in ON_THE_POOL[1:] else {}
    with LargestArray() as largest:
        fitted(name, x[:1000], t, even(t), **rounds).logits(x)
    assert largest.size <= 256 * 1000


# zlap has one by its definition: each name is a node, with a score for every class.
@pytest.mark.parametrize("name", ["otter", "transclip", "stata", "moon", "anchormix"])
def test_no_array_has_classes_by_classes(fitted, name):
    rng = np.random.default_rng(0)
    x, t = rng.normal(size=(20, 8)), rng.normal(size=(300, 8))
    with LargestArray() as largest:
        fitted(name, x, t / np.linalg.norm(t, axis=1, keepdims=True), even(t)).logits(x)
    assert largest.size < 300 * 300


def test_otter_needs_few_more_passes_for_ten_times_the_classes():
    def passes(n_classes):
        torch.manual_seed(0)
        names = torch.randn(n_classes, 64)
        rows = names.repeat(600 // n_classes, 1) + 2 * torch.randn(600, 64)
        cosines = torch.cosine_similarity(rows[:, None], names, 2)
        sizes = torch.full((n_classes,), 600 / n_classes, dtype=torch.float64)
        with patch.object(otter, "_smoothed_plan", wraps=otter._smoothed_plan) as one_pass:
            offsets = otter.transport_offsets(cosines, sizes)
        assert (cosines + offsets).argmax(1).bincount().tolist() == sizes.tolist()
        return one_pass.call_count

    assert passes(300) < 2 * passes(30)


@pytest.mark.skipif(sys.platform == "darwin", reason="FAISS is refused on macOS")
def test_faiss_finds_the_exact_neighbours_of_a_small_pool(fitted, pool):
    pytest.importorskip("faiss")
    x, t = pool
    for rows in (x, x[:2]):
        exact, found = (fitted("stata", rows, t, search=how).answers for how in ("exact", "faiss"))
        torch.testing.assert_close(found, exact)


def test_faiss_is_never_replaced_in_silence(fitted, pool, monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    monkeypatch.setattr(sys, "platform", "linux")
    with pytest.raises(zslbench.InputError, match=r"zslbench\[faiss\]"):
        fitted("zlap", *pool, search="faiss")


def test_faiss_is_refused_on_macos_before_it_is_imported(fitted, pool, monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(zslbench.InputError, match="not available on macOS"):
        fitted("zlap", *pool, search="faiss")


def test_the_manuals_example_reads_tensors_saved_from_a_gpu(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[3] / "docs/names-only.md").read_text("utf-8")
    labels, texts = torch.arange(3).repeat(4), torch.eye(8, 3)
    monkeypatch.chdir(tmp_path)
    with patch("torch.serialization.location_tag", return_value="cuda:0"):
        torch.save(texts.T[labels], "test_f.pt")
        torch.save(labels, "test_l.pt")
        torch.save(texts, "texts.pt")
    exec(re.search("```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert capsys.readouterr().out == "100.0\n"
