import zslbench
from zslbench import setting
from zslbench.api.lazy import torch


class RidgeMethod(zslbench.Method):
    """Ridge regression from features to class vectors, then the nearest class by cosine."""

    name = "ridge"

    class Settings(zslbench.Settings):
        penalty: float = setting(1.0, "Weight of the L2 penalty", search=(1e-3, 1e3), gt=0)

    def embed(self, x):
        return torch.nn.functional.normalize(x, dim=1)

    def train_epoch(self, epoch, prior):
        x, targets = self.embed(self.task.x), self.task.class_vectors[self.task.y]
        ridge = self.settings.penalty * torch.eye(x.shape[1], device=x.device)
        # Tensors and modules kept on `self` are saved in checkpoints and models.
        self.weights = torch.linalg.solve(x.T @ x + ridge, x.T @ targets)
        return {"mse": (x @ self.weights - targets).square().mean()}

    def score(self, x, classes):
        return x @ self.weights @ self.task.class_vectors[classes].T
