"""Which steps a VAE-GAN takes when, and at what rates."""

from unittest.mock import Mock

import pytest
import torch


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("tfvaegan", {"iterations": 2}, [False, False, True, True]),
        ("bivaegan", {"iterations": 5, "regressor_every": 3}, [True, False, False, True, False]),
    ],
)
def test_the_iterations_with_feedback_or_a_turn_of_the_regressor(make, name, settings, expected):
    method, _ = make(name, **settings)
    assert [
        method.kind_of_iteration(index) for index in range(method.epoch_iterations())
    ] == expected


def test_a_shared_penalty_weight_adapts_once_to_the_mean_of_all_its_steps(make):
    method, prior = make("fvaegan", iterations=1, n_critic=2, penalty=11)
    method.seen_critic.step = Mock(return_value=torch.tensor([0, 0.5]))
    method.unseen_critic.step = Mock(return_value=torch.tensor([0, 1.3]))
    assert method.train_epoch(0, prior)["penalty"] == pytest.approx(0.9)
    assert method.seen_critic.penalty.weight == pytest.approx(11 / 1.1)


def test_each_classifier_has_its_own_rows_rate_and_epochs(make):
    settings = {"n_syn": 3, "lr_cls": 0.1, "cls_epochs": 7}
    method, _ = make("fvaegan", n_syn_gzsl=5, lr_cls_gzsl=0.2, cls_epochs_gzsl=9, **settings)

    def fitted_on(head, classes):
        head.fit = Mock()
        method.fit_classifier(classes)
        (_, labels, _), options = head.fit.call_args
        return labels.bincount().tolist(), options["lr"], options["epochs"]

    assert fitted_on(method.zsl_head, method.task.unseen) == ([3] * 4, 0.1, 7)
    assert fitted_on(method.gzsl_head, method.task.classes) == ([12] * 6 + [5] * 4, 0.2, 9)
