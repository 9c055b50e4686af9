import zslbench
from zslbench import setting


class CountedPrior(zslbench.Prior):
    """Classify the pool, then count the rows that each class wins."""

    name = "counted"

    class Settings(zslbench.Settings):
        smoothing: float = setting(1.0, "Rows added to each count", search=(0.1, 100.0), gt=0)

    def estimate(self, view):
        winners = view.pool_scores.argmax(dim=1)
        counts = winners.bincount(minlength=len(view.classes)) + self.settings.smoothing
        return counts / counts.sum()
