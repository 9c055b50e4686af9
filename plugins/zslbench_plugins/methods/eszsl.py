"""ESZSL: V = (XXᵀ + 10^α I)⁻¹ X Y Aᵀ (AAᵀ + 10^γ I)⁻¹, and the class with the highest xᵀV a."""

from collections.abc import Iterator, Sequence

from zslbench import Losses, Method, Settings, setting
from zslbench.api.lazy import Tensor, engine, torch

EXPONENTS = range(-3, 4)
CHUNK_ROWS = 4096


class EszslSettings(Settings):
    alpha: float | None = setting(
        None, "log10 of the features' ridge; searched from -3 to 3 if unset", "code", ge=-9, le=9
    )
    gamma: float | None = setting(
        None, "log10 of the class vectors' ridge; searched likewise", "code", ge=-9, le=9
    )


class Eszsl(Method):
    """A bilinear map from features to class vectors, in closed form."""

    name = "eszsl"
    citation = (
        "Romera-Paredes and Torr, An embarrassingly simple approach to zero-shot learning, "
        "ICML 2015"
    )
    Settings = EszslSettings

    def train_epoch(self, epoch: int, prior: Tensor | None) -> Losses:
        task = self.task
        alphas, gammas = (
            EXPONENTS if value is None else [value]
            for value in (self.settings.alpha, self.settings.gamma)
        )
        held_out = torch.isin(task.y, task.validation)
        gram, sums = self._moments(~held_out)
        alpha, gamma = alphas[0], gammas[0]
        if len(alphas) * len(gammas) > 1:
            x, y = task.x[held_out], task.y[held_out]
            training = task.seen[~torch.isin(task.seen, task.validation)]
            alpha, gamma, _ = max(
                self._solutions(gram, sums, training, alphas, gammas),
                key=lambda solution: self._validation_accuracy(x @ solution[2], y),
            )
        more_gram, more_sums = self._moments(held_out)
        [(_, _, self.map)] = self._solutions(
            gram + more_gram, sums + more_sums, task.seen, [alpha], [gamma]
        )
        return {"alpha": alpha, "gamma": gamma}

    def embed(self, x: Tensor) -> Tensor:
        return x @ self.map

    def score(self, x: Tensor, classes: Tensor) -> Tensor:
        return x @ self.task.class_vectors[classes].T

    def _moments(self, chosen: Tensor) -> tuple[Tensor, Tensor]:
        """XXᵀ and (XY)ᵀ of the chosen labelled rows, in float64."""
        width = self.task.x.shape[1]
        gram = self.task.x.new_zeros(width, width, dtype=torch.float64)
        sums = gram.new_zeros(len(self.task.seen), width)
        for rows in chosen.nonzero().flatten().split(CHUNK_ROWS):
            x = self.task.x[rows].double()
            gram.addmm_(x.T, x)
            sums.index_add_(0, self.task.y[rows], x)
        return gram, sums

    def _solutions(
        self,
        gram: Tensor,
        sums: Tensor,
        classes: Tensor,
        alphas: Sequence[float],
        gammas: Sequence[float],
    ) -> Iterator[tuple[float, float, Tensor]]:
        """(α, γ, V) for every pair. In the two eigenbases, a ridge is only a division."""
        a = self.task.class_vectors[classes].double()
        x_scales, x_axes = torch.linalg.eigh(gram)
        a_scales, a_axes = torch.linalg.eigh(a.T @ a)
        core = (sums[classes] @ x_axes).T @ (a @ a_axes)
        for alpha in alphas:
            left = x_axes @ (core / (x_scales.clamp(min=0) + 10.0**alpha)[:, None])
            for gamma in gammas:
                right = a_axes / (a_scales.clamp(min=0) + 10.0**gamma)
                yield alpha, gamma, (left @ right.T).float()

    def _validation_accuracy(self, embedded: Tensor, y: Tensor) -> float:
        classes = self.task.validation
        correct = classes[self.score(embedded, classes).argmax(1)] == y
        per_class = engine.class_means(correct[:, None].float(), y, len(self.task.seen))
        return float(per_class[classes].mean())
