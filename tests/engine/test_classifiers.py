import torch
from sklearn.cluster import KMeans

from zslbench import engine


def test_closed_form_softmax_follows_autograd_step_for_step():
    def fit(kit):
        torch.manual_seed(0)
        y = torch.arange(50) % 3
        x = torch.randn(50, 4, dtype=torch.float64) + 5 * torch.eye(4)[y]
        head = kit.softmax()
        assert len(list(head.fit(x, y, 3, lr=0.05, epochs=4, batch_size=16))) == 4
        assert torch.equal(head(x).argmax(1), y)
        return head.state_dict()

    torch.testing.assert_close(fit(engine.KITS["tuned"]), fit(engine.KITS["plain"]))


def test_kmeans_agrees_with_scikit_learn():
    torch.manual_seed(0)
    x = torch.randn(400, 5, dtype=torch.float64)
    expected = KMeans(6, init=x[:6].numpy(), n_init=1).fit(x.numpy())
    assert expected.n_iter_ > 5
    assert engine.kmeans(x, x[:6]).tolist() == expected.labels_.tolist()


def test_an_empty_cluster_stays_empty():
    x = torch.tensor([[0.0], [1.0], [10.0]])
    assert engine.kmeans(x, torch.tensor([[0.0], [99.0], [8.0]])).tolist() == [0, 0, 2]
