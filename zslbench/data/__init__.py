"""Files in, Dataset out."""

from zslbench.data.arrays import from_arrays
from zslbench.data.dataset import Dataset
from zslbench.data.load import available_datasets, load_dataset

__all__ = ["Dataset", "available_datasets", "from_arrays", "load_dataset"]
