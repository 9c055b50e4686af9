import pytest
import torch
from sklearn.decomposition import PCA

from zslbench import engine


def test_projection_is_pca_between_two_normalisations():
    torch.manual_seed(0)
    x = 3 + torch.randn(900, 300) * torch.linspace(1, 0.5, 300) ** 30
    projection = engine.Projection(5)
    projection.fit([x[:600], x[600:]])
    expected = PCA(5, svd_solver="full").fit_transform(engine.unit(x.double()).numpy())
    expected = engine.unit(torch.tensor(expected).float())
    torch.testing.assert_close(projection(x).abs(), expected.abs(), atol=1e-3, rtol=0)


def test_whitening_shrinks_a_direction_that_only_varies_within_classes():
    torch.manual_seed(0)
    y = torch.arange(400) % 2
    x = 20 + 0.02 * torch.randn(400, 6)
    x[:, 0] += y
    x[:, 1] += 3 * torch.randn(400)

    def gap(projection):
        projection.fit([x], y, 2)
        return engine.class_means(projection(x), y, 2).diff(dim=0).norm()

    assert gap(engine.Projection(4, whiten=True, shrinkage=0.01)) > 2 * gap(engine.Projection(4))


@pytest.mark.parametrize("whiten", [False, True])
def test_more_dimensions_than_rows_or_features_stay_finite(whiten):
    x = torch.tensor([[1.0, 0, 2, 0], [0, 1, 2, 0], [0, 0, 0, 0]])
    projection = engine.Projection(128, whiten)
    projection.fit([x], torch.arange(3), 3)
    assert projection(x).shape == (3, 4)
    assert projection(x).isfinite().all()


def test_minmax_shifts_a_constant_dimension_and_does_not_clip():
    minmax = engine.MinMax()
    minmax.fit(torch.tensor([[1.0, 5], [3, 5]]))
    assert minmax(torch.tensor([[4.0, 7]])).tolist() == [[1.5, 2]]


@pytest.mark.parametrize("rows", [0, 1, 7])
def test_chunks_give_the_whole_result(rows):
    x = torch.arange(rows * 2.0).view(rows, 2)
    assert torch.equal(engine.in_chunks(lambda part: part.sum(1), x, size=3), x.sum(1))
