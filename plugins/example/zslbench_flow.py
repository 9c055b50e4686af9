"""A third-party method: `pip install ./plugins/example`, then `zslbench run --method flow`."""

from zslbench import Losses, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.generative import Generative, GenerativeSettings

SAMPLES_PER_MEAN = 32
SINKHORN_ROUNDS = 30


class FlowSettings(GenerativeSettings):
    epochs: int = setting(12, "Training epochs", ge=1)
    warmup: int = setting(2, "First epochs, on the labelled rows alone", ge=0)
    iterations: int = setting(150, "Steps in an epoch", ge=1)
    batch_size: int = setting(128, "Rows in a batch", ge=1)
    hidden: int = setting(256, "Width of the two hidden layers", ge=1)
    euler_steps: int = setting(4, "Steps from noise to a row", ge=1)
    # Chosen on validation classes: see tuning.toml.
    lr: float = setting(0.00367, "First learning rate, which falls to 0", gt=0, search=(1e-3, 5e-3))
    sharpness: float = setting(47.7, "In labelling: logits per cosine", gt=0, search=(10, 60))


class Flow(Generative):
    """Conditional flow matching, on the labelled rows and on the pool labelled under the prior.

    A network learns the velocity along the straight line from noise to a row's offset from its
    class's centre, given the time and the class vector. Following that velocity from fresh noise
    gives a synthetic row.
    """

    name = "flow"
    citation = "After Lipman et al., Flow Matching for Generative Modeling, ICLR 2023"
    transductive = True
    default_prior = "cpe"
    Settings = FlowSettings
    tiny = {"hidden": 64, "iterations": 60}

    def build(self) -> None:
        super().build()
        s, width = self.settings, self.visual_width
        self.net = engine.MLP(width + 1 + self.attribute_width, s.hidden, s.hidden, width, std=None)
        self.optimiser = engine.Adam(self.net, lr=s.lr, betas=(0.9, 0.999))

    def prepare(self) -> None:
        super().prepare()
        seen = self.vectors[self.task.seen]
        means = engine.class_means(self.labelled_rows, self.task.y, len(seen))
        self.weight = engine.ridge_regression(seen, means)
        self.bias = means.mean(0) - seen.mean(0) @ self.weight

    def centre(self, a: Tensor) -> Tensor:
        """A linear guess at the class's mean, since a network overfits a few dozen classes."""
        return a @ self.weight + self.bias

    def velocity(self, x: Tensor, time: Tensor, a: Tensor) -> Tensor:
        return self.net(torch.cat([x, time, as_large_as_noise(a)], 1))

    def sample(self, a: Tensor) -> Tensor:
        x, steps = a.new_empty(len(a), self.visual_width).normal_(), self.settings.euler_steps
        for step in range(steps):
            x = x + self.velocity(x, a.new_full((len(a), 1), step / steps), a) / steps
        return engine.unit(self.centre(a) + x / self.visual_width**0.5)

    def train_epoch(self, epoch: int, prior: Tensor | None) -> Losses:
        s, x, y = self.settings, self.labelled_rows, self.task.y
        if prior is not None:
            x, y = torch.cat([x, self.pool_rows]), torch.cat([y, self.label_pool(prior)])
        self.optimiser.scale_lr(1 - epoch / s.epochs)
        log = engine.LossLog()
        for _ in engine.steps(s.iterations):
            batch = torch.randint(len(x), (s.batch_size,), device=x.device)
            a = self.vectors[y[batch]]
            end = as_large_as_noise(x[batch] - self.centre(a))
            start, time = torch.randn_like(end), torch.rand_like(end[:, :1])
            loss = (self.velocity(start.lerp(end, time), time, a) - (end - start)).square().mean()
            self.optimiser.minimise(loss)
            log.add({"flow": loss})
        return log.means()

    @torch.no_grad()
    def label_pool(self, prior: Tensor) -> Tensor:
        """A class for each pool row, by its cosines with the classes' synthetic means."""
        classes = self.task.pool_classes
        samples = self.sample(self.vectors[classes].repeat_interleave(SAMPLES_PER_MEAN, 0))
        means = engine.unit(samples.unflatten(0, (len(classes), -1)).mean(1))
        logits = self.settings.sharpness * self.pool_rows @ means.T
        log_shares = prior.clamp(min=1e-12).log()
        for _ in range(SINKHORN_ROUNDS):  # until each class has its share of the rows
            logits = (logits.log_softmax(0) + log_shares).log_softmax(1)
        # Drawn, not the likeliest, so that a wrong first label need not stay wrong.
        return classes[logits.exp().multinomial(1)[:, 0]]


def as_large_as_noise(unit_rows: Tensor) -> Tensor:
    return unit_rows * unit_rows.shape[1] ** 0.5
