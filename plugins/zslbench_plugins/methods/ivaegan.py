from typing import Literal

from zslbench import columns, setting
from zslbench_plugins.methods.bivaegan import BiSettings, BiVaeGan
from zslbench_plugins.vaegan import Game, Games


class IVaeGan(BiVaeGan):
    """I-VAEGAN: Bi-VAEGAN with a pseudo-conditional critic (PFA) and a VAE embedding (VER).

    The step is `BiVaeGan.iteration`, and with `pfa` and `ver` off so is everything else.

    1. VER, before the first epoch: a VAE is trained on all the rows and frozen (Eq. 24, in
       vaegan/ver.py). From then on the regressor R reads its embedding beside each row.
    2. R and its critic D_r train as in Bi-VAEGAN (Eqs. 9 and 26).
    3. So do the encoder, the generator G and their critics (Eqs. 1 to 3), but PFA adds the game
       below (Eq. 8), and with it the term −γ·λ_u2·D_u2(G(z, ã), ã) to G's loss (Eq. 12).

    docs/reference/departures.md explains where we depart from the paper.
    """

    name = "ivaegan"
    citation = "I-VAEGAN: Improved Feature Generating Framework for Transductive Zero-shot Learning"

    class Settings(BiSettings):
        ver: bool = setting(True, "Give the regressor a pre-trained VAE's embedding too", "paper")
        pfa: bool = setting(True, "Add the pseudo-conditional critic D_u2", "paper")
        lambda_u1: float = setting(1.0, "Weight of D_u", ge=0)
        lambda_u2: float = setting(0.09, "Weight of D_u2", "paper", ge=0)
        du_condition: Literal["prior", "pseudo"] = setting(
            "prior", "What D_u's fakes are generated from; Algorithm 1 has pseudo", "paper"
        )

    paper = columns(
        "AWA1 AWA2 CUB SUN",
        over=BiVaeGan.paper,
        epochs=(300, 300, 600, 400),
        n_syn=(3000, 3000, 120, 400),
    )
    fast = {
        **BiVaeGan.fast,
        # Chosen in leaderboards/tuning.
        "pca": "auto",
        "whiten_shrinkage": 0.75,
        "lr": 0.00272,
        "gamma": 32.5,
        "linear_weight": 15,
        "w_reconstruction": 273,
        "beta": 0.47,
    }

    def build_critics(self) -> None:
        super().build_critics()
        s = self.settings
        if s.pfa:
            inputs = self.visual_width + self.attribute_width
            self.pseudo_critic = self.make_critic(inputs, s.gamma_unseen, self.pool_penalty())

    def draw_games(self, batches: int, transductive: bool) -> Games:
        """D_u2 compares each pool row with G(z, ã), given ã = R(row), and so needs no prior."""
        s, games = self.settings, super().draw_games(batches, transductive)
        if "unseen" in games:
            pool = games["unseen"]._replace(weight=s.lambda_u1 * games["unseen"].weight)
            if s.du_condition == "pseudo":
                pool = pool._replace(attributes=self.regress(pool.real))
            games["unseen"] = pool
            if s.pfa:
                pseudo = self.regress(pool.real)
                games["pseudo"] = Game(self.pseudo_critic, pool.real, pseudo, weight=s.lambda_u2)
        return games
