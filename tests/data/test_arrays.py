import numpy as np
import pandas as pd
import pytest

from zslbench.data import from_arrays
from zslbench.data.known import with_known
from zslbench.errors import InputError

FEATURES = np.arange(1.0, 29).reshape(14, 2)
VECTORS = np.array([[3.0, 4], [1, 0], [0, 2]])
LABELS = [0] * 10 + [1, 2, None, None]


def test_a_fifth_of_each_seen_class_is_held_out():
    data = from_arrays(FEATURES, LABELS, VECTORS, unseen=[2])
    assert np.bincount(data.labels[data.trainval]).tolist() == [8, 1]
    assert data.labels[data.test_seen].tolist() == [0, 0]
    assert (data.test_unseen.tolist(), data.unlabelled.tolist()) == ([11], [12, 13])
    np.testing.assert_allclose(data.class_vectors[0], [0.6, 0.8])


@pytest.mark.parametrize(
    "labels", [np.array(LABELS, float), pd.Series(LABELS, dtype="Int64"), iter(LABELS)]
)
def test_missing_labels_in_any_form(labels):
    data = from_arrays(FEATURES, labels, VECTORS, unseen={2})
    assert data.origin == from_arrays(FEATURES, LABELS, VECTORS, unseen=[2]).origin


def test_tensors():
    import torch

    features = torch.tensor(FEATURES, dtype=torch.bfloat16, requires_grad=True)
    data = from_arrays(features, torch.arange(14) % 2, dict(enumerate(torch.tensor(VECTORS))))
    np.testing.assert_array_equal(data.features, FEATURES)
    assert (data.class_labels, data.unseen.tolist()) == (("0", "1", "2"), [2])


def test_another_spelling_counts_where_one_class_fits():
    labels = ["Grey Owl", "grey_owl", "7.0"] * 4 + ["", "a"]
    data = from_arrays(FEATURES, labels, np.eye(4), classes=["grey owl", "007", "a", "A"])
    assert data.labels.tolist() == [0, 0, 1] * 4 + [-1, 2]
    with pytest.raises(InputError, match=r"labels\[0\]: 'AB'"):
        from_arrays(FEATURES, ["AB"] * 14, VECTORS, classes=["ab", "Ab", "c"])


def test_names_that_differ_only_in_case_need_rows_and_vectors_of_their_own():
    names, both = ["Aa", "aa", "other"], ["Aa", "aa"] * 7
    assert from_arrays(FEATURES, both, VECTORS, classes=names).labels.tolist() == [0, 1] * 7
    for labels, vectors in ((["Aa"] * 14, VECTORS), (both, VECTORS[[0, 0, 2]])):
        with pytest.raises(InputError, match="has both 'Aa' and 'aa'"):
            from_arrays(FEATURES, labels, vectors, classes=names)


def test_punctuation_as_others_type_it():
    labels = ["Ross’s gull", "grizzly bear"] * 7
    data = from_arrays(FEATURES, labels, VECTORS, classes=["grizzly+bear", "Ross's gull", "c"])
    assert data.labels.tolist() == [1, 0] * 7


def test_numbered_classes_count_as_the_labels_do():
    labels, unit = [1, 2] * 7, VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
    with pytest.raises(InputError, match="may count from 0 or from 1"):
        from_arrays(FEATURES, labels, unit)
    for said in ({"labels_from": 1}, {"unseen": [3]}, {"classes": [1, 2, 3]}):
        data = from_arrays(FEATURES, labels, unit, **said)
        assert (data.labels.tolist(), data.class_labels) == ([0, 1] * 7, ("1", "2", "3"))


def test_the_callers_array_is_not_shared():
    features = FEATURES.astype(np.float32)
    data = from_arrays(features, LABELS, VECTORS, unseen=[2])
    features[:] = 1
    assert data.features.tolist() == FEATURES.tolist()


def test_a_known_key_that_is_an_id_and_another_position_is_refused():
    data = from_arrays(FEATURES, LABELS, VECTORS, unseen=[2], ids=range(1, 15))
    known = pd.Series([2], [13])
    with pytest.raises(InputError, match="one row's id and another row's position"):
        with_known(data, known)
    assert with_known(data, known.rename(str)).known.tolist() == [12]
    assert with_known(data, {14: 2}).known.tolist() == [13]


def test_renaming_a_class_changes_the_hash():
    first, second = (
        from_arrays(FEATURES, ["a"] * 14, VECTORS, classes=list(names)).origin
        for names in ("abc", "abd")
    )
    assert first.semantics_hash != second.semantics_hash


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels": LABELS[1:]}, "13 values, and features has shape .14, 2"),
        ({"labels": [4] * 14}, "'4' is not one of the classes"),
        ({"labels": [0] * 14}, "these have none: 1"),
        ({"unseen": None}, "no class is unseen"),
        ({"unseen": [0, 1, 2]}, "no class is seen"),
        ({"classes": [0, 2, 2]}, "more than once: 2"),
        ({"features": FEATURES[:, 0]}, "expected a matrix"),
        ({"class_vectors": {0: [1], 1: [1, 2]}}, "differ in length"),
    ],
)
def test_errors(changes, message):
    given = {"features": FEATURES, "labels": LABELS, "class_vectors": VECTORS, "unseen": [2]}
    with pytest.raises(InputError, match=message):
        from_arrays(**given | changes)
