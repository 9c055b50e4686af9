from typing import Literal

from zslbench import columns, setting
from zslbench_plugins.methods.bivaegan import BiSettings, BiVaeGan
from zslbench_plugins.vaegan.gan import Game, Games


class IVaeGan(BiVaeGan):
    """I-VAEGAN: Bi-VAEGAN with a pseudo-conditional critic (PFA) and a VAE embedding (VER).

    PFA conditions a second critic of the pool on each row's regressed attributes, so it needs no
    prior. With `pfa` and `ver` off, this is Bi-VAEGAN.
    """

    name = "ivaegan"
    citation = "I-VAEGAN: Improved Feature Generating Framework for Transductive Zero-shot Learning"

    class Settings(BiSettings):
        ver: bool = setting(True, "Give the regressor a pre-trained VAE's embedding too", "paper")
        pfa: bool = setting(True, "Add the pseudo-conditional critic D_u2", "paper")
        lambda_u2: float = setting(0.09, "Weight of D_u2", "paper", ge=0, search=(0.01, 1))
        du_condition: Literal["prior", "pseudo"] = setting(
            "prior", "What D_u's fakes are generated from; Algorithm 1 has pseudo", "paper"
        )

    paper = columns(
        "AWA1 AWA2 CUB SUN",
        over=BiVaeGan.paper,
        epochs=(300, 300, 600, 400),
        n_syn=(3000, 3000, 120, 400),
    )

    def build_critics(self) -> None:
        super().build_critics()
        if self.settings.pfa:
            inputs = self._width + self._attributes
            self.pseudo_critic = self.make_critic(inputs, self.settings.gamma_unseen)

    def draw_games(self, batches: int, transductive: bool) -> Games:
        s, games = self.settings, super().draw_games(batches, transductive)
        if transductive and (s.pfa or s.du_condition == "pseudo"):
            unseen = games["unseen"]
            pseudo = self.regress(unseen.real)
            if s.pfa:
                games["pseudo"] = Game(self.pseudo_critic, unseen.real, pseudo, weight=s.lambda_u2)
            if s.du_condition == "pseudo":
                games["unseen"] = unseen._replace(attributes=pseudo)
        return games
