"""The adversarial loop: a conditional generator against one critic for each game."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from math import ceil
from typing import Any, NamedTuple

from zslbench import Losses, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.vaegan.synthesis import Synthesis, SynthesisSettings


class GanSettings(SynthesisSettings):
    epochs: int = setting(300, "Training epochs", "code", ge=1)
    iterations: int = setting(0, "Iterations in a pass; 0 is labelled rows / batch_size", ge=0)
    batch_size: int = setting(64, "Rows in a batch", "code", ge=2)
    hidden: int = setting(4096, "Width of the hidden layers", "code", ge=1, search=[128, 256, 512])
    lr: float = setting(1e-4, "Learning rate", "code", gt=0, search=(1e-5, 1e-2))
    lr_decay: float = setting(0.0, "Last share of the run, over which rates fall to 0", ge=0, le=1)
    n_critic: int = setting(5, "Critic steps per generator step", "code", ge=1, search=(1, 5))
    gamma: float = setting(10.0, "γ: weight of the adversarial terms", "code", gt=0)
    penalty: float = setting(10.0, "λ: the gradient penalty's first weight", "code", gt=0)
    adaptive_penalty: bool = setting(True, "Adapt the gradient penalty's weight", "code")
    graphs: bool = setting(False, "On CUDA, replay each iteration as one CUDA graph")


class Game(NamedTuple):
    """Real rows that a critic tells from the fakes generated for `attributes`."""

    critic: engine.Critic
    real: Tensor
    attributes: Tensor
    labels: Tensor | None = None
    conditional: bool = True
    """Whether the critic sees the attributes too."""
    weight: float = 1.0
    """In the generator's loss."""

    def batch(self, index: int) -> Game:
        """One of the stacked batches."""
        labels = None if self.labels is None else self.labels[index]
        return self._replace(
            real=self.real[index], attributes=self.attributes[index], labels=labels
        )

    @property
    def condition(self) -> Tensor | None:
        return self.attributes if self.conditional else None


Games = dict[str, Game]
Named = dict[str, Tensor]
Inputs = dict[str, tuple[Tensor, Tensor]]


class Gan(Synthesis):
    """A WGAN-GP with the game `seen` and, given a pool and a prior, the game `unseen`."""

    low_precision = True
    baseline = {"engine": "plain", "graphs": False}
    memory_settings = ("n_syn", "hidden", "pca", "batch_size")
    tiny = {"hidden": 64, "iterations": 25, "batch_size": 32, "n_syn": 50, "lr": 5e-3}
    passes = 1
    """Passes over the labelled rows in an epoch."""

    def build(self) -> None:
        super().build()
        self._optimisers: list[engine.Adam] = []
        self.generator = self.make_generator()
        self.generator_optimiser = self.make_optimiser(self.generator)
        self.build_critics()

    def make_generator(self) -> torch.nn.Module:
        """[z, a] to a visual row, before `activate`."""
        return engine.MLP(self._noise + self._attributes, self.settings.hidden, self._width)

    def make_optimiser(self, *parts: Any, **options: Any) -> engine.Adam:
        self._optimisers.append(self._kit.adam(*parts, **{"lr": self.settings.lr, **options}))
        return self._optimisers[-1]

    def make_critic(
        self,
        inputs: int,
        scale: float,
        penalty: engine.Penalty | None = None,
        hidden: int | None = None,
        radius: float | None = None,
    ) -> engine.Critic:
        net = engine.MLP(inputs, hidden or self.settings.hidden, 1)
        penalty = penalty or engine.Penalty(self.settings.penalty, self.settings.adaptive_penalty)
        return self._kit.critic(net, self.make_optimiser(net), penalty, scale, radius)

    def build_critics(self) -> None:
        gamma = self.settings.gamma
        self.seen_critic = self.make_critic(self._width + self._attributes, gamma)
        if self.uses_pool(self.settings):
            self.unseen_critic = self.make_critic(self._width, gamma, self.seen_critic.penalty)

    def prepare(self) -> None:
        super().prepare()
        s, task = self.settings, self.task
        self._seen_rows = engine.Rows(len(task.x), s.batch_size, task.device)
        if task.pool is not None:
            self._pool_rows = engine.Rows(len(task.pool), s.batch_size, task.device)
        self._pool_classes = engine.Classes(task.pool_classes)
        self._pass_length = s.iterations or ceil(len(task.x) / s.batch_size)
        self._iteration: Callable[..., Named] = self.iteration
        if s.graphs and task.x.is_cuda:
            self._iteration = engine.Graphed(self.iteration, task.device)

    def activate(self, output: Tensor) -> Tensor:
        return output.sigmoid()

    def generate(self, z: Tensor, a: Tensor) -> Tensor:
        return self.activate(self.generator(torch.cat([z, a], -1)).to(a.dtype))

    def sample(self, a: Tensor) -> Tensor:
        return self.generate(self.noise(a), a)

    def generate_each(self, inputs: Inputs) -> Named:
        if not self._kit.batched or len(inputs) == 1:
            return {name: self.generate(z, a) for name, (z, a) in inputs.items()}
        z, a = (torch.stack(blocks) for blocks in zip(*inputs.values(), strict=True))
        return dict(zip(inputs, self.generate(z, a).unbind(), strict=True))

    def draw_seen(self, batches: int) -> tuple[Tensor, Tensor, Tensor]:
        """Stacked batches of labelled rows, their class vectors and their classes."""
        rows = self._seen_rows.draw(batches)
        labels = self.task.y.take(rows)
        return engine.take_rows(self._x, rows), engine.take_rows(self.vectors, labels), labels

    def draw_unseen(self, batches: int) -> tuple[Tensor, Tensor]:
        """Stacked batches of pool rows and, independently, of class vectors from the prior."""
        assert self._pool is not None
        rows = self._pool_rows.draw(batches)
        labels = self._pool_classes.draw(*rows.shape)
        return engine.take_rows(self._pool, rows), engine.take_rows(self.vectors, labels)

    def draw_games(self, batches: int, transductive: bool) -> Games:
        games = {"seen": Game(self.seen_critic, *self.draw_seen(batches))}
        if transductive:
            real, attributes = self.draw_unseen(batches)
            games["unseen"] = Game(self.unseen_critic, real, attributes, conditional=False)
        return games

    def train_epoch(self, epoch: int, prior: Tensor | None) -> Losses:
        s = self.settings
        if s.lr_decay:
            for optimiser in self._optimisers:
                optimiser.scale_lr(min(1, (1 - epoch / s.epochs) / s.lr_decay))
        self._seen_rows.shuffle()
        if prior is not None:
            self._pool_rows.shuffle()
            self._pool_classes.set_shares(prior)
        history = []
        for index in range(self.epoch_iterations()):
            losses = self._iteration(prior is not None, self.turn(index))
            history.append(torch.stack(list(losses.values())))
        return dict(zip(losses, torch.stack(history).mean(0), strict=True))

    def epoch_iterations(self) -> int:
        return self.passes * self._pass_length

    def turn(self, index: int) -> Hashable:
        """Which kind of iteration this is, where they differ. Each kind is its own CUDA graph."""
        return None

    def iteration(self, transductive: bool, turn: Any) -> Named:
        penalties: dict[engine.Penalty, list[Tensor]] = defaultdict(list)
        for batches in self._kit.groups(self.settings.n_critic):
            with torch.no_grad():
                games = self.draw_games(batches, transductive)
                fakes = self.generate_each(self.critic_inputs(games))
            for name, stacked in games.items():
                for index, fake in enumerate(fakes[name]):
                    game = stacked.batch(index)
                    penalty = game.critic.step(game.real, fake, game.condition)
                    penalties[game.critic.penalty].append(penalty)
        means = [torch.stack(values).mean() for values in penalties.values()]
        for weight, mean in zip(penalties, means, strict=True):
            weight.adapt(mean)
        losses = self.generator_step({name: game.batch(-1) for name, game in games.items()})
        return {**losses, "penalty": means[0]}

    def critic_inputs(self, games: Games) -> Inputs:
        """(z, a) of each game's fakes in the critics' steps."""
        return {name: (self.noise(g.attributes), g.attributes) for name, g in games.items()}

    def generator_inputs(self, games: Games) -> tuple[Inputs, Named]:
        """(z, a) of each fake in the generator's step, and any losses on z."""
        return Gan.critic_inputs(self, games), {}

    def generator_losses(self, games: Games, fakes: Named) -> Named:
        """The weighted terms whose sum the generator minimises."""
        gamma = self.settings.gamma
        return {
            name: game.critic(fakes[name], game.condition).mean() * (-gamma * game.weight)
            for name, game in games.items()
        }

    def generator_optimisers(self) -> list[engine.Adam]:
        return [self.generator_optimiser]

    def generator_step(self, games: Games) -> Named:
        inputs, losses = self.generator_inputs(games)
        losses |= self.generator_losses(games, self.generate_each(inputs))
        first, *others = self.generator_optimisers()
        first.minimise(torch.stack(list(losses.values())).sum(), *others)
        return {name: loss.detach() for name, loss in losses.items()}
