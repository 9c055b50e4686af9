from dataclasses import replace

import pytest
import torch

from zslbench import Method, engine
from zslbench.data.demo import shaped_like
from zslbench.runner import Grid, plan, train
from zslbench.runner.model.model import build
from zslbench.runner.training.loop import make_task
from zslbench_plugins.methods.bivaegan import BiVaeGan
from zslbench_plugins.methods.fvaegan import FVaeGan
from zslbench_plugins.methods.ivaegan import IVaeGan
from zslbench_plugins.methods.tfvaegan import TfVaeGan
from zslbench_plugins.vaegan import cubic_loss, kl_divergence
from zslbench_plugins.vaegan.ver import VariationalEmbedding


def weights(method):
    return {key: t.clone() for key, t in method.state_dict().items() if "optimiser" not in key}


def trained(method, prior):
    torch.manual_seed(1)
    method.train_epoch(0, prior)
    return weights(method)


def test_tuned_and_plain_engines_take_the_same_steps_in_float64(name, make, float64):
    # With one step per draw, both engines use the random stream in the same order.
    steps = {"n_critic": 1} | ({"regressor_steps": 1} if name in ("bivaegan", "ivaegan") else {})
    tuned, plain = (trained(*make(name, engine=kit, **steps)) for kit in engine.KITS)
    torch.testing.assert_close(tuned, plain, rtol=1e-6, atol=1e-9)


def test_stacked_batches_give_the_fakes_of_separate_passes(name, make, monkeypatch):
    method, prior = make(name)
    method.train_epoch(0, prior)
    monkeypatch.setattr(torch, "randn", torch.ones)
    monkeypatch.setattr(torch, "randn_like", torch.ones_like)
    games = method.draw_games(3, prior is not None)

    def fakes_of(games):
        return method.make_fakes(games, method.encoder and method.encode(games["seen"]))

    stacked = fakes_of(games)
    monkeypatch.setitem(engine.KITS, "tuned", engine.KITS["plain"])
    for key, fake in fakes_of({key: game.batch(1) for key, game in games.items()}).items():
        torch.testing.assert_close(stacked[key][1], fake)


def test_an_epoch_moves_every_network_but_the_frozen_ones(name, make):
    method, prior = make(name)
    before, after = weights(method), trained(method, prior)
    layers = [key for key in before if ".layers." in key and key.endswith("weight")]
    still = {key.partition(".")[0] for key in layers if torch.equal(before[key], after[key])}
    assert still == ({"ver"} if name == "ivaegan" else set())


@pytest.mark.parametrize("preset", ["paper", "fast"])
def test_training_never_syncs_with_the_host_or_leaves_the_device(name, preset, make, monkeypatch):
    # A meta tensor has no values: reading one raises, and so does mixing it with a CPU tensor.
    monkeypatch.setattr(VariationalEmbedding, "report_activity", lambda self, x: None)
    monkeypatch.setattr(
        VariationalEmbedding, "active_dimensions", torch.ones((), device="meta"), False
    )

    def fused_adamw(*lists, lr, **options):  # which has no meta kernel for a tensor `lr`
        assert all(tensor.is_meta for tensors in (*lists, [lr]) for tensor in tensors)

    monkeypatch.setattr(torch, "_fused_adamw_", fused_adamw)
    method, prior = make(name, "meta", preset, iterations=2, n_critic=1)
    losses = method.train_epoch(0, prior)
    assert {tensor.device.type for tensor in losses.values()} == {"meta"}
    assert {tensor.device.type for tensor in method.state_dict().values()} == {"meta"}


def test_bf16_products_keep_fp32_weights_and_similar_losses(name, make):
    def losses(precision):
        method, prior = make(name)
        with engine.products_in(precision, method.task.device):
            found = method.train_epoch(0, prior)
        assert torch.bfloat16 not in {tensor.dtype for tensor in method.state_dict().values()}
        return {key: float(loss) for key, loss in found.items()}

    exact, rounded = losses("fp32"), losses("bf16")
    assert rounded != exact
    assert rounded == pytest.approx(exact, rel=0.05, abs=0.01)


def test_ivaegan_without_its_two_parts_is_bivaegan(make):
    bare = trained(*make("ivaegan", pfa=False, ver=False))
    torch.testing.assert_close(bare, trained(*make("bivaegan")), rtol=0, atol=0)


@pytest.mark.parametrize("host", ["bivaegan", "tfvaegan", "free"])
def test_ver_plugs_into_every_regressor(host, make):
    method, prior = make(host, ver=True, ver_latent=5)
    method.train_epoch(0, prior)
    assert method.regressor.weights[0].shape[1] == method.task.x.shape[1] + 2 * 5
    assert method.embed(method.task.x).isfinite().all()


def test_ver_warns_when_the_papers_weight_collapses_it(make, caplog):
    long = {"ver_epochs": 20, "iterations": 10, "ver_lr": 0.01}
    assert make("ivaegan", ver_weight=200, **long)[0].ver.active_dimensions > 0
    assert "collapsed" not in caplog.text
    assert make("ivaegan", ver_weight=1, **long)[0].ver.active_dimensions == 0
    assert "collapsed" in caplog.text


@pytest.mark.parametrize(
    ("host", "switch"),
    [
        ("bivaegan", {"tiny_reconstruction": False}),
        ("bivaegan", {"adaptive_penalty": False}),
        ("bivaegan", {"regression_loss": "mse"}),
        ("bivaegan", {"jitter": True}),
        ("bivaegan", {"sphere_penalty": False}),
        ("bivaegan", {"encoded_noise": False}),
        ("bivaegan", {"g_prior": "uniform"}),
        ("bivaegan", {"du_prior": "cpe"}),
        ("ivaegan", {"du_condition": "pseudo"}),
        ("ivaegan", {"lambda_u2": 1}),
        ("fvaegan", {"transductive": False}),
        ("tfvaegan", {"freeze_regressor": True}),
        ("free", {"rival": "nearest"}),
        ("free", {"accumulate_centre_grad": True}),
    ],
)
def test_each_switch_changes_training(host, switch, make):
    usual, switched = trained(*make(host)), trained(*make(host, **switch))
    assert any(not torch.equal(usual[key], switched[key]) for key in usual.keys() & switched)


def test_the_learning_rate_falls_over_the_last_share_of_the_run(make):
    method, prior = make("bivaegan", lr=0.01, lr_decay=0.5, iterations=1)
    rates = []
    for epoch in range(4):
        method.train_epoch(epoch, prior)
        rates.append(method.seen_critic.optimiser.rate.item())
    assert rates == pytest.approx([0.01, 0.01, 0.01, 0.005])


def test_losses_on_cases_worked_by_hand():
    assert cubic_loss(torch.tensor([[3.0, -4.0]]), torch.zeros(1, 2)) == pytest.approx(91 / 5)
    mean, log_variance = torch.tensor([[2.0, 0.0]]), torch.tensor([[0.0, 1.0]])
    assert kl_divergence(mean, log_variance) == pytest.approx(0.5 * (4 + torch.e - 2))


def test_paper_presets_fill_gaps_from_the_nearest_table():
    assert BiVaeGan.resolve("paper", "APY").radius == 5
    assert BiVaeGan.resolve("paper", None) == BiVaeGan.resolve("paper", "CUB")
    cub, flo = IVaeGan.resolve("paper", "CUB"), IVaeGan.resolve("paper", "FLO")
    assert (cub.epochs, cub.n_syn, cub.lr, flo.epochs) == (600, 120, 2e-4, 700)
    assert TfVaeGan.resolve("paper", "AWA1").epochs == 800
    assert TfVaeGan.resolve("paper", "AWA1", {"transductive": "false"}).epochs == 120


@pytest.fixture(scope="module")
def cub_sized():
    return shaped_like("CUB")


def test_the_paper_preset_takes_a_step_at_full_size(name, cub_sized):
    short = {"iterations": 1} | {
        "ivaegan": {"ver_epochs": 1},
        "fclswgan": {"teacher_epochs": 1},
    }.get(name, {})
    (run,) = plan(Grid(method=name, dataset=cub_sized, preset="paper", device="cpu", set=short))
    method = build(run.method, make_task(run), run.settings)
    method.prepare()
    before = method.generator.weights[2].clone()
    losses = method.train_epoch(0, torch.tensor(run.initial_shares) if run.prior else None)
    assert before.shape == (2048, 4096)
    assert not torch.equal(before, method.generator.weights[2])
    assert torch.tensor(list(losses.values())).isfinite().all()


@pytest.mark.parametrize(("iterations", "expected"), [(5, 10), (0, 8)])
def test_zero_iterations_count_as_a_pass_over_the_labelled_rows(make, iterations, expected):
    method, _ = make("tfvaegan", iterations=iterations, batch_size=23)  # of 72 rows
    assert method.epoch_iterations() == expected


def test_a_variant_with_a_cross_entropy_learns_on_rows_from_0_to_1(tiny_dataset):
    class Own(FVaeGan):
        def reconstruction_loss(self, reconstruction, x):
            return torch.nn.functional.binary_cross_entropy(reconstruction, x) * x.shape[1]

    settings = {**Own.tiny, "epochs": 6, "sphere": False, "cls_epochs": 10, "cls_epochs_gzsl": 20}
    flags = {"dataset": tiny_dataset, "device": "cpu", "calibrate": False}
    grid = Grid(method=Own, prior="uniform", set=settings, **flags)
    assert train(*plan(grid)).record.last.h > 60  # of 16 classes


def test_ver_is_pretrained_in_the_runs_precision(make):
    def encoder_of(precision):
        method, _ = make("ivaegan")
        method.task = replace(method.task, precision=precision)
        method.prepare()
        return method.ver.encoder.weights[0]

    exact, rounded = encoder_of("fp32"), encoder_of("bf16")
    assert not torch.equal(rounded, exact)
    torch.testing.assert_close(rounded, exact, rtol=0, atol=1e-3)


def test_no_class_is_more_than_six_deep():
    assert len([cls for cls in IVaeGan.__mro__ if issubclass(cls, Method)]) == 6
