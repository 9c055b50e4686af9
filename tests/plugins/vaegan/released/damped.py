import zslbench
from zslbench import setting


class Damped(zslbench.Prior):
    """Move the shares a step towards the pool's mean class probabilities."""

    name = "damped"

    class Settings(zslbench.Settings):
        step: float = setting(0.5, "Size of the step", search=(0.2, 1.0), gt=0, le=1)

    def estimate(self, view):
        return view.shares.lerp(view.pool_scores.softmax(1).mean(0), self.settings.step)
