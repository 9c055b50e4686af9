"""`predictions.csv`: written by a run, and scored whoever wrote it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from zslbench.data.dataset import UNLABELLED, Dataset, Indices
from zslbench.data.split import Split
from zslbench.support.spreadsheets import not_a_formula

if TYPE_CHECKING:
    from pandas import DataFrame

PREDICTIONS_FILE = "predictions.csv"

Chosen = tuple[Indices | list[int], Indices | list[int]]
"""For each row of a split's `test`, the class among the unseen and among all, or UNLABELLED."""


def prediction_table(data: Dataset, splits: Sequence[Split], chosen: Sequence[Chosen]) -> DataFrame:
    """`row`, `zsl` and `gzsl` in the input's own terms, then any `id` and, from 1, any `draw`."""
    from pandas import DataFrame

    labels = np.array([*(data.class_labels[c] for c in splits[0].classes), ""], dtype=object)
    rows = np.concatenate([split.test for split in splits])
    truth = np.concatenate([split.test_labels for split in splits])
    zsl, gzsl = (np.concatenate(column) for column in zip(*chosen, strict=True))
    draws = np.repeat(np.arange(len(splits)) + 1, [len(split.test) for split in splits])
    is_seen = (truth != UNLABELLED) & (truth < splits[0].n_seen)
    columns = {"row": rows + 1, "zsl": np.where(is_seen, "", labels[zsl]), "gzsl": labels[gzsl]}
    if data.ids is not None:
        columns["id"] = np.array(data.ids, dtype=object)[rows]
    if len(splits) > 1:
        columns["draw"] = draws
    return DataFrame(columns).iloc[np.lexsort([rows, draws])].reset_index(drop=True)


def as_csv(table: DataFrame, separator: str = ",") -> str:
    texts = {
        name: table[name].map(not_a_formula)
        for name in table.columns
        if table[name].dtype.kind not in "if"
    }
    return table.assign(**texts).to_csv(
        sep=separator, index=False, lineterminator="\n", float_format="%.6g"
    )
