import zslbench
from zslbench import setting
from zslbench.api.lazy import torch


class SelfTrain(zslbench.Method):
    """A linear map to class vectors, trained on labelled rows and its surest pool rows."""

    name = "selftrain"
    transductive = True
    default_prior = "uniform"

    class Settings(zslbench.TrainingSettings):
        epochs: int = setting(10, "Training epochs", ge=1)
        warmup: int = setting(3, "First epochs, on labelled rows alone", ge=0)
        lr: float = setting(0.01, "Learning rate", search=(1e-3, 0.1), gt=0)

    def build(self):
        self.net = torch.nn.Linear(self.task.x.shape[1], self.task.class_vectors.shape[1])
        self.optimiser = torch.optim.Adam(self.net.parameters(), self.settings.lr)

    def prepare(self):
        self.centre = self.task.x.mean(0)

    def embed(self, x):
        return torch.nn.functional.normalize(x - self.centre, dim=1)

    def score(self, x, classes):
        return 10 * self.net(x) @ self.task.class_vectors[classes].T

    def train_epoch(self, epoch, prior):
        x, y = self.embed(self.task.x), self.task.y
        if prior is not None:
            pool, classes = self.embed(self.task.pool), self.task.pool_classes
            with torch.no_grad():
                ranked = self.score(pool, classes).log_softmax(1).argsort(0, descending=True)
            ranks, columns = (
                torch.arange(len(pool), device=pool.device)[:, None] < prior * len(pool) / 2
            ).nonzero(as_tuple=True)
            x, y = torch.cat([x, pool[ranked[ranks, columns]]]), torch.cat([y, classes[columns]])
        for batch in torch.randperm(len(x)).split(32):
            logits = self.score(x[batch], self.task.classes)
            loss = torch.nn.functional.cross_entropy(logits, y[batch])
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
        return {"loss": loss}
