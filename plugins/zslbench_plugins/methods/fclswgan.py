from zslbench import columns, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.vaegan import Games, Gan, GanSettings, Named
from zslbench_plugins.vaegan.presets import FAST_LINEAR, FAST_SPHERE


class FClsWgan(Gan):
    """f-CLSWGAN: a conditional WGAN whose fakes must satisfy a frozen seen-class classifier."""

    name = "fclswgan"
    citation = "Xian et al., Feature Generating Networks for Zero-Shot Learning, CVPR 2018"

    class Settings(GanSettings):
        gamma: float = setting(1.0, "γ: weight of the adversarial term", "code", gt=0)
        penalty: float = setting(10.0, "λ: the penalty's weight", "code", gt=0, search=(0.03, 1))
        adaptive_penalty: bool = setting(False, "Adapt the gradient penalty's weight", "code")
        w_cls: float = setting(0.01, "Weight of the classifier", "code", ge=0, search=(0.01, 1))
        teacher_epochs: int = setting(50, "Epochs of the frozen classifier", "code", ge=1)

    paper = columns(
        "AWA1 CUB SUN FLO",
        lr=(1e-5, 1e-4, 2e-4, 1e-4),
        w_cls=(0.01, 0.01, 0.01, 0.1),
        epochs=(30, 70, 54, 97),
        n_syn=(300, 300, 100, 300),
        n_syn_gzsl=(1800, 0, 400, 1200),
        lr_cls=(1e-3, 1e-3, 5e-4, 1e-3),
        lr_cls_gzsl=(0, 0, 1e-3, 0),
    )
    fast = {
        **FAST_SPHERE,
        **FAST_LINEAR,
        "iterations": 120,
        "n_critic": 3,
        # Chosen in leaderboards/tuning.
        "pca": 462,
        "whiten_shrinkage": "auto",
        "lr": 0.00134,
        "penalty": 0.562,
        "linear_weight": 48.1,
        "w_cls": 0.219,
    }

    def iteration(self, transductive: bool, _: None) -> Named:
        games, critic_losses = self.critic_steps(transductive)
        losses = self.generator_losses(games, self.make_fakes(games))
        self.generator_step(losses)
        return critic_losses | losses

    def generator_losses(self, games: Games, fakes: Named) -> Named:
        """Trains G on −γ·D_s(x̃_s, a) and the frozen classifier's cross-entropy."""
        terms, labels = self.adversarial_losses(games, fakes), games["seen"].labels
        assert labels is not None
        error = torch.nn.functional.cross_entropy(self._teacher(fakes["seen"]), labels)
        return terms | {"classifier": self.settings.w_cls * error}

    def prepare(self) -> None:
        super().prepare()
        x, task, epochs = self.labelled_rows, self.task, self.settings.teacher_epochs
        self._teacher = self.kit.softmax()
        list(self._teacher.fit(x, task.y, len(task.seen), lr=1e-3, epochs=epochs, batch_size=100))

    def activate(self, output: Tensor) -> Tensor:
        return engine.unit(output) if self.settings.sphere else output.relu()
