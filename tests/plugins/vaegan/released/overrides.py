"""Subclasses as release 0.1.0 allowed them, private names included. Do not modernise them."""

import torch

from zslbench import engine
from zslbench_plugins.methods.bivaegan import BiVaeGan
from zslbench_plugins.methods.fclswgan import FClsWgan
from zslbench_plugins.methods.free import Free
from zslbench_plugins.methods.fvaegan import FVaeGan
from zslbench_plugins.methods.ivaegan import IVaeGan
from zslbench_plugins.methods.tfvaegan import TfVaeGan
from zslbench_plugins.vaegan.gan import Game, Gan, GanSettings
from zslbench_plugins.vaegan.regression import cubic_loss
from zslbench_plugins.vaegan.vae import VaeGan, VaeGanSettings, draw_latent, kl_divergence


class BareGan(Gan):
    Settings = GanSettings


class BareVaeGan(VaeGan):
    Settings = VaeGanSettings


class Parts(IVaeGan):
    def reconstruction_loss(self, reconstruction, x):
        return (reconstruction - x).abs().sum(1).mean()

    def regression_loss(self, estimate, a):
        return 1 - (estimate * a).sum(-1).mean()

    def make_encoder(self):
        return engine.MLP(self._width + self._attributes, 9, 2 * self._noise)

    def make_optimiser(self, *parts, **options):
        return super().make_optimiser(*parts, **{**options, "betas": (0.1, 0.9)})

    def features(self, x):
        return super().features(x).tanh()

    def regress(self, x):
        return super().regress(x) * 0.9

    def encode(self, seen):
        return super().encode(seen._replace(real=seen.real * 2))


class ThirdCritic(TfVaeGan):
    def build_critics(self):
        super().build_critics()
        self.third = self.make_critic(self._width, 2.0, hidden=5)

    def draw_games(self, batches, transductive):
        games = super().draw_games(batches, transductive)
        games["third"] = Game(self.third, *self.draw_seen(batches), False, 0.5)
        return games


class NoUnseenGame(IVaeGan):
    def draw_games(self, batches, transductive):
        games = super().draw_games(batches, transductive)
        games.pop("unseen", None)
        return {name: game._replace(weight=2 * game.weight) for name, game in games.items()}


class Halved(BiVaeGan):
    def generator_losses(self, games, fakes):
        return {"all": sum(super().generator_losses(games, fakes).values()) / 2}

    def regressor_steps(self, transductive):
        super().regressor_steps(False)


class HalvedBehind(IVaeGan, Halved):
    pass


class OwnLosses(FVaeGan):
    def generator_losses(self, games, fakes):
        return {"cubic": cubic_loss(fakes["seen"], games["seen"].real)}

    def generator_inputs(self, games):
        inputs, losses = super().generator_inputs(games)
        posterior = self.encode(games["seen"])
        inputs["seen"] = draw_latent(*posterior), games["seen"].attributes
        return inputs, {**losses, "again": kl_divergence(*posterior)}


class OwnNetworks(Free):
    """One network joins the generator's step, one has a step of its own, and one is unused."""

    def build(self):
        super().build()
        self.joint, self.apart, self.spare = (engine.MLP(self._width, 4, 1) for _ in range(3))
        self.joint_optimiser = self.make_optimiser(self.joint)
        self.apart_optimiser = torch.optim.SGD(self.apart.parameters(), 0.1)

    def generator_optimisers(self):
        return [*super().generator_optimisers(), self.joint_optimiser]

    def generator_losses(self, games, fakes):
        gap = self.joint(fakes["seen"]) - self.apart(fakes["seen"])
        return {**super().generator_losses(games, fakes), "gap": gap.square().mean()}

    def iteration(self, transductive, turn):
        losses = super().iteration(transductive, turn)
        self.apart_optimiser.zero_grad()
        (self.apart(self._x) - 1).square().mean().backward()
        self.apart_optimiser.step()
        return losses


class Steps(FClsWgan):
    def generate(self, z, a):
        return super().generate(z, a) + 0.1

    def critic_inputs(self, games):
        return {name: (2 * z, a) for name, (z, a) in super().critic_inputs(games).items()}

    def generate_each(self, inputs):
        return {name: fake * 0.9 for name, fake in super().generate_each(inputs).items()}

    def generator_step(self, games):
        super().generator_step(games)
        return super().generator_step(games)


class Hybrid(FClsWgan, VaeGan):
    class Settings(FClsWgan.Settings, VaeGanSettings):
        pass


class OwnOutput(BiVaeGan):
    def activate(self, output):
        return output.tanh()
