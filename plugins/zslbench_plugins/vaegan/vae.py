"""The VAE half: an encoder whose decoder is the GAN's generator."""

from __future__ import annotations

from zslbench import setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.vaegan.gan import Game, Games, Gan, GanSettings, Inputs, Named


class VaeGanSettings(GanSettings):
    encoded_noise: bool = setting(True, "Seen fakes use the encoder's z, not fresh noise", "code")
    w_reconstruction: float = setting(
        1.0, "Weight of the reconstruction loss", "code", ge=0, search=(1, 300)
    )


def draw_latent(mean: Tensor, log_variance: Tensor) -> Tensor:
    return mean.addcmul((0.5 * log_variance).exp(), torch.randn_like(mean))


def kl_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """From N(0, I), summed over dimensions."""
    return 0.5 * (mean.square() + log_variance.expm1() - log_variance).sum(-1).mean()


class VaeGan(Gan):
    """Adds KL + reconstruction on the labelled rows to the generator's loss."""

    def build(self) -> None:
        super().build()
        self.encoder = self.make_encoder()
        self.encoder_optimiser = self.make_encoder_optimiser()

    def make_encoder(self) -> torch.nn.Module:
        """[x, a] to [μ, log σ²]."""
        latent = 2 * self._noise
        return engine.MLP(self._width + self._attributes, self.settings.hidden, latent, latent)

    def make_encoder_optimiser(self) -> engine.Adam:
        return self.make_optimiser(self.encoder, betas=(0.9, 0.999))

    def encode(self, seen: Game) -> tuple[Tensor, ...]:
        posterior = self.encoder(torch.cat([seen.real, seen.attributes], -1))
        return posterior.to(seen.real.dtype).chunk(2, -1)

    def reconstruction_loss(self, reconstruction: Tensor, x: Tensor) -> Tensor:
        """Binary cross-entropy, summed over dimensions."""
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
        inputs[self._reconstruction] = draw_latent(*posterior), seen.attributes
        return inputs, {**losses, "kl": kl_divergence(*posterior)}

    def generator_losses(self, games: Games, fakes: Named) -> Named:
        loss = self.reconstruction_loss(fakes[self._reconstruction], games["seen"].real)
        loss = self.settings.w_reconstruction * loss
        return {**super().generator_losses(games, fakes), "reconstruction": loss}

    def generator_optimisers(self) -> list[engine.Adam]:
        return [*super().generator_optimisers(), self.encoder_optimiser]

    @property
    def _reconstruction(self) -> str:
        """Which fake is decoded from the encoder's z."""
        return "seen" if self.settings.encoded_noise else "reconstruction"
