"""Which rows and classes of a data set one run trains on, pools and scores."""

from dataclasses import dataclass, replace

import numpy as np

from zslbench.data.dataset import UNLABELLED, Dataset, Indices
from zslbench.data.pool import PoolShape
from zslbench.errors import InputError, UnsuitedData


@dataclass(frozen=True)
class Split:
    """Rows are the data set's. Classes are the run's: numbered from 0, the seen ones first.

    With seen classes, both kinds are in label order, so a class table's order changes no result.
    """

    classes: Indices
    """The data set's number for each of the run's classes."""
    n_seen: int
    validation: Indices
    """Those that the data names, or else some that are cut from the seen classes."""
    train: Indices
    train_labels: Indices
    test: Indices
    """Every row that gets a prediction, shuffled."""
    test_labels: Indices
    """UNLABELLED for a row that gets no score."""
    pool: Indices
    """What a transductive method sees, shuffled apart from `test`."""
    pool_classes: Indices
    pool_counts: Indices | None
    """Rows per class of `pool_classes`, or None if a row of the pool has no label."""
    known: Indices
    """Rows of unseen classes whose labels a method may use. They are not pooled or scored."""
    known_labels: Indices


def split_rows(data: Dataset, shape: PoolShape, seed: int = 0, draw: int = 0) -> Split:
    """`draw` counts the shape's pools from 0."""
    split, pool = shape.split, shape.pool
    if data.origin.names_only and (split == "val" or pool == "mixed"):
        flag = "--split val" if split == "val" else "--pool mixed"
        raise InputError(f"{flag} needs seen classes, and {data.origin.name} has class names only.")
    if split == "val":
        data = validation_as_test(with_validation(data), seed)
    data = with_validation(data)

    if data.origin.names_only:
        classes = data.unseen  # nothing is trained, so no random draw goes by their order
    else:
        classes = np.concatenate([_by_label(data, data.seen), _by_label(data, data.unseen)])
    # One place more than there are classes, which UNLABELLED (-1) indexes.
    renumbered = np.full(len(data.class_vectors) + 1, UNLABELLED)
    renumbered[classes] = np.arange(len(classes))
    labels = renumbered[data.labels]

    unseen_rows = np.union1d(skewed_rows(data, shape.skew, seed), data.unlabelled)
    if not len(unseen_rows):
        raise InputError(f"{data.origin.name} has no unlabelled row and none of an unseen class.")
    rng = np.random.default_rng([seed, 4, draw])
    if shape.present:
        unseen_rows = rows_of_some_classes(data, unseen_rows, shape.present, rng)
    if shape.pool_rows and shape.pool_rows < len(unseen_rows):
        unseen_rows = np.sort(rng.choice(unseen_rows, shape.pool_rows, replace=False))
    known = drawn_shots(data, unseen_rows, shape.shots, np.random.default_rng([seed, 5, draw]))
    unseen_rows, known = np.setdiff1d(unseen_rows, known), np.union1d(known, data.known)
    known = np.random.default_rng([seed, 6]).permutation(known)
    test_rows = np.union1d(unseen_rows, data.test_seen)
    pooled = test_rows if pool == "mixed" else unseen_rows
    pool_classes = np.arange(0 if pool == "mixed" else len(data.seen), len(classes))
    pool_counts = None
    if not len(data.unlabelled):
        pool_counts = np.bincount(labels[pooled], minlength=len(classes))[pool_classes]

    # Rows are in file order up to here, so no label has a say in the shuffle.
    test = np.random.default_rng([seed, 1]).permutation(test_rows)
    return Split(
        classes=classes,
        n_seen=len(data.seen),
        validation=np.sort(renumbered[data.validation]),
        train=data.trainval,
        train_labels=labels[data.trainval],
        test=test,
        test_labels=labels[test],
        pool=np.random.default_rng([seed, 2]).permutation(pooled),
        pool_classes=pool_classes,
        pool_counts=pool_counts,
        known=known,
        known_labels=labels[known],
    )


def with_validation(data: Dataset) -> Dataset:
    """If it names none: as many classes as are unseen, up to a third. No seed changes them."""
    if len(data.validation):
        return data
    n_seen = len(data.seen)
    count = min(max(2, min(len(data.unseen), n_seen // 3)), n_seen // 2)
    cut = np.random.default_rng(0).permutation(_by_label(data, data.seen))[:count]
    return replace(data, validation=np.sort(cut))


def validation_as_test(data: Dataset, seed: int) -> Dataset:
    """The data set without its test classes and test rows, the validation classes being unseen."""
    seen = np.setdiff1d(data.seen, data.validation)
    if len(data.validation) < 2 or not len(seen):
        raise InputError(
            f"--split val needs two validation classes and others to train on, but "
            f"{data.origin.name} has {len(data.validation)} among {len(data.seen)} seen classes."
        )
    by_class = _by_class(data, data.trainval)
    rng = np.random.default_rng([seed, 3])
    seen_rows = [by_class[c] for c in _by_label(data, seen)]
    fifths = [rng.permutation(rows)[: round(len(rows) / 5)] for rows in seen_rows]
    test_seen = np.sort(np.concatenate(fifths))
    test_unseen = np.sort(np.concatenate([by_class[c] for c in data.validation]))
    return replace(
        data,
        seen=seen,
        unseen=data.validation,
        validation=seen[:0],
        trainval=np.setdiff1d(data.trainval, np.concatenate([test_seen, test_unseen])),
        test_seen=test_seen,
        test_unseen=test_unseen,
        unlabelled=data.unlabelled[:0],
        known=data.known[:0],
    )


def skewed_rows(data: Dataset, skew: float, seed: int) -> Indices:
    """The unseen test rows that stay: the class at rank k of K keeps skew^(-k/(K-1)) of its own."""
    if skew == 1:
        return data.test_unseen
    if not len(data.test_unseen):
        raise InputError(f"--skew needs labelled unseen rows, and {data.origin.name} has none.")
    by_label = _by_label(data, data.unseen)
    by_class = _by_class(data, data.test_unseen)
    kept = []
    for rank, c in enumerate(np.random.default_rng(seed).permutation(by_label)):
        share = skew ** (-rank / max(len(by_label) - 1, 1))
        kept.append(by_class[c][: max(1, round(len(by_class[c]) * share))])
    return np.sort(np.concatenate(kept))


def rows_of_some_classes(
    data: Dataset, rows: Indices, present: tuple[int, int], rng: np.random.Generator
) -> Indices:
    """A count is drawn from the range `present`, and then that many of the classes with rows."""
    if len(data.unlabelled):
        raise InputError(
            f"--present chooses rows by their labels, and {len(data.unlabelled):,} rows of "
            f"{data.origin.name} have none."
        )
    labels = data.labels[rows]
    classes = _by_label(data, np.flatnonzero(np.bincount(labels)))
    fewest, most = present
    if fewest > len(classes):
        raise UnsuitedData(
            f"--present asks for at least {fewest} classes, and {data.origin.name} has "
            f"{len(classes)} unseen classes with rows."
        )
    count = rng.integers(fewest, min(most, len(classes)), endpoint=True)
    return rows[np.isin(labels, rng.choice(classes, count, replace=False))]


def drawn_shots(data: Dataset, rows: Indices, shots: int, rng: np.random.Generator) -> Indices:
    """That many of each class's rows, but at most half. More shots keep the rows of fewer."""
    if not shots:
        return rows[:0]
    labelled = rows[data.labels[rows] != UNLABELLED]
    if not len(labelled):
        raise UnsuitedData(f"--shots needs labelled unseen rows, and {data.origin.name} has none.")
    by_class = _by_class(data, rng.permutation(labelled))
    return np.concatenate([own[: min(shots, len(own) // 2)] for own in by_class])


def _by_label(data: Dataset, classes: Indices) -> Indices:
    """An order that the class table's own has no say in."""
    return np.array(sorted(classes, key=lambda c: _sort_key(data.class_labels[c])), np.int64)


def _sort_key(label: str) -> tuple[float, str]:
    """Whole numbers in their order, then names."""
    return (float(label) if label.removeprefix("-").isdecimal() else np.inf, label)


def _by_class(data: Dataset, rows: Indices) -> list[Indices]:
    """`rows` of each class of the data set, in their given order."""
    labels = data.labels[rows]
    ends = np.bincount(labels, minlength=len(data.class_vectors)).cumsum()
    return np.split(rows[labels.argsort(kind="stable")], ends[:-1])
