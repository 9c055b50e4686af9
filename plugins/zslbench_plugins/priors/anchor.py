from zslbench import Prior, Settings, View
from zslbench.api.lazy import Tensor
from zslbench_plugins.methods.anchormix import AnchorMix


class AnchorPrior(Prior):
    """The shares that anchormix finds in the pool, whatever method is being trained."""

    name = "anchor"
    citation = "zslbench's own prior"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.shares: Tensor | None = None

    def estimate(self, view: View) -> Tensor:
        if self.shares is None:
            mixture = AnchorMix(view.task, AnchorMix.resolve())
            mixture.build()
            mixture.prepare()
            for epoch in range(mixture.settings.epochs):
                mixture.train_epoch(epoch, None)
            self.shares = mixture.estimate_prior()
        return self.shares
