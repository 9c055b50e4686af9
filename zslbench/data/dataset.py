"""A data set in memory, whichever files it came from."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from zslbench.data.formats.stored_rows import StoredRows

Indices = NDArray[np.int64]

UNLABELLED = -1
NO_INDICES = np.empty(0, np.int64)


class Origin(BaseModel):
    """What a run's record says about its data."""

    model_config = ConfigDict(frozen=True)

    name: str
    standard: str | None = None
    """The standard set whose published settings apply, such as CUB."""
    features: str
    semantics: str
    features_hash: str
    """Of the features' and labels' values, so that re-saving a file does not change it."""
    semantics_hash: str
    fingerprint: str
    """Of the three main row lists: it names the test protocol."""
    generation: str
    """Of the split file: old, 2019, v2.0 or custom."""
    file_hashes: dict[str, str] = {}
    synthetic: bool = False
    names_only: bool = False
    """Whether it has no seen class, and class vectors that lie in the features' space."""
    dimensions: int | None = None
    """Of features that were read from a folder. Older records do not say."""


class Extractor(BaseModel):
    """How images or texts became vectors."""

    model_config = ConfigDict(frozen=True)

    model: str
    """A hub name or a folder."""
    revision: str | None
    weights_hash: str
    pooling: str
    preprocessing: dict[str, Any]
    precision: str = "fp32"
    """Of the model's products. A record that does not say had fp32."""

    @property
    def text_column(self) -> str | None:
        """The table's column that it encoded, if the rows were texts."""
        return self.preprocessing.get("column")


class Units(BaseModel):
    """What standardises each column of a table of measurements."""

    model_config = ConfigDict(frozen=True)

    centres: tuple[float, ...]
    factors: tuple[float, ...]

    def removed_from(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        return ((rows - np.array(self.centres)) * self.factors).astype(np.float32)


class Layout(BaseModel):
    """What new rows must look like to mean the same as a data set's own."""

    model_config = ConfigDict(frozen=True)

    dimensions: int
    names: tuple[str, ...] | None = None
    extractor: Extractor | None = None
    units: Units | None = None


@dataclass(frozen=True)
class Dataset:
    """Rows and classes count from 0, in the input's order. Every list of them is sorted."""

    origin: Origin
    features: NDArray[np.float32] | StoredRows
    labels: Indices
    """Each row's class, or UNLABELLED."""
    class_vectors: NDArray[np.float32]
    """Classes × attributes, each of unit length."""
    class_labels: tuple[str, ...]
    """The input's own labels: "1" to "C" for xlsa17, the `label` column for a table."""
    class_names: tuple[str, ...]
    seen: Indices
    unseen: Indices
    trainval: Indices
    test_seen: Indices
    test_unseen: Indices
    unlabelled: Indices = field(default_factory=NO_INDICES.copy)
    validation: Indices = field(default_factory=NO_INDICES.copy)
    """The seen classes that the split sets aside for tuning. Empty if it names none."""
    ids: tuple[str, ...] | None = None
    warnings: tuple[str, ...] = ()
    feature_names: tuple[str, ...] | None = None
    image_extractor: Extractor | None = None
    """Of the rows, also where they were texts."""
    text_extractor: Extractor | None = None
    """Of the classes."""
    known: Indices = field(default_factory=NO_INDICES.copy)
    """Rows of unseen classes whose labels a method may use. They are in no other list."""
    units: Units | None = None
    """Those that `features` no longer has. Only a run's own copy of a data set is standardised."""

    @property
    def layout(self) -> Layout:
        return Layout(
            dimensions=self.features.shape[1],
            names=self.feature_names,
            extractor=self.image_extractor,
            units=self.units,
        )
