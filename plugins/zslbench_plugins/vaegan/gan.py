"""The loop that the VAE-GANs share. What each of them minimises is in its own file.

`Gan.iteration` is one step. `VaeGan` adds an encoder E, `RegressionVaeGan` a regressor R, and
`BidirectionalVaeGan` R's own adversarial turn.
"""

from __future__ import annotations

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterator
from math import ceil
from operator import attrgetter
from typing import Any, NamedTuple

from zslbench import InputError, Losses, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.graphs import GraphMode, begin_epoch, graphed_step, graphs_setting
from zslbench_plugins.vaegan import checks
from zslbench_plugins.vaegan.linear import LinearGaussian
from zslbench_plugins.vaegan.presets import UNIT_RANGE
from zslbench_plugins.vaegan.synthesis import Synthesis, SynthesisSettings
from zslbench_plugins.vaegan.terms import draw_latent, kl_divergence
from zslbench_plugins.vaegan.ver import VariationalEmbedding, VerSettings
from zslbench_plugins.variants import BUILT_IN as BUILT_IN
from zslbench_plugins.variants import variant_overrides


class GanSettings(SynthesisSettings):
    epochs: int = setting(300, "Training epochs", "code", ge=1)
    iterations: int = setting(0, "Iterations in a pass; 0 is labelled rows / batch_size", ge=0)
    batch_size: int = setting(64, "Rows in a batch", "code", ge=2)
    hidden: int = setting(4096, "Width of the hidden layers", "code", ge=1)
    lr: float = setting(1e-4, "Learning rate", "code", gt=0, search=(1e-3, 5e-3))
    lr_decay: float = setting(0.0, "Last share of the run, over which rates fall to 0", ge=0, le=1)
    n_critic: int = setting(5, "Critic steps per generator step", "code", ge=1)
    gamma: float = setting(
        10.0, "γ: weight of the adversarial terms", "code", gt=0, search=(10, 40)
    )
    penalty: float = setting(10.0, "λ: the gradient penalty's first weight", "code", gt=0)
    adaptive_penalty: bool = setting(True, "Adapt the gradient penalty's weight", "code")
    pool_penalty: float = setting(
        0.0, "Weight of a zero-centred penalty on the pool; 0 is off", ge=0
    )
    linear_weight: float = setting(
        0.0, "With sphere: weight of a linear model in G's output; 0 is off", ge=0, search=(15, 60)
    )
    graphs: GraphMode = graphs_setting()


class VaeGanSettings(GanSettings):
    encoded_noise: bool = setting(True, "Seen fakes use the encoder's z, not fresh noise", "code")
    w_reconstruction: float = setting(
        1.0, "Weight of the reconstruction loss", "code", ge=0, search=(50, 300)
    )
    batch_norm: bool = setting(False, "The encoder has one batch-normalised layer, not two plain")


class RegressionSettings(VerSettings, VaeGanSettings):
    pass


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
        return type(self)(self.critic, self.real[index], self.attributes[index], labels, *self[4:])

    @property
    def condition(self) -> Tensor | None:
        return self.attributes if self.conditional else None

    def score(self, x: Tensor) -> Tensor:
        """mean D(x, a), or mean D(x) if the critic is not conditional."""
        return self.critic(x, self.condition).mean()


Games = dict[str, Game]
Named = dict[str, Tensor]
Inputs = dict[str, tuple[Tensor, Tensor]]


class Gan(Synthesis):
    """A WGAN-GP with the game `seen` and, given a pool and a prior, the game `unseen`."""

    revision = 3
    low_precision = True
    counts_steps = True
    baseline = {"engine": "plain", "graphs": False}
    memory_settings = ("n_syn", "hidden", "pca", "batch_size")
    tiny = {"hidden": 64, "iterations": 25, "batch_size": 32, "n_syn": 50, "lr": 5e-3}
    passes = 1
    """Passes over the labelled rows in an epoch."""

    generator: torch.nn.Module
    linear_model: LinearGaussian | None = None
    seen_critic: engine.Critic
    unseen_critic: engine.Critic
    # Properties, so that saved models do not hold them.
    visual_width = property(attrgetter("_width"))
    attribute_width = property(attrgetter("_attributes"))
    noise_width = property(attrgetter("_noise"))
    labelled_rows = property(attrgetter("_x"))
    pass_length = property(attrgetter("_pass_length"))

    @classmethod
    def resolve(cls, preset: Any = "paper", dataset: Any = None, overrides: Any = None) -> Any:
        if variant_overrides(cls, "generate") and variant_overrides(cls, "make_generator"):
            overrides = {"linear_weight": 0, **(overrides or {})}  # its inputs may not be z and a
        settings = super().resolve(preset, dataset, overrides)
        if settings.sphere and cls._needs_unit_range():
            settings = super().resolve(preset, dataset, {**UNIT_RANGE, **(overrides or {})})
        if settings.graphs is True and settings.engine == "plain":
            raise InputError("graphs=true needs engine=tuned: plain AdamW cannot be captured.")
        return settings

    @classmethod
    def _needs_unit_range(cls) -> bool:
        """Whether a variant has its own rows, output or error, which may assume rows in [0, 1]."""
        declared = cls.Settings.model_fields["sphere"].default
        return not declared and variant_overrides(cls, "visual", "activate", "reconstruction_loss")

    # The step.

    def train_epoch(self, epoch: int, prior: Tensor | None) -> Losses:
        s, transductive = self.settings, prior is not None
        if s.lr_decay:
            for optimiser in self._optimisers:
                optimiser.scale_lr(min(1, (1 - epoch / s.epochs) / s.lr_decay))
        self._seen_rows.shuffle()
        if prior is not None:
            self._pool_rows.shuffle()
            self._pool_classes.set_shares(prior)
        begin_epoch(self, self._graphed)
        history = []
        for index in engine.steps(self.epoch_iterations()):
            losses = self._graphed(transductive, self.turn(index))
            history.append(torch.stack(list(losses.values())))
        checks.refuse_untrained(self, self._fingerprints, transductive, epoch + 1 == s.epochs)
        return dict(zip(losses, torch.stack(history).mean(0), strict=True))

    def iteration(self, transductive: bool, turn: Any) -> Named:
        """Each critic takes `n_critic` steps, and the generator one on their last batches."""
        games: Games = {}
        penalties: dict[engine.Penalty, list[Tensor]] = defaultdict(list)
        for name, game, fake in self._critic_batches(transductive):
            penalties[game.critic.penalty].append(game.critic.step(game.real, fake, game.condition))
            games[name] = game
        means = [torch.stack(values).mean() for values in penalties.values()]
        for weight, mean in zip(penalties, means, strict=True):
            weight.adapt(mean)
        return {**self.generator_step(games), "penalty": means[0]}

    def draw_games(self, batches: int, transductive: bool) -> Games:
        games = {"seen": Game(self.seen_critic, *self.draw_seen(batches))}
        if transductive:
            real, attributes = self.draw_unseen(batches)
            games["unseen"] = Game(self.unseen_critic, real, attributes, conditional=False)
        return games

    def generator_step(self, games: Games) -> Named:
        inputs, losses = self.generator_inputs(games)
        losses |= self.generator_losses(games, self.generate_each(inputs))
        first, *others = self.generator_optimisers()
        first.minimise(torch.stack(list(losses.values())).sum(), *others)
        return {name: loss.detach() for name, loss in losses.items()}

    def generator_losses(self, games: Games, fakes: Named) -> Named:
        """Where variants edit the objective. Their edits stack, whatever the order of bases."""
        return self.generator_objective(games, fakes)

    def generator_objective(self, games: Games, fakes: Named) -> Named:
        """The weighted terms of the generator's step, which a method writes out in full."""
        gamma = self.settings.gamma
        return {name: -gamma * g.weight * g.score(fakes[name]) for name, g in games.items()}

    def generator_optimisers(self) -> list[engine.Adam]:
        return [self.generator_optimiser, *self._added_optimisers]

    def epoch_iterations(self) -> int:
        return self.passes * self._pass_length

    def turn(self, index: int) -> Hashable:
        """Which kind of iteration this is, where they differ. Each kind is its own CUDA graph."""
        return None

    # Batches, real and fake.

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

    def _critic_batches(self, transductive: bool) -> Iterator[tuple[str, Game, Tensor]]:
        for batches in self._kit.groups(self.settings.n_critic):
            with torch.no_grad():
                games = self.draw_games(batches, transductive)
                fakes = self.generate_each(self.critic_inputs(games))
            for name, game in games.items():
                yield from ((name, game.batch(i), fake) for i, fake in enumerate(fakes[name]))

    def critic_inputs(self, games: Games) -> Inputs:
        """(z, a) of each game's fakes in the critics' steps."""
        return {name: (self.noise(g.attributes), g.attributes) for name, g in games.items()}

    def generator_inputs(self, games: Games) -> tuple[Inputs, Named]:
        """(z, a) of each fake in the generator's step, and any losses on z."""
        return Gan.critic_inputs(self, games), {}

    def generate_each(self, inputs: Inputs) -> Named:
        return self._kit.each(self.generate, inputs)

    def generate(self, z: Tensor, a: Tensor) -> Tensor:
        return self._to_rows(self.generator(torch.cat([z, a], -1)), z, a)

    def _to_rows(self, output: Tensor, z: Tensor, a: Tensor) -> Tensor:
        """Visual rows from the generator's output for z and a."""
        output = output.to(a.dtype)
        if self.linear_model:
            output = output.add(self.linear_model(z, a), alpha=self.settings.linear_weight)
        return self.activate(output)

    def sample(self, a: Tensor) -> Tensor:
        return self.generate(self.noise(a), a)

    def activate(self, output: Tensor) -> Tensor:
        return engine.unit(output) if self.settings.sphere else output.sigmoid()

    # The parts.

    def build(self) -> None:
        super().build()
        if self.settings.linear_weight and self.settings.sphere:
            self.linear_model = LinearGaussian()
            self._noise = self.settings.noise or self._width
        self._optimisers: list[engine.Adam] = []
        self._added_optimisers: list[engine.Adam] = []
        self.generator = self.make_generator()
        self.generator_optimiser = self.make_optimiser(self.generator)
        self.build_critics()

    def make_generator(self) -> torch.nn.Module:
        """[z, a] to a visual row, before `activate`."""
        return engine.MLP(self._noise + self._attributes, self.settings.hidden, self._width)

    def make_optimiser(self, *parts: Any, **options: Any) -> engine.Adam:
        self._optimisers.append(self._kit.adam(*parts, **{"lr": self.settings.lr, **options}))
        return self._optimisers[-1]

    def add_network(self, network: Any, **options: Any) -> Any:
        """Return `network`, which the generator's step will train. `options` are Adam's."""
        self._added_optimisers.append(self.make_optimiser(network, **options))
        return network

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
            penalty = self._pool_penalty() or self.seen_critic.penalty
            self.unseen_critic = self.make_critic(self._width, gamma, penalty)

    def _pool_penalty(self) -> engine.Penalty | None:
        """Under the usual one, a critic goes on pushing classes that have found their rows."""
        weight = self.settings.pool_penalty
        return engine.ZeroCentredPenalty(weight) if weight else None

    def prepare(self) -> None:
        super().prepare()
        s, task = self.settings, self.task
        if self.linear_model:
            self.linear_model.fit(self._x, task.y, self.vectors[task.seen], self._noise)
        self._seen_rows = engine.Rows(len(task.x), s.batch_size, task.device)
        if task.pool is not None:
            self._pool_rows = engine.Rows(len(task.pool), s.batch_size, task.device)
        self._pool_classes = engine.Classes(task.pool_classes)
        self._pass_length = s.iterations or ceil(len(task.x) / s.batch_size)
        self._fingerprints = checks.fingerprints(self)
        mode = s.graphs if s.engine == "tuned" else False
        self._graphed = graphed_step(self, "iteration", mode)


class VaeGan(Gan):
    """Adds KL + reconstruction on the labelled rows to the generator's loss."""

    encoder: torch.nn.Module

    def build(self) -> None:
        super().build()
        self.encoder = self.make_encoder()
        self.encoder_optimiser = self.make_encoder_optimiser()

    def make_encoder(self) -> torch.nn.Module:
        """[x, a] to [μ, log σ²]."""
        s, inputs, latent = self.settings, self._width + self._attributes, 2 * self._noise
        if not s.batch_norm:
            return engine.MLP(inputs, s.hidden, latent, latent)
        return torch.nn.Sequential(
            engine.MLP(inputs, s.hidden, std=None),
            engine.BatchNorm(s.hidden),
            torch.nn.LeakyReLU(0.2),
            engine.MLP(s.hidden, latent, std=None),
        )

    def make_encoder_optimiser(self) -> engine.Adam:
        momentum = 0.5 if self.settings.batch_norm else 0.9
        return self.make_optimiser(self.encoder, betas=(momentum, 0.999))

    def encode(self, seen: Game) -> tuple[Tensor, ...]:
        posterior = self.encoder(torch.cat([seen.real, seen.attributes], -1))
        return posterior.to(seen.real.dtype).chunk(2, -1)

    def reconstruction_loss(self, reconstruction: Tensor, x: Tensor) -> Tensor:
        """Binary cross-entropy or, on the sphere, squared error; summed over dimensions."""
        if self.settings.sphere:
            return torch.nn.functional.mse_loss(reconstruction, x, reduction="sum") / len(x)
        log_on, log_off = (reconstruction + 1e-12).log(), (1 - reconstruction + 1e-12).log()
        return -log_off.lerp(log_on, x).sum(-1).mean()

    def critic_inputs(self, games: Games) -> Inputs:
        inputs, seen = super().critic_inputs(games), games["seen"]
        if self.settings.encoded_noise:
            inputs["seen"] = draw_latent(*self.encode(seen)), seen.attributes
        return inputs

    def generator_inputs(self, games: Games) -> tuple[Inputs, Named]:
        (inputs, losses), seen = super().generator_inputs(games), games["seen"]
        posterior = self.encode(seen)
        name = "seen" if self.settings.encoded_noise else "reconstruction"
        inputs[name] = draw_latent(*posterior), seen.attributes
        return inputs, losses | self.encoder_objective(*posterior)

    def decoded(self, fakes: Named) -> Tensor:
        """G(z, a) of the labelled rows, with the encoder's z."""
        return fakes["seen" if self.settings.encoded_noise else "reconstruction"]

    def encoder_objective(self, mean: Tensor, log_variance: Tensor) -> Named:
        """The terms of the generator's step that train E alone."""
        return {"kl": kl_divergence(mean, log_variance)}

    def generator_objective(self, games: Games, fakes: Named) -> Named:
        error = self.reconstruction_loss(self.decoded(fakes), games["seen"].real)
        terms = {"reconstruction": self.settings.w_reconstruction * error}
        return terms | super().generator_objective(games, fakes)

    def generator_optimisers(self) -> list[engine.Adam]:
        return [*super().generator_optimisers(), self.encoder_optimiser]


class RegressionVaeGan(VaeGan):
    """R(x) and its hidden layer h(x) join x as the classifier's input. VER widens R's input."""

    regressor: engine.MLP

    def build(self) -> None:
        super().build()
        s = self.settings
        self.ver = VariationalEmbedding(self._width, self._attributes, s) if s.ver else None
        self.regressor = self.make_regressor(self.ver.width if self.ver else self._width)

    def make_regressor(self, inputs: int) -> engine.MLP:
        return engine.MLP(inputs, self.settings.hidden, self._attributes)

    def prepare(self) -> None:
        super().prepare()
        checks.refuse_own_forward("regressor", self.regressor)
        if self.ver:
            with engine.products_in(self.task.precision, self.task.device):
                self.ver.fit([x for x in (self._x, self._pool) if x is not None], self._kit)

    def train_epoch(self, epoch: int, prior: Tensor | None) -> Losses:
        losses = super().train_epoch(epoch, prior)
        return {**losses, "ver_dimensions": self.ver.active_dimensions} if self.ver else losses

    def regressor_hidden(self, x: Tensor) -> Tensor:
        return self.regressor.hidden(self.ver(x) if self.ver else x)

    def read_attributes(self, hidden: Tensor) -> Tensor:
        return engine.unit(self.regressor.output(hidden).to(self.vectors.dtype))

    def regress(self, x: Tensor) -> Tensor:
        return self.read_attributes(self.regressor_hidden(x))

    def features(self, x: Tensor) -> Tensor:
        hidden = self.regressor_hidden(x)
        return torch.cat([x, self.read_attributes(hidden), hidden], -1)

    def estimate_attributes(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.regress(self.visual(x)), self.vectors


class BidirectionalVaeGan(RegressionVaeGan):
    """Before some iterations, R has a turn of its own against a critic D_r of class vectors."""

    attribute_critic: engine.Critic
    regressor_optimiser: engine.Adam

    def turn(self, index: int) -> bool:
        return index % self.settings.regressor_every == 0

    def iteration(self, transductive: bool, turn: bool) -> Named:
        if turn:
            if transductive:
                self.attribute_critic_steps()
            self.regressor_steps(transductive)
        return super().iteration(transductive, turn)

    def attribute_critic_steps(self) -> None:
        """D_r tells class vectors from R's estimates, over seen and pool rows together."""
        for batches in self._kit.groups(self.settings.regressor_steps):
            (x, a, _), (x_u, a_u) = self.draw_seen(batches), self.draw_unseen(batches)
            with torch.no_grad():
                estimates = self.regress(torch.cat([x, x_u], 1))
            for real, fake in zip(self.jitter(torch.cat([a, a_u], 1), 0.1), estimates, strict=True):
                self.attribute_critic.step(real, fake)

    def regressor_steps(self, transductive: bool) -> None:
        x, a, _ = self.draw_seen(self.settings.regressor_steps)
        if transductive:
            x = torch.cat([x, self.draw_unseen(len(x))[0]], 1)
        for rows, targets in zip(x, a, strict=True):
            loss = self.regressor_objective(self.regress(rows), targets, transductive)
            self.regressor_optimiser.minimise(loss)

    @abstractmethod
    def regressor_objective(self, estimates: Tensor, a: Tensor, transductive: bool) -> Tensor:
        """R's loss. `estimates` are of the rows that `a` labels, then of as many from the pool."""

    def jitter(self, a: Tensor, strength: float) -> Tensor:
        return engine.unit(a * (1 + strength * torch.rand_like(a))) if self.settings.jitter else a
