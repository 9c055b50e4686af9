"""What a variant adds or overrides is used, or refused by name."""

import gc
import weakref

import pytest

import zslbench
from zslbench import engine
from zslbench_plugins.methods.bivaegan import BiVaeGan
from zslbench_plugins.methods.fvaegan import FVaeGan
from zslbench_plugins.methods.ivaegan import IVaeGan
from zslbench_plugins.methods.tfvaegan import TfVaeGan
from zslbench_plugins.vaegan import RegressionVaeGan, VaeGan, cubic_loss


def with_head(create, name="head"):
    """f-VAEGAN with a loss that uses what `create` makes of a new network."""

    class Variant(FVaeGan):
        def build(self):
            super().build()
            setattr(self, name, create(self, engine.MLP(self.visual_width, 4, 1)))

        def generator_losses(self, games, fakes):
            head = getattr(self, name)
            head = head[0] if isinstance(head, list) else head
            loss = (head(fakes["seen"]) - 1).square().mean()
            return super().generator_losses(games, fakes) | {"head": loss}

    return Variant


@pytest.mark.parametrize("kit", engine.KITS)
def test_an_added_network_is_trained_at_its_own_rate_and_saved(make, kit):
    variant = with_head(lambda self, net: self.add_network(net, lr=0.05))
    method, prior = make(variant, engine=kit, iterations=10)
    assert method.train_epoch(0, prior)["head"] < 0.7
    assert "head.layers.0.weight" in method.state_dict(training=False)


@pytest.mark.parametrize(
    ("name", "create"),
    [
        ("head", lambda self, net: net),
        ("regressor", lambda self, net: net),  # which the base declares
        ("_heads", lambda self, net: [net]),
        ("head", lambda self, net: self.make_optimiser(net) and net),
    ],
)
def test_a_network_that_nothing_trains_is_refused(make, name, create):
    method, prior = make(with_head(create, name))
    with pytest.raises(zslbench.InputError, match=f"uses {name}, .*add_network"):
        method.train_epoch(0, prior)


def test_a_frozen_network_is_left_alone(make):
    method, prior = make(with_head(lambda self, net: net.requires_grad_(False)))
    assert method.train_epoch(0, prior)["head"] == pytest.approx(1, abs=0.05)


def test_a_critic_that_never_plays_is_refused(make):
    class Unplayed(BiVaeGan):
        def build_critics(self):
            super().build_critics()
            self.extra = self.make_critic(self.visual_width, 1.0)

    method, prior = make(Unplayed, epochs=2)
    method.train_epoch(0, prior)  # its game might still begin
    with pytest.raises(zslbench.InputError, match=r"critic extra .* draw_games"):
        method.train_epoch(1, prior)

    method, prior = make(with_head(lambda self, _: self.make_critic(self.visual_width, 1.0)))
    with pytest.raises(zslbench.InputError, match="critic head"):
        method.train_epoch(0, prior)


def without_game(base, name):
    def draw_games(self, batches, transductive):
        games = base.draw_games(self, batches, transductive)
        del games[name]
        return games

    return type("Variant", (base,), {"draw_games": draw_games})


@pytest.mark.parametrize(("base", "game"), [(FVaeGan, "unseen"), (IVaeGan, "pseudo")])
def test_a_built_in_critic_that_loses_its_game_is_refused(make, base, game):
    method, prior = make(without_game(base, game), epochs=1)
    with pytest.raises(zslbench.InputError, match=f"critic {game}_critic .* None"):
        method.train_epoch(0, prior)


@pytest.mark.parametrize("base", [TfVaeGan, BiVaeGan, IVaeGan])
def test_the_cycle_term_is_not_lost_with_the_pools_game(make, base):
    method, prior = make(without_game(base, "unseen"))
    with pytest.raises(zslbench.InputError, match="cycle term needs the game 'unseen'"):
        method.train_epoch(0, prior)


def test_a_game_without_its_critic_keeps_the_cycle_term(make):
    class NoCritic(BiVaeGan):
        def build_critics(self):
            super().build_critics()
            self.unseen_critic = None

    method, prior = make(NoCritic, epochs=2)
    assert "cycle" not in method.train_epoch(0, None) and not method.warmed_up
    losses = method.train_epoch(1, prior)
    assert method.warmed_up and losses["cycle"] > 0
    assert not {"unseen", "unseen_critic"} & losses.keys()


def test_the_base_of_a_new_vae_gan_trains_as_inductive_fvaegan_does(make):
    def losses(method, prior):
        return [method.train_epoch(epoch, prior) for epoch in range(2)]

    inductive = {"transductive": False, "lr": 1e-4}
    assert losses(*make(type("Mine", (VaeGan,), {}))) == losses(*make(FVaeGan, **inductive))


def test_a_new_method_trains_the_regressor_of_its_base(make):
    class Mine(RegressionVaeGan):
        def iteration(self, transductive, kind):
            x, a, _ = self.draw_seen(1)
            loss = cubic_loss(self.regress(x), a)
            self.regressor_optimiser.minimise(loss)
            return super().iteration(transductive, kind) | {"regressor": loss}

    method, _ = make(Mine, lr=0.01)
    first, *_, last = (method.train_epoch(epoch, None)["regressor"] for epoch in range(4))
    assert last < first / 2
    assert method.embed(method.task.x).shape[1] == 14 + 5 + 16


def test_an_objective_that_nothing_calls_is_refused(make):
    with pytest.raises(zslbench.InputError, match="generator_losses"):
        make(type("Variant", (FVaeGan,), {"generator_objective": None}))


@pytest.mark.parametrize("part", ["generator", "regressor"])
def test_a_forward_that_would_be_skipped_is_refused(make, part):
    class Doubled(engine.MLP):
        def forward(self, x):
            return 2 * super().forward(x)

    variant = type("Variant", (TfVaeGan,), {f"make_{part}": lambda *_: Doubled(3, 4, 5)})
    with pytest.raises(zslbench.InputError, match=f"{part}'s forward"):
        make(variant)


def test_graphs_are_refused_with_the_plain_engine(name, make):
    with pytest.raises(zslbench.InputError, match="engine=tuned"):
        make(name, graphs=True, engine="plain")


def test_a_finished_model_is_freed_at_once(name, make):
    method, prior = make(name, **{"accumulate_centre_grad": True} if name == "free" else {})
    method.train_epoch(0, prior)
    gc.disable()
    try:
        alive = [weakref.ref(part) for part in (method, method.task.x, method.generator)]
        del method
        assert [part() for part in alive] == [None] * 3
    finally:
        gc.enable()
