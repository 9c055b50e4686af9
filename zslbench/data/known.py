"""A data set in which the user has given some test or unlabelled rows their labels."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from zslbench.data.dataset import UNLABELLED, Dataset, Indices
from zslbench.data.labels import as_text, match_labels
from zslbench.errors import InputError
from zslbench.support.hashes import content_hash


def with_known(data: Dataset, known: Mapping[Any, Any]) -> Dataset:
    """`known` gives a label or a class name for a row's position (from 0) or, as text, its id.

    These rows leave the pool and are not scored. One of a seen class becomes a training row. An
    empty label says nothing.
    """
    if not hasattr(known, "items"):
        raise InputError("`known` maps rows to labels, as in {0: 'owl', 7: 'gull'}.")
    pairs = [(key, as_text(label)) for key, label in known.items() if as_text(label)]
    if not pairs:
        return data
    keys, texts = zip(*pairs, strict=True)
    rows = _rows(data, keys)
    by_name = len(set(texts) & set(data.class_names)) > len(set(texts) & set(data.class_labels))
    spellings = data.class_names if by_name else data.class_labels
    classes = match_labels(texts, spellings, lambda at: f"known[{keys[at]!r}]")

    given = np.full(len(data.labels), UNLABELLED)
    given[rows] = classes
    may_be_known = np.concatenate([data.test_seen, data.test_unseen, data.unlabelled, data.known])
    for key, row, c, is_allowed in zip(
        keys, rows, classes, np.isin(rows, may_be_known), strict=True
    ):
        if given[row] != c:
            raise InputError(f"`known` gives the row {key!r} two labels.")
        if not is_allowed:
            raise InputError(f"known[{key!r}] is neither a test row nor an unlabelled one.")
    labels = np.where(given == UNLABELLED, data.labels, given)
    all_known = np.union1d(data.known, rows)
    is_seen = np.isin(labels[all_known], data.seen)
    # The test rows are others now, so no table may rank such a run beside the usual ones.
    protocol = content_hash(data.trainval, may_be_known, all_known, labels[all_known])[:12]
    return replace(
        data,
        origin=data.origin.model_copy(update={"fingerprint": protocol}),
        labels=labels,
        known=all_known[~is_seen],
        trainval=np.union1d(data.trainval, all_known[is_seen]),
        test_seen=np.setdiff1d(data.test_seen, rows),
        test_unseen=np.setdiff1d(data.test_unseen, rows),
        unlabelled=np.setdiff1d(data.unlabelled, rows),
    )


def _rows(data: Dataset, keys: tuple[Any, ...]) -> Indices:
    by_id = {text: row for row, text in enumerate(data.ids or ())}
    count, rows = len(data.labels), list[Any]()
    for key in keys:
        position = int(key) if isinstance(key, Integral) and 0 <= int(key) < count else None
        fitting = {position, by_id.get(as_text(key))} - {None}
        if len(fitting) > 1:
            raise InputError(
                f"In `known`, {key} is one row's id and another row's position. Give ids as text, "
                f"as in '{key}' or `known.rename(str)`. A position's id is `data.ids[position]`."
            )
        rows += fitting
        if not fitting:
            raise InputError(
                f"`known` names the row {key!r}, which is neither an id of {data.origin.name} nor "
                f"a position from 0 to {count - 1}."
            )
    return np.array(rows, np.int64)
