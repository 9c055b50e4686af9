from zslbench import Prior, View
from zslbench.api.lazy import Tensor, engine


class ClusterPrior(Prior):
    """Cluster prior estimation: the sizes of k-means clusters started from predicted classes."""

    name = "cpe"
    citation = (
        "Wang et al., Bi-directional Distribution Alignment for Transductive Zero-Shot Learning, "
        "CVPR 2023"
    )

    def estimate(self, view: View) -> Tensor:
        n_classes = len(view.classes)
        predicted = view.pool_scores.argmax(1)
        centres = engine.class_means(view.pool, predicted, n_classes)
        missing = predicted.bincount(minlength=n_classes) == 0
        if missing.any():
            centres[missing] = self._stand_in_centres(view)[missing]
        clusters = engine.kmeans(view.pool, centres)
        return clusters.bincount(minlength=n_classes) / len(clusters)

    @staticmethod
    def _stand_in_centres(view: View) -> Tensor:
        """For classes that no row is predicted to have."""
        if view.has_generator:
            return engine.class_means(*view.synthesize(100), len(view.classes))
        return view.pool[view.pool_scores.log_softmax(1).argmax(0)]
