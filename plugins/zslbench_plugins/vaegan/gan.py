"""The parts that the GANs are made of. Each method puts them together in its own file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from math import ceil
from typing import Any

from zslbench import InputError, Losses
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.generative import Generative
from zslbench_plugins.vaegan import checks
from zslbench_plugins.vaegan.game import Game, Games, Named
from zslbench_plugins.vaegan.linear import LinearGaussian
from zslbench_plugins.vaegan.settings import GanSettings
from zslbench_plugins.vaegan.terms import draw_latent, kl_divergence
from zslbench_plugins.vaegan.ver import VariationalEmbedding

Generate = Callable[[Tensor, Tensor], Tensor]


class Gan(Generative):
    """A generator G with critics, and an encoder E and a regressor R if the method builds them."""

    revision = 3
    Settings = GanSettings
    low_precision = True
    baseline = {"engine": "plain", "graphs": False}
    memory_settings = ("n_syn", "hidden", "pca", "batch_size")
    tiny = {"hidden": 64, "iterations": 25, "batch_size": 32, "n_syn": 50, "lr": 5e-3}
    not_saved = ("noise_width", "pass_length", "warmed_up")
    passes = 1
    """Passes over the labelled rows in an epoch, each of `pass_length` iterations."""
    warmed_up = False
    """Whether this epoch uses the pool, and so has the game `unseen`."""

    linear_model: LinearGaussian | None = None
    encoder: torch.nn.Module | None = None
    regressor: Any = None
    ver: VariationalEmbedding | None = None
    unseen_critic: engine.Critic | None = None

    # The step.

    def train_epoch(self, epoch: int, prior: Tensor | None) -> Losses:
        s, self.warmed_up = self.settings, prior is not None
        if s.lr_decay:
            for optimiser in self._optimisers:
                optimiser.scale_lr(min(1, (1 - epoch / s.epochs) / s.lr_decay))
        self._seen_batches.shuffle()
        if prior is not None:
            self._pool_batches.shuffle()
            self._pool_classes.set_shares(prior)
        log = engine.LossLog()
        with engine.graphed(self.iteration, self.task.device, s.graphs is True) as iteration:
            for index in engine.steps(self.epoch_iterations()):
                log.add(iteration(self.warmed_up, self.kind_of_iteration(index)))
        checks.refuse_untrained(self, self._untrained, is_last=epoch + 1 == s.epochs)
        losses: dict[str, Any] = log.means()
        if self.ver:
            losses["ver_dimensions"] = self.ver.active_dimensions
        return losses

    def epoch_iterations(self) -> int:
        return self.passes * self.pass_length

    def kind_of_iteration(self, index: int) -> Hashable:
        """The second argument of `iteration`, for a method whose iterations are not all alike."""
        return None

    def iteration(self, transductive: bool, kind: Any, /) -> Named:
        """One step of each network. Returns the losses to record."""
        games, critic_losses = self.critic_steps(transductive)
        losses = self.all_generator_losses(games)
        self.generator_step(losses)
        return critic_losses | losses

    def all_generator_losses(self, games: Games) -> Named:
        """With E's, if there is an encoder."""
        if self.encoder is None:
            return self.generator_losses(games, self.make_fakes(games))
        posterior = self.encode(games["seen"])
        fakes = self.make_fakes(games, posterior)
        return self.encoder_objective(*posterior) | self.generator_losses(games, fakes)

    def critic_steps(
        self, transductive: bool, generate: Generate | None = None
    ) -> tuple[Games, Named]:
        """Each critic takes `n_critic` steps. Returns their last batches and their losses."""
        last, losses = {}, {}
        penalties: dict[engine.Penalty, list[Tensor]] = defaultdict(list)
        is_encoded = self.encoder is not None and self.settings.encoded_noise
        for batches in self.kit.groups(self.settings.n_critic):
            with torch.no_grad():
                games = self.draw_games(batches, transductive)
                posterior = self.encode(games["seen"]) if is_encoded else None
                fakes = self.make_fakes(games, posterior, generate)
            for name, stacked in games.items():
                for index, fake in enumerate(fakes[name]):
                    game = last[name] = stacked.batch(index)
                    if game.critic is not None:
                        loss, penalty = game.critic.step(game.real, fake, game.condition)
                        losses[f"{name}_critic"] = loss
                        penalties[game.critic.penalty].append(penalty)
        for weight, values in penalties.items():
            mean = torch.stack(values).mean()
            weight.adapt(mean)
            losses.setdefault("penalty", mean)
        return last, losses

    def generator_losses(self, games: Games, fakes: Named) -> Named:
        """The weighted terms that G minimises. A variant adds to what `super()` gives."""
        return self.adversarial_losses(games, fakes)

    def adversarial_losses(self, games: Games, fakes: Named) -> Named:
        """−γ · weight · D(fake) for each game that has a critic."""
        return {
            name: -self.settings.gamma * game.weight * game.score(fakes[name])
            for name, game in games.items()
            if game.critic is not None
        }

    def generator_step(self, losses: Named, *others: engine.Adam) -> None:
        """Minimise the terms' sum, with `generator_optimisers` and any others."""
        first, *rest = self.generator_optimisers()
        first.minimise(torch.stack(list(losses.values())).sum(), *rest, *others)

    def generator_optimisers(self) -> list[engine.Adam]:
        """Those of G, of E and of whatever else went through `add_network`."""
        return list(self._generator_optimisers)

    # Batches, real and fake.

    def draw_games(self, batches: int, transductive: bool) -> Games:
        """The game `seen` and, after the warm-up, `unseen`, each with so many stacked batches."""
        games = {"seen": Game(self.seen_critic, *self.draw_seen(batches))}
        if transductive:
            real, attributes = self.draw_unseen(batches)
            games["unseen"] = Game(self.unseen_critic, real, attributes, conditional=False)
        return games

    def draw_seen(self, batches: int) -> tuple[Tensor, Tensor, Tensor]:
        """Stacked batches of labelled rows, their class vectors and their classes."""
        rows = self._seen_batches.draw(batches)
        labels = self.task.y.take(rows)
        x = engine.take_rows(self.labelled_rows, rows)
        return x, engine.take_rows(self.vectors, labels), labels

    def draw_unseen(self, batches: int) -> tuple[Tensor, Tensor]:
        """Stacked batches of pool rows and, independently, of class vectors from the prior."""
        rows = self._pool_batches.draw(batches)
        labels = self._pool_classes.draw(*rows.shape)
        return engine.take_rows(self.pool_rows, rows), engine.take_rows(self.vectors, labels)

    def make_fakes(
        self,
        games: Games,
        posterior: tuple[Tensor, ...] | None = None,
        generate: Generate | None = None,
    ) -> Named:
        """G(z, a) for each game. With E's `posterior`, the labelled rows are `decoded` too."""
        inputs = {name: (self.noise(g.attributes), g.attributes) for name, g in games.items()}
        if posterior is not None:
            name = "seen" if self.settings.encoded_noise else "reconstruction"
            inputs[name] = draw_latent(*posterior), games["seen"].attributes
        return self.kit.each(generate or self.generate, inputs)

    def noise(self, a: Tensor) -> Tensor:
        return torch.randn(*a.shape[:-1], self.noise_width, device=a.device, dtype=a.dtype)

    def generate(self, z: Tensor, a: Tensor) -> Tensor:
        return self.to_rows(self.generator(torch.cat([z, a], -1)), z, a)

    def to_rows(self, output: Tensor, z: Tensor, a: Tensor) -> Tensor:
        """Visual rows from G's output for z and a."""
        output = output.to(a.dtype)
        if self.linear_model:
            output = output.add(self.linear_model(z, a), alpha=self.settings.linear_weight)
        return self.activate(output)

    def activate(self, output: Tensor) -> Tensor:
        return engine.unit(output) if self.settings.sphere else output.sigmoid()

    def sample(self, a: Tensor) -> Tensor:
        return self.generate(self.noise(a), a)

    # The generator and the critics.

    def build(self) -> None:
        if hasattr(self, "generator_objective"):
            raise InputError("Nothing calls generator_objective: name it generator_losses.")
        super().build()
        s = self.settings
        if s.linear_weight and s.sphere:
            self.linear_model = LinearGaussian()
        usual_noise = self.visual_width if self.linear_model else self.attribute_width
        self.noise_width = s.noise or usual_noise
        self._optimisers: list[engine.Adam] = []
        self._generator_optimisers: list[engine.Adam] = []
        self.generator = self.add_network(self.make_generator())
        self.build_critics()

    def prepare(self) -> None:
        super().prepare()
        s, task, x = self.settings, self.task, self.labelled_rows
        if self.linear_model:
            self.linear_model.fit(x, task.y, self.vectors[task.seen], self.noise_width)
        self._seen_batches = engine.Rows(len(x), s.batch_size, task.device)
        self._pool_batches = engine.Rows(len(self.pool_rows), s.batch_size, task.device)
        self._pool_classes = engine.Classes(task.pool_classes)
        self.pass_length = s.iterations or ceil(len(x) / s.batch_size)
        if self.ver:
            with engine.products_in(task.precision, task.device):
                self.ver.fit(torch.cat([x, self.pool_rows]), self.kit)
        self._untrained = checks.fingerprints(self)

    def make_generator(self) -> torch.nn.Module:
        """[z, a] to a visual row, before `activate`."""
        inputs = self.noise_width + self.attribute_width
        return engine.MLP(inputs, self.settings.hidden, self.visual_width)

    def make_optimiser(self, *parts: Any, **options: Any) -> engine.Adam:
        self._optimisers.append(self.kit.adam(*parts, **{"lr": self.settings.lr, **options}))
        return self._optimisers[-1]

    def add_network(self, network: Any, **options: Any) -> Any:
        """Return `network`, which the generator's step will train. `options` are Adam's."""
        self._generator_optimisers.append(self.make_optimiser(network, **options))
        return network

    def build_critics(self) -> None:
        s, width = self.settings, self.visual_width
        self.seen_critic = self.make_critic(width + self.attribute_width, s.gamma)
        if self.uses_pool(s):
            penalty = self.pool_penalty() or self.seen_critic.penalty
            self.unseen_critic = self.make_critic(width, s.gamma, penalty)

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
        return self.kit.critic(net, self.make_optimiser(net), penalty, scale, radius)

    def pool_penalty(self) -> engine.Penalty | None:
        """Under the usual one, a critic goes on pushing classes that have found their rows."""
        weight = self.settings.pool_penalty
        return engine.ZeroCentredPenalty(weight) if weight else None

    # The encoder, which needs VaeGanSettings.

    def build_encoder(self) -> None:
        momentum = 0.5 if self.settings.batch_norm else 0.9
        self.encoder = self.add_network(self.make_encoder(), betas=(momentum, 0.999))

    def make_encoder(self) -> torch.nn.Module:
        """[x, a] to [μ, log σ²]."""
        s, latent = self.settings, 2 * self.noise_width
        inputs = self.visual_width + self.attribute_width
        if not s.batch_norm:
            return engine.MLP(inputs, s.hidden, latent, latent)
        return torch.nn.Sequential(
            engine.MLP(inputs, s.hidden, std=None),
            engine.BatchNorm(s.hidden),
            torch.nn.LeakyReLU(0.2),
            engine.MLP(s.hidden, latent, std=None),
        )

    def encode(self, seen: Game) -> tuple[Tensor, ...]:
        """The posterior over z: its mean and log-variance."""
        assert self.encoder is not None
        posterior = self.encoder(torch.cat([seen.real, seen.attributes], -1))
        return posterior.to(seen.real.dtype).chunk(2, -1)

    def encoder_objective(self, mean: Tensor, log_variance: Tensor) -> Named:
        """The terms of the generator's step that train E alone."""
        return {"kl": kl_divergence(mean, log_variance)}

    def decoded(self, fakes: Named) -> Tensor:
        """G(z, a) of the labelled rows, with E's z."""
        return fakes["seen" if self.settings.encoded_noise else "reconstruction"]

    def reconstruction_loss(self, reconstruction: Tensor, x: Tensor) -> Tensor:
        """Binary cross-entropy or, on the sphere, squared error; summed over dimensions."""
        if self.settings.sphere:
            return torch.nn.functional.mse_loss(reconstruction, x, reduction="sum") / len(x)
        log_on, log_off = (reconstruction + 1e-12).log(), (1 - reconstruction + 1e-12).log()
        return -log_off.lerp(log_on, x).sum(-1).mean()

    # The regressor, which needs RegressionSettings.

    def build_regressor(self, **options: Any) -> None:
        """R, and VER if it is to widen R's input. `options` are Adam's."""
        if self.settings.ver:
            self.ver = VariationalEmbedding(self.visual_width, self.attribute_width, self.settings)
        self.regressor = self.make_regressor(self.ver.width if self.ver else self.visual_width)
        checks.refuse_own_forward("regressor", self.regressor)
        self.regressor_optimiser = self.make_optimiser(self.regressor, **options)

    def make_regressor(self, inputs: int) -> engine.MLP:
        return engine.MLP(inputs, self.settings.hidden, self.attribute_width)

    def regressor_hidden(self, x: Tensor) -> Tensor:
        return self.regressor.hidden(self.ver(x) if self.ver else x)

    def read_attributes(self, hidden: Tensor) -> Tensor:
        return engine.unit(self.regressor.output(hidden).to(self.vectors.dtype))

    def regress(self, x: Tensor) -> Tensor:
        return self.read_attributes(self.regressor_hidden(x))

    def features(self, x: Tensor) -> Tensor:
        """R(x) and its hidden layer join x as the classifier's input."""
        if self.regressor is None:
            return x
        hidden = self.regressor_hidden(x)
        return torch.cat([x, self.read_attributes(hidden), hidden], -1)

    def estimate_attributes(self, x: Tensor) -> tuple[Tensor, Tensor] | None:
        return None if self.regressor is None else (self.regress(self.visual(x)), self.vectors)
