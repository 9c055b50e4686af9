"""Where a new VAE-GAN can start, with its parts already built."""

from zslbench_plugins.vaegan.game import Games, Named
from zslbench_plugins.vaegan.gan import Gan
from zslbench_plugins.vaegan.settings import RegressionSettings, VaeGanSettings


class VaeGan(Gan):
    """Has an encoder, and adds its KL term and the reconstruction error to the generator's step."""

    Settings = VaeGanSettings

    def build(self) -> None:
        super().build()
        self.build_encoder()

    def generator_losses(self, games: Games, fakes: Named) -> Named:
        error = self.reconstruction_loss(self.decoded(fakes), games["seen"].real)
        terms = {"reconstruction": self.settings.w_reconstruction * error}
        return terms | super().generator_losses(games, fakes)


class RegressionVaeGan(VaeGan):
    """Has a regressor too, which the method's `iteration` must train by `regressor_optimiser`."""

    Settings = RegressionSettings

    def build(self) -> None:
        super().build()
        self.build_regressor()
