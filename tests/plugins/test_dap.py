import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

import zslbench


def test_its_scores_are_the_product_over_the_attributes_that_can_be_learnt():
    rng = np.random.default_rng(0)
    has = np.array([[1, 0, 0], [0, 1, 0], [1, 1, 0], [0, 1, 1], [1, 0, 1]])
    y = np.repeat(range(5), 20)
    x = 0.3 * has[y] @ rng.normal(size=(3, 4)) + rng.normal(size=(100, 4))
    data = zslbench.from_arrays(np.c_[x, np.ones(100)], y, has, unseen=[3, 4])
    method = zslbench.fit(data, "dap", calibrate=False).method
    task = method.task
    rows, labels = task.x[:, :4].double().numpy(), task.y.numpy()

    def log_density(attribute, value):
        group = rows[has[labels, attribute] == value]
        return norm.logpdf(rows, group.mean(0), group.std(0)).sum(1)

    # No seen class has the third attribute, and the last column is constant.
    expected = np.array([log_density(0, a) + log_density(1, b) for a, b, _ in has]).T
    found = method.score(method.embed(task.x), task.classes).exp().numpy()
    assert found == pytest.approx(softmax(expected, 1), abs=1e-3)


@pytest.mark.parametrize(("width", "embedded"), [(127, 127), (128, 84)])
def test_only_as_many_features_as_a_networks_are_embedded(width, embedded):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, width)), np.arange(200) % 5
    data = zslbench.from_arrays(x, y, rng.random((5, 3)), unseen=[3, 4])
    method = zslbench.fit(data, "dap", preset="fast", calibrate=False).method
    assert method.embed(method.task.x).shape[1] == embedded


def test_on_the_tennessee_eastman_process(cli, real_data, tmp_path):
    folder, found = real_data / "tennessee", []
    for split in "abcd":
        files = ["--features", folder / "rows.csv", "--classes", folder / f"classes-{split}.csv"]
        assert cli("data", "import", *files, "--out", tmp_path / split).code == 0
        found.append(zslbench.fit(tmp_path / split, "dap", calibrate=False).record.last.t1)
    assert found == pytest.approx([84, 61, 62, 74], abs=1)
