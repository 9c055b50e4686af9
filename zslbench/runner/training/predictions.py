"""`predictions.csv`: written by a run, and scored whoever wrote it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from zslbench.data.dataset import UNLABELLED, Dataset, Indices
from zslbench.data.split import Split
from zslbench.spreadsheets import not_a_formula

if TYPE_CHECKING:
    from pandas import DataFrame

PREDICTIONS_FILE = "predictions.csv"


def prediction_table(data: Dataset, split: Split, zsl: Indices, gzsl: Indices) -> DataFrame:
    """`row`, `zsl` and `gzsl` in the input's own terms, and `id` if the input has one."""
    from pandas import DataFrame

    labels = np.array(data.class_labels, dtype=object)[split.classes]
    is_seen = (split.test_labels != UNLABELLED) & (split.test_labels < split.n_seen)
    columns = {
        "row": split.test + 1,
        "zsl": np.where(is_seen, "", labels[zsl]),
        "gzsl": labels[gzsl],
    }
    if data.ids is not None:
        columns["id"] = np.array(data.ids, dtype=object)[split.test]
    return DataFrame(columns).sort_values("row", ignore_index=True)


def as_csv(table: DataFrame) -> str:
    texts = {name: table[name].map(not_a_formula) for name in table.columns if name != "row"}
    return table.assign(**texts).to_csv(index=False, lineterminator="\n")
