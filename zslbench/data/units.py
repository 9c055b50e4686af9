"""Tables of measurements, whose columns must count the same whatever their units."""

from dataclasses import replace

import numpy as np

from zslbench.data.dataset import Dataset, Units

NARROWEST_NETWORK = 128
SAMPLED_ROWS = 1000
# The most that one column may exceed the others: 10, or a quarter of their number if that is more.
# The features of ResNet, ViT and CLIP stay below a third of that.
LARGEST_RATIO, RATIO_PER_COLUMN = 10, 0.25


def standardised(data: Dataset) -> Dataset:
    """With mean 0 and variance 1 in the labelled rows' columns, if those are measurements."""
    if data.units or not _is_measurements(data):
        return data
    rows = data.features[data.trainval].astype(np.float64)
    # A column that never varies gives no spread to divide by, and teaches nothing.
    spreads = np.where(np.ptp(rows, axis=0) > 0, rows.std(0), np.inf)
    units = Units(centres=rows.mean(0).tolist(), factors=(1 / spreads).tolist())
    return replace(data, features=units.removed_from(np.asarray(data.features)), units=units)


def _is_measurements(data: Dataset) -> bool:
    """A network's features share one unit, and their relative sizes mean something."""
    if not len(data.trainval) or data.origin.standard or data.image_extractor:
        return False
    width = data.features.shape[1]
    if data.feature_names and width < NARROWEST_NETWORK:
        return True
    rows = data.features[data.trainval[:: 1 + len(data.trainval) // SAMPLED_ROWS]]
    rows = rows[:, np.ptp(rows, axis=0) > 0].astype(np.float64)
    if not rows.size:
        return False
    largest = np.sqrt(np.square(rows).mean(0).max())
    # A feature that is rarely active is not in a small unit.
    spreads = rows.std(0) / np.sqrt((rows != 0).mean(0))
    return bool(largest > max(LARGEST_RATIO, RATIO_PER_COLUMN * width) * np.quantile(spreads, 0.1))
