from dataclasses import replace

import numpy as np
import pytest

from zslbench import InputError, fit
from zslbench.data import from_arrays, load_dataset
from zslbench.data.dataset import UNLABELLED
from zslbench.data.demo import demo_dataset, tiny_names_dataset
from zslbench.data.pool import PoolShape
from zslbench.data.split import split_rows
from zslbench.runner.metrics import prior_bias, true_shares


def make_split(data, split="test", seed=0, draw=0, **flags):
    return split_rows(data, PoolShape(split, **flags), seed, draw)


def test_classes_are_renumbered_with_the_seen_ones_first(tiny_dataset):
    data = tiny_dataset
    flipped = replace(
        data,
        labels=15 - data.labels,
        seen=np.sort(15 - data.seen),
        unseen=np.sort(15 - data.unseen),
        validation=np.sort(15 - data.validation),
    )
    split = make_split(flipped)
    assert split.classes.tolist() == [*range(4, 16), 0, 1, 2, 3]
    assert split.validation.tolist() == [0, 1, 2, 3]
    assert np.array_equal(split.classes[split.test_labels], flipped.labels[split.test])
    assert np.array_equal(split.classes[split.train_labels], flipped.labels[split.train])
    assert split.pool_counts.tolist() == [20, 30, 10, 40]


def test_the_seed_shuffles_the_pool_and_the_test_rows(tiny_dataset):
    first, second = (make_split(tiny_dataset, seed=seed) for seed in (0, 1))
    assert sorted(first.pool) == sorted(second.pool) == tiny_dataset.test_unseen.tolist()
    assert sorted(first.test) == [*tiny_dataset.test_seen, *tiny_dataset.test_unseen]
    for rows in (lambda split: split.pool, lambda split: split.test):
        assert rows(first).tolist() not in (sorted(rows(first)), rows(second).tolist())


def test_a_mixed_pool_holds_every_test_row(tiny_dataset):
    split = make_split(tiny_dataset, pool="mixed")
    assert sorted(split.pool) == sorted(split.test)
    assert split.pool_classes.tolist() == list(range(16))
    assert split.pool_counts.tolist() == [4] * 12 + [40, 10, 30, 20]


def test_skew_keeps_each_classes_first_rows(tiny_dataset):
    assert np.random.default_rng(0).permutation(4).tolist() == [2, 0, 1, 3]
    split = make_split(tiny_dataset, skew=8)  # ranks 0 to 3 keep 1, 1/2, 1/4 and 1/8
    assert split.pool_counts.tolist() == [20, 2, 30, 2]
    assert sorted(split.pool) == [*range(240, 260), 280, 281, *range(290, 320), 320, 321]
    assert make_split(tiny_dataset, skew=1e9).pool_counts.tolist() == [1, 1, 30, 1]


def test_skew_ranks_classes_by_label_not_by_their_place_in_the_table(tiny_dataset):
    named = replace(tiny_dataset, class_labels=(*"abcdefghijkl", "z", "y", "x", "w"))
    assert make_split(named, skew=8).pool_counts.tolist() == [10, 8, 10, 5]


def in_both_orders(names):
    rng = np.random.default_rng(7)
    vectors, y = rng.normal(size=(12, 4)), np.repeat(np.arange(12), 10)
    x = vectors[y] @ rng.normal(size=(4, 8)) + rng.normal(size=(len(y), 8))
    return [
        from_arrays(x, names[y], vectors[order], classes=names[order], unseen=names[9:])
        for order in (np.arange(12), rng.permutation(12))
    ]


@pytest.mark.parametrize("names", [np.arange(12), np.array(list("qwertyuiopas"))])
@pytest.mark.parametrize("flags", [{}, {"split": "val", "skew": 3}, {"present": (2, 2)}])
def test_the_class_tables_order_changes_no_split(names, flags):
    def described(data):
        split = make_split(data, **flags)
        labels = [data.class_labels[c] for c in split.classes]
        return vars(replace(split, classes=labels))

    np.testing.assert_equal(*map(described, in_both_orders(names)))


@pytest.mark.parametrize("split", ["test", "val"])
def test_the_class_tables_order_changes_no_result(split):
    first, second = (fit(data, "eszsl", split=split) for data in in_both_orders(np.arange(12)))
    assert first.record.last == second.record.last
    assert first.predictions.equals(second.predictions)


@pytest.mark.parametrize("method", ["anchormix", "otter", "zlap", "transclip", "stata", "moon"])
def test_a_name_lists_order_changes_no_answer(method):
    data = tiny_names_dataset()
    labels = np.array(data.class_labels)[data.labels]
    vectors = list(zip(data.class_labels, data.class_vectors, strict=True))
    first, second = (
        fit(from_arrays(data.features, labels, dict(listed), names_only=True), method)
        for listed in (vectors, vectors[::-1])
    )
    assert first.predictions.equals(second.predictions)


def test_skew_on_cub(real_data):
    cub = load_dataset(real_data / "CUB")
    assert [len(make_split(cub, skew=10, seed=seed).pool) for seed in (0, 2)] == [1174, 1169]
    val = make_split(cub, "val")
    assert (val.n_seen, len(val.classes), len(val.pool)) == (100, 150, 2355)


def test_val_touches_no_test_row_or_class(tiny_dataset):
    split = make_split(tiny_dataset, "val", pool="mixed")
    assert sorted([*split.train, *split.test]) == tiny_dataset.trainval.tolist()
    assert split.classes.tolist() == list(range(12))
    assert split.n_seen == 8
    assert split.pool_counts.tolist() == [3] * 8 + [16] * 4
    assert len(split.validation) and (split.validation < split.n_seen).all()
    assert sorted(make_split(tiny_dataset, "val", seed=1).test) != sorted(split.test)


def test_missing_validation_classes_are_cut_whatever_the_seed(tiny_dataset):
    data = replace(tiny_dataset, validation=tiny_dataset.validation[:0])
    first, second = make_split(data, seed=0), make_split(data, seed=1)
    assert first.validation.tolist() == second.validation.tolist()
    assert len(first.validation) == 4
    val = make_split(data, "val")
    assert val.classes[val.n_seen :].tolist() == first.validation.tolist()


def test_val_is_refused_with_too_few_classes(tiny_dataset):
    data = replace(tiny_dataset, seen=np.arange(3), validation=np.arange(0))
    with pytest.raises(InputError, match="needs two validation classes"):
        make_split(data, "val")


def test_unlabelled_rows_join_the_pool(tiny_dataset):
    labels = tiny_dataset.labels.copy()
    labels[-5:] = UNLABELLED
    rows = tiny_dataset.test_unseen
    data = replace(tiny_dataset, labels=labels, test_unseen=rows[:-5], unlabelled=rows[-5:])
    split = make_split(data)
    assert np.array_equal(split.pool, make_split(tiny_dataset).pool)
    assert split.pool_counts is None
    assert sorted(split.test[split.test_labels == UNLABELLED]) == rows[-5:].tolist()
    assert UNLABELLED not in make_split(data, "val").test_labels


def test_the_demo_has_the_shape_of_awa2():
    demo = demo_dataset()
    assert (len(demo.seen), len(demo.unseen), demo.origin.synthetic) == (40, 10, True)
    assert demo.features.min() >= 0
    assert prior_bias([0.1] * 10, true_shares(make_split(demo))) == pytest.approx(5.673, abs=0.02)


def test_drawn_pools_keep_some_classes_and_then_some_rows(tiny_dataset):
    splits = [make_split(tiny_dataset, present=(2, 9), pool_rows=35, draw=n) for n in range(40)]
    assert {np.count_nonzero(split.pool_counts) for split in splits} == {2, 3, 4}
    assert {len(split.pool) for split in splits} == {30, 35}  # the two smallest classes have 30
    for split in splits:
        assert sorted(split.test) == sorted({*tiny_dataset.test_seen, *split.pool})
        assert split.pool_classes.tolist() == [12, 13, 14, 15]


def test_a_drawn_pool_depends_on_the_seed_and_the_draw_alone(tiny_dataset):
    def drawn(**flags):
        rows = make_split(tiny_dataset, present=(1, 3), pool_rows=9, **flags).pool
        return np.intersect1d(rows, tiny_dataset.test_unseen).tolist()

    assert drawn(seed=1, draw=2) == drawn(seed=1, draw=2, pool="mixed")
    assert drawn(seed=1, draw=2) not in (drawn(seed=2, draw=1), drawn(seed=1), drawn(draw=2))


def test_present_needs_labels_and_enough_classes(tiny_dataset):
    with pytest.raises(InputError, match="at least 5 classes, and tiny has 4"):
        make_split(tiny_dataset, present=(5, 25))
    unlabelled = from_arrays(np.eye(3), class_vectors=np.eye(3)[:2], names_only=True)
    with pytest.raises(InputError, match="3 rows of arrays have none"):
        make_split(unlabelled, present=(1, 1))
    assert len(make_split(unlabelled, pool_rows=2).test) == 2


def test_names_only_data_is_all_pool():
    data = tiny_names_dataset()
    split = make_split(data)
    assert (split.n_seen, len(split.train), len(split.validation), data.warnings) == (0, 0, 0, ())
    assert split.pool_counts.tolist() == [40, 10, 30, 20]
    nearest = (data.features @ data.class_vectors.T).argmax(1)
    assert 0.7 < (nearest == data.labels).mean() < 0.9
    for flags in ({"split": "val"}, {"pool": "mixed"}):
        with pytest.raises(InputError, match="needs seen classes"):
            make_split(data, **flags)
