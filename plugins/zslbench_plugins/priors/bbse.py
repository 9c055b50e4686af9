from zslbench import Prior, Settings, View, columns, setting
from zslbench.api.lazy import Tensor, engine, torch


class BbseSettings(Settings):
    n_bbse: int = setting(1000, "Synthetic rows per class in each of two sets", "code", ge=1)
    soft: bool = setting(False, "Sum probabilities instead of counting predictions", "code")
    bbse_lr: float = setting(1e-3, "The black box's learning rate", "code", gt=0)
    bbse_epochs: int = setting(20, "The black box's epochs", "code", ge=1)
    bbse_batch_size: int = setting(64, "The black box's batch size", "code", ge=1)


def solve_shift(confusion: Tensor, predicted: Tensor, ridge: float) -> Tensor:
    """The shares w ≥ 0 that best explain `predicted` as `confusion` @ w, scaled to sum to 1."""
    gram = confusion.T @ confusion
    gram.diagonal().add_(ridge)
    weights = torch.linalg.solve(gram, confusion.T @ predicted).clamp(min=0)
    if weights.sum() == 0:
        weights += 1
    return weights / weights.sum()


class BlackBoxShift(Prior):
    """Black-box shift estimation: inverts a classifier's confusion matrix on synthetic rows."""

    name = "bbse"
    citation = (
        "Lipton et al., Detecting and Correcting for Label Shift with Black Box Predictors, "
        "ICML 2018"
    )
    needs_generator = True
    Settings = BbseSettings
    paper = columns("AWA1 AWA2 CUB SUN FLO", n_bbse=(3000, 3000, 1000, 1000, 3000))
    fast = {"n_bbse": 100, "bbse_lr": 0.01, "bbse_epochs": 20, "bbse_batch_size": 100}

    def estimate(self, view: View) -> Tensor:
        s, n_classes = self.settings, len(view.classes)
        box = engine.Softmax()
        for _ in box.fit(
            *view.synthesize(s.n_bbse),
            n_classes,
            lr=s.bbse_lr,
            epochs=s.bbse_epochs,
            batch_size=s.bbse_batch_size,
            xavier=True,
        ):
            pass

        def votes(x: Tensor) -> Tensor:
            scores = box(x)
            if s.soft:
                return scores.softmax(1)
            return torch.zeros_like(scores).scatter_(1, scores.argmax(1, keepdim=True), 1)

        x, y = view.synthesize(s.n_bbse)
        confusion = engine.class_means(votes(x), y, n_classes).T / n_classes
        ridge = 1 / min(len(x), len(view.pool))
        return solve_shift(confusion.double(), votes(view.pool).mean(0).double(), ridge).float()
