from typing import Literal

from zslbench import columns, setting
from zslbench.api.lazy import Tensor, engine
from zslbench_plugins.methods.bivaegan import BiSettings, BiVaeGan
from zslbench_plugins.vaegan import Game, Games, Named, kl_divergence


class IVaeGan(BiVaeGan):
    """I-VAEGAN: Bi-VAEGAN with a pseudo-conditional critic (PFA) and a VAE embedding (VER).

    PFA conditions a second critic of the pool on each row's regressed attributes, so it needs no
    prior. With `pfa` and `ver` off, this is Bi-VAEGAN. Equation numbers are the paper's, and
    docs/reference/departures.md explains where we depart from them.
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

    pseudo_critic: "engine.Critic"

    # Stage 1, before the first epoch: E_pre and F_pre minimise KL + ver_weight · squared error
    # (Eq. 24) in `VariationalEmbedding.fit`. From then on R(x) reads [x, E_pre(x)].

    # Stage 2: D_r maximises Eq. 26, and then R minimises this.

    def regressor_objective(self, estimates: Tensor, a: Tensor, transductive: bool) -> Tensor:
        loss = self.regression_loss(estimates[: len(a)], a)  # Eq. 9
        if transductive:  # Eq. 26: the means over labelled and pool rows add to twice their mean
            loss = loss - 2 * self.settings.lambda_r * self.attribute_critic(estimates).mean()
        return loss

    # Stage 3: each critic maximises its game's equation, and then E and G minimise the terms below.

    def build_critics(self) -> None:
        super().build_critics()
        if self.settings.pfa:
            inputs = self.visual_width + self.attribute_width
            self.pseudo_critic = self.make_critic(
                inputs, self.settings.gamma_unseen, self._pool_penalty()
            )

    def draw_games(self, batches: int, transductive: bool) -> Games:
        s, games = self.settings, super().draw_games(batches, transductive)  # D_s: Eq. 2
        if "unseen" in games:  # D_u: Eq. 3
            pool = games["unseen"]._replace(weight=s.lambda_u1 * games["unseen"].weight)
            if s.du_condition == "pseudo":
                pool = pool._replace(attributes=self.regress(pool.real))
            games["unseen"] = pool
            if s.pfa:  # D_u2: Eq. 8
                pseudo = self.regress(pool.real)
                games["pseudo"] = Game(self.pseudo_critic, pool.real, pseudo, weight=s.lambda_u2)
        return games

    def encoder_objective(self, mean: Tensor, log_variance: Tensor) -> Named:
        return {"kl": kl_divergence(mean, log_variance)}  # Eq. 1, first term; trains E

    def generator_objective(self, games: Games, fakes: Named) -> Named:
        """Eq. 12, stage 3. Trains E and G; the critics and R only pass gradients on."""
        s = self.settings
        error = self.reconstruction_loss(self.decoded(fakes), games["seen"].real)  # Eq. 1
        terms = {"reconstruction": s.w_reconstruction * error}
        for name, game in games.items():  # Eqs. 2, 3 and 8, weighted 1, λ_u1 and λ_u2
            terms[name] = -s.gamma * game.weight * game.score(fakes[name])
        if "unseen" in games:  # Bi-VAEGAN's cycle term, which Eq. 12 lacks
            error = self.regression_loss(self.regress(fakes["unseen"]), games["unseen"].attributes)
            terms["cycle"] = s.beta * error
        return terms
