"""One embedding, under the same settings, in every method that learns from seen classes."""

from dataclasses import replace

import pytest
import torch

from zslbench import InputError, engine
from zslbench.runner import Grid, plan
from zslbench.runner.model.model import build
from zslbench.runner.training.loop import make_task
from zslbench_plugins.embedding import Embedded, EmbeddingSettings
from zslbench_plugins.studies.own import EMBEDDED


@pytest.fixture
def embedded(tiny_dataset):
    def make(name, **settings):
        [run] = plan(Grid(method=name, dataset=tiny_dataset, device="cpu", set=settings))
        method = build(run.method, make_task(run), run.settings)
        Embedded.prepare(method)
        return method

    return make


@pytest.mark.parametrize("name", EMBEDDED)
@pytest.mark.parametrize("shrinkage", [0.3, "auto"])
def test_the_same_settings_give_the_same_embedding_and_search(embedded, name, shrinkage):
    method = embedded(name, pca=5, whiten=True, whiten_shrinkage=shrinkage)
    task = method.task
    expected = engine.Projection(5, True, 10 / (10 + len(task.x)) if shrinkage == "auto" else 0.3)
    expected.fit(task.visible, task.y, len(task.seen))
    assert method.project(task.x).equal(expected(task.x))
    for setting, field in EmbeddingSettings.model_fields.items():
        assert method.Settings.model_fields[setting].json_schema_extra == field.json_schema_extra


@pytest.mark.parametrize("name", EMBEDDED)
@pytest.mark.parametrize(("classes", "components"), [(10, 96), (150, 150), (717, 256)])
def test_auto_keeps_a_component_for_each_class_within_limits(embedded, name, classes, components):
    small = embedded(name, pca="auto")
    task = replace(small.task, x=torch.zeros(1, 300), class_vectors=torch.zeros(classes, 4))
    method = type(small)(task, small.resolve("fast", None, {"pca": "auto"}))
    assert method.projected_width == method.settings.pca == components
    with pytest.raises(InputError, match="pca=-1"):
        small.resolve("fast", None, {"pca": -1})


def test_kept_moments_serve_any_pool(embedded):
    task = embedded("anchormix").task
    whole, kept = engine.Projection(5, True), engine.Projection(5, True)
    moments = kept.moments(task.x)
    for each in (task, replace(task, pool=task.pool[:9])):
        whole.fit(each.visible, task.y, len(task.seen))
        kept.fit(each.visible, task.y, len(task.seen), moments)
        assert kept.basis.equal(whole.basis)


@pytest.mark.parametrize(
    ("settings", "rows_a_class", "expected"),
    [({"n_syn": 0}, 500, 2000), ({"n_syn": 0}, 2, 50), ({"n_syn": 70}, 500, 70)],
)
def test_synthetic_rows_follow_the_real_ones(embedded, settings, rows_a_class, expected):
    method = embedded("fvaegan", pca=4, hidden=4, **settings)
    y = method.task.seen.repeat(rows_a_class)
    method.task = replace(method.task, x=torch.rand(len(y), method.task.x.shape[1]), y=y)
    method.prepare()
    method.gzsl_head.fit = lambda x, y, *args, **options: y.bincount()
    counts = method.fit_classifier(method.task.classes)
    assert set(counts[method.task.unseen].tolist()) == {expected}
