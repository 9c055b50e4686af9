"""Files in, Dataset out."""

from zslbench.data.dataset import Dataset
from zslbench.data.load import available_datasets, load_dataset

__all__ = ["Dataset", "available_datasets", "load_dataset"]
