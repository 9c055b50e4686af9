from collections.abc import Callable
from math import ceil

from zslbench import Prior, Settings, View, setting
from zslbench.api.lazy import Tensor, torch


class EmSettings(Settings):
    n_em: int = setting(5000, "Synthetic rows, over all classes, that calibrate the scores", ge=1)
    em_steps: int = setting(100, "Steps of expectation maximisation", ge=1)
    em_smoothing: float = setting(
        0.2, "Rows added to each class, in mean class sizes; 0 is maximum likelihood", ge=0, le=1e3
    )


def calibration(scores: Tensor, labels: Tensor) -> Callable[[Tensor], Tensor]:
    """The map from scores to logits, by a temperature and a bias per class, that fits `labels`.

    With as many rows of each class, the biases undo the shares that the classifier was trained on.
    """

    def finite(scores: Tensor) -> Tensor:
        return scores.log_softmax(1).clamp(min=-100)

    scores, n_classes = finite(scores), scores.shape[1]
    spread = scores.std().clamp(min=1e-6)  # the search starts from the same place at any scale
    slope = scores.new_zeros((), requires_grad=True)
    bias = scores.new_zeros(n_classes, requires_grad=True)
    # About one row per class is doubted, or scores that separate the rows would grow for ever.
    doubt = n_classes / (n_classes + len(labels))

    def loss() -> Tensor:
        optimiser.zero_grad()
        logits = scores * (slope / spread) + bias
        value = torch.nn.functional.cross_entropy(logits, labels, label_smoothing=doubt)
        value.backward()
        return value.detach()

    optimiser = torch.optim.LBFGS([slope, bias], max_iter=30, line_search_fn="strong_wolfe")
    optimiser.step(loss)
    return lambda scores: finite(scores) * (slope.detach() / spread) + bias.detach()


def likeliest_shares(posteriors: Tensor, smoothing: float, steps: int) -> Tensor:
    """The shares that best explain rows with these `posteriors` under even shares."""
    n_rows, n_classes = posteriors.shape
    shares = posteriors.new_full((n_classes,), 1 / n_classes)
    for _ in range(steps):
        sizes = shares * ((posteriors @ shares).reciprocal() @ posteriors)
        sizes += smoothing * n_rows / n_classes
        shares = sizes / sizes.sum()
    return shares


class ExpectationMaximisation(Prior):
    """Maximum-likelihood label-shift estimation from the method's calibrated scores."""

    name = "em"
    citation = (
        "Saerens et al., Adjusting the Outputs of a Classifier to New a Priori Probabilities, "
        "Neural Computation 2002; Alexandari et al., Maximum Likelihood with Bias-Corrected "
        "Calibration is Hard-To-Beat at Label Shift Adaptation, ICML 2020"
    )
    Settings = EmSettings

    def estimate(self, view: View) -> Tensor:
        s, logits = self.settings, view.pool_scores.float()
        # Without a generator no row of an unseen class has a label, so the scores stand as given.
        if view.has_generator:
            x, labels = view.synthesize(ceil(s.n_em / len(view.classes)))
            logits = calibration(view.score(x).float(), labels)(logits)
        return likeliest_shares(logits.softmax(1), s.em_smoothing, s.em_steps)
