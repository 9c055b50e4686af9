"""Direct attribute prediction (DAP): the class z with the highest Π_m p(a_m = z_m | x) / p(a_m).

The paper predicts each attribute m by a support vector machine. Here it is by Gaussian naive Bayes,
so the product is proportional to Π_m p(x | a_m = z_m), and its logarithm is quadratic in x.
"""

from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.embedding import Embedded, EmbeddingSettings

# Of a column's whole variance. It is added, since the column may be constant in a group of rows.
ADDED_VARIANCE = 1e-4
NARROW = 128


class Dap(Embedded):
    """A naive Bayes classifier of each attribute, which suits tables of measurements."""

    name = "dap"
    citation = (
        "Lampert, Nickisch and Harmeling, Learning to Detect Unseen Object Classes by "
        "Between-Class Attribute Transfer, CVPR 2009"
    )
    Settings = EmbeddingSettings
    revision = 2
    fast = {"whiten": True, "pca": 84, "whiten_shrinkage": "auto"}  # chosen in leaderboards/tuning

    def build(self) -> None:
        # Naive Bayes counts a network's many correlated features over and over. But a narrow table
        # is spared the preset's embedding, which would drop each row's length.
        if self.task.x.shape[1] >= NARROW or self.settings.pca != self.fast["pca"]:
            super().build()

    def train_epoch(self, epoch: int, prior: Tensor | None) -> None:
        task, x = self.task, engine.in_chunks(self.embed, self.task.x).double()
        # Unit length has scaled each class's attributes differently, which this undoes for 0 and 1.
        values = torch.nn.functional.normalize(task.class_vectors, p=torch.inf)
        has = values > values.mean(0)
        has = has[:, has[task.seen].any(0) & ~has[task.seen].all(0)]  # no other can be learnt
        groups = torch.cat([has, ~has], 1).double()

        def group_means(rows: Tensor) -> Tensor:
            sums = engine.class_sums(rows, task.y, len(groups))
            return groups.T @ sums / groups[task.y].sum(0)[:, None]

        means, spread = group_means(x), x.var(0, correction=0)
        variances = group_means(x.square()) - means.square() + ADDED_VARIANCE * spread
        variances = variances.where(spread > 0, 1)
        self.curvatures = groups @ (-0.5 / variances)
        self.slopes = groups @ (means / variances)
        self.bias = groups @ (-0.5 * (means.square() / variances + variances.log()).sum(1))

    def embed(self, x: Tensor) -> Tensor:
        return self.project(x)

    def score(self, x: Tensor, classes: Tensor) -> Tensor:
        x = x.double()
        scores = x.square() @ self.curvatures.T + x @ self.slopes.T + self.bias
        return scores[:, classes].log_softmax(1).float()
