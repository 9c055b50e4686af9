"""ESZSL: V = (XXᵀ + 10^α I)⁻¹ X Y Aᵀ (AAᵀ + 10^γ I)⁻¹, and the class with the highest xᵀV a."""

from zslbench import InputError, Losses, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.embedding import Embedded, EmbeddingSettings

EXPONENTS = range(-3, 4)
CHUNK_ROWS = 4096


class EszslSettings(EmbeddingSettings):
    alpha: float | None = setting(
        None, "log10 of the features' ridge; searched from -3 to 3 if unset", "code", ge=-9, le=9
    )
    gamma: float | None = setting(
        None, "log10 of the class vectors' ridge; searched likewise", "code", ge=-9, le=9
    )


class Eszsl(Embedded):
    """A bilinear map from features to class vectors, in closed form."""

    name = "eszsl"
    revision = 2
    citation = (
        "Romera-Paredes and Torr, An embarrassingly simple approach to zero-shot learning, "
        "ICML 2015"
    )
    Settings = EszslSettings
    fast = {
        "whiten": True,
        # Chosen in leaderboards/tuning.
        "pca": 251,
        "whiten_shrinkage": 0.5,
    }
    map: Tensor

    def train_epoch(self, epoch: int, prior: Tensor | None) -> Losses:
        self.map, alpha, gamma = self.task.once((type(self), repr(self.settings)), self._solve)
        return {"alpha": alpha, "gamma": gamma}

    def embed(self, x: Tensor) -> Tensor:
        return self.project(x) @ self.map

    def score(self, x: Tensor, classes: Tensor) -> Tensor:
        return x @ self.task.class_vectors[classes].T

    def _solve(self) -> tuple[Tensor, float, float]:
        if len(self.task.seen) < 2:
            raise InputError("eszsl needs two seen classes or more, and the data has one.")
        held_out = torch.isin(self.task.y, self.task.validation)
        gram, sums = self._moments(~held_out)
        alpha, gamma = self._search(gram, sums, held_out)
        more_gram, more_sums = self._moments(held_out)
        a = self.task.class_vectors[self.task.seen].double()
        left = _ridge(gram + more_gram, alpha, (sums + more_sums).T)
        right = _ridge(a.T @ a, gamma, a.T).T
        return (left @ right).float(), alpha, gamma

    def _moments(self, chosen: Tensor) -> tuple[Tensor, Tensor]:
        """XXᵀ and (XY)ᵀ of the chosen labelled rows, in float64."""
        width = self.projected_width
        gram = self.task.x.new_zeros(width, width, dtype=torch.float64)
        sums = gram.new_zeros(len(self.task.seen), width)
        for rows in chosen.nonzero().flatten().split(CHUNK_ROWS):
            x = self.project(self.task.x[rows]).double()
            gram.addmm_(x.T, x)
            engine.add_by_class(sums, x, self.task.y[rows])
        return gram, sums

    def _search(self, gram: Tensor, sums: Tensor, held_out: Tensor) -> tuple[float, float]:
        """The α and γ that do best on the validation classes, fitted on the other seen ones."""
        task = self.task
        alphas = EXPONENTS if self.settings.alpha is None else [self.settings.alpha]
        gammas = EXPONENTS if self.settings.gamma is None else [self.settings.gamma]
        if len(alphas) * len(gammas) == 1:
            return alphas[0], gammas[0]
        training = task.seen[~torch.isin(task.seen, task.validation)]
        a = task.class_vectors[training].double()
        targets = task.class_vectors[task.validation].double()
        rights = {gamma: a @ _ridge(a.T @ a, gamma, targets.T) for gamma in gammas}
        scales, axes = torch.linalg.eigh(gram)  # in this basis, each α is only a division
        rotated = axes.T @ sums[training].T
        y = task.y[held_out]
        x = engine.in_chunks(lambda rows: self.project(task.x[rows]), held_out.nonzero()[:, 0])
        accuracies: dict[tuple[float, float], float] = {}
        for alpha in alphas:
            left = x @ (axes @ (rotated / (scales[:, None] + 10.0**alpha))).float()
            for gamma, right in rights.items():
                correct = task.validation[(left @ right.float()).argmax(1)] == y
                per_class = engine.class_means(correct[:, None].float(), y, len(task.seen))
                accuracies[alpha, gamma] = float(per_class[task.validation].mean())
        return max(accuracies, key=lambda pair: accuracies[pair])


def _ridge(gram: Tensor, exponent: float, right: Tensor) -> Tensor:
    """(gram + 10^exponent·I)⁻¹ right."""
    identity = torch.eye(len(gram), dtype=gram.dtype, device=gram.device)
    return torch.linalg.solve(gram + 10.0**exponent * identity, right)
