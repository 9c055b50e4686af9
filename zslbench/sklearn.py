"""Any method as a scikit-learn estimator. It needs the extra `zslbench[sklearn]`."""

from zslbench.labelling.estimator import ZeroShotClassifier

__all__ = ["ZeroShotClassifier"]
