from zslbench import setting
from zslbench.api.lazy import engine
from zslbench_plugins.methods.bivaegan import BiVaeGan
from zslbench_plugins.methods.fvaegan import FVaeGan


class Matched(BiVaeGan):
    """Bi-VAEGAN with one more loss, which matches the means of real and fake pool rows."""

    name = "matched"

    class Settings(BiVaeGan.Settings):
        matching: float = setting(1.0, "Weight of the distance between the means", ge=0)

    def generator_losses(self, games, fakes):
        losses = super().generator_losses(games, fakes)
        if "unseen" in games:
            gap = fakes["unseen"].mean(0) - games["unseen"].real.mean(0)
            losses["matching"] = self.settings.matching * gap.square().sum()
        return losses


class Deeper(FVaeGan):
    """f-VAEGAN with two hidden layers in its generator."""

    name = "deeper"

    def make_generator(self):
        usual = super().make_generator().layers
        hidden = self.settings.hidden
        return engine.MLP(usual[0].in_features, hidden, hidden, usual[-1].out_features, std=None)
