"""`--refine`: a last step that any transductive method may take, the same for all of them."""

from zslbench.api import Method, Task, View
from zslbench.api.lazy import Tensor, engine, torch

DIMENSIONS = 512
STEPS = 10
SHARPNESS = 30


class Refinement(Method):
    """The nearest class centre, after k-means on the pool from the classes that a method gave it.

    Seen classes keep the means of their labelled rows. A class that is given no row has no centre,
    which is stored as NaN, and so it is never an answer.
    """

    centres: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task, None)
        self.projection = engine.Projection(DIMENSIONS, whiten=True, shrinkage="auto")

    def prepare(self) -> None:
        task = self.task
        assert task.pool is not None
        if len(task.seen):
            self.projection.fit(task.visible, task.y, len(task.seen))
        self._pool = engine.in_chunks(self.embed, task.pool)
        labelled = engine.in_chunks(self.embed, task.x)
        self._seen_means = engine.class_means(labelled, task.y, len(task.seen))

    def train_epoch(self, epoch: int, prior: Tensor | None) -> None:
        raise NotImplementedError("it follows another method: call `refine`")

    def refine(self, method: Method) -> None:
        task, classes = self.task, self.task.pool_classes
        view = View(method, task.x.new_full(classes.shape, 1 / len(classes)))
        chosen = engine.in_chunks(lambda x: view.score(x).argmax(1), view.pool)
        for _ in range(STEPS):
            self._move_centres(classes[chosen])
            chosen = engine.in_chunks(lambda x: self.score(x, classes).argmax(1), self._pool)

    def _move_centres(self, labels: Tensor) -> None:
        task = self.task
        means = engine.class_means(self._pool, labels, len(task.classes))
        self.centres = engine.unit(torch.cat([self._seen_means, means[len(task.seen) :]]))
        has_rows = torch.isin(task.unseen, labels)
        # If a mixed pool went wholly to seen classes, the unseen ones tie, since T1 needs answers.
        if has_rows.any():
            self.centres[task.unseen[~has_rows]] = torch.nan

    @property
    def lacks_centre(self) -> Tensor:
        return self.centres[:, 0].isnan()

    def embed(self, x: Tensor) -> Tensor:
        return self.projection(x) if len(self.task.seen) else engine.unit(x)

    def score(self, x: Tensor, classes: Tensor) -> Tensor:
        scores = SHARPNESS * x @ self.centres[classes].T
        return scores.masked_fill_(self.lacks_centre[classes], -torch.inf)
