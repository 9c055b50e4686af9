from zslbench import Arm, Study

METHODS = (
    *("eszsl", "fclswgan", "free", "mahalanobis"),
    *("fvaegan", "tfvaegan", "bivaegan", "ivaegan", "anchormix"),
)
# The two ends of the choice: few dimensions that are half whitened, and many that nearly are.
EMBEDDINGS = ((192, 0.5), (512, "auto"))


class SameEmbedding(Study):
    """Every method in each of the same embeddings."""

    name = "same-embedding"
    citation = "zslbench's own study"
    arms = [
        Arm(
            f"{method}: {pca} dimensions, shrinkage {shrinkage}",
            method,
            settings={"pca": pca, "whiten": True, "whiten_shrinkage": shrinkage},
        )
        for pca, shrinkage in EMBEDDINGS
        for method in METHODS
    ]
