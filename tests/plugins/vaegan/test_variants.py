"""What a variant adds or overrides is used, or refused by name."""

import gc
import weakref

import pytest

import zslbench
from zslbench import engine
from zslbench_plugins.methods.bivaegan import BiVaeGan
from zslbench_plugins.methods.fvaegan import FVaeGan
from zslbench_plugins.methods.tfvaegan import TfVaeGan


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
        ("regressor", lambda self, net: net),  # which other built-ins have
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
