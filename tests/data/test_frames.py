"""What has names is matched by them, not by its position."""

import numpy as np
import pandas as pd
import pytest

from zslbench import InputError
from zslbench.data import from_arrays
from zslbench.data.dataset import Layout
from zslbench.data.new_rows import features_of
from zslbench.labelling.extracting import read_rows

RNG = np.random.default_rng(0)
NAMES = ["owl", "gull", "wren", "tern"]
Y, VECTORS = np.arange(12) % 4, RNG.normal(size=(4, 3))
X = pd.DataFrame(RNG.normal(size=(12, 3)), columns=["wing", "tail", "bill"])
PLAIN = from_arrays(X.to_numpy(), Y, VECTORS, unseen=[3])


def vector_of_each_row(data):
    return data.class_vectors[data.labels].tolist()


def test_a_frames_columns_are_kept_and_change_no_hash():
    data = from_arrays(X, Y, VECTORS, unseen=[3])
    assert data.layout.names == ("wing", "tail", "bill") and data.origin == PLAIN.origin
    assert from_arrays(X.set_axis(list("aab"), axis=1), Y, VECTORS, unseen=[3]).layout.names is None


def for_model(rows, names=tuple(X)):
    return features_of(rows, Layout(dimensions=3, names=names)).tolist()


def test_new_rows_get_the_models_columns(caplog):
    shuffled = X[sorted(X)].assign(label="owl").rename(columns={"wing": "Wing"})
    assert for_model(shuffled) == PLAIN.features.tolist()
    assert "left out: label" in caplog.text
    assert for_model(pd.DataFrame(X.to_numpy())[[2, 0, 1]], tuple("012")) == PLAIN.features.tolist()
    with pytest.raises(InputError, match="Missing: tail"):
        for_model(X.rename(columns={"tail": "beak"}))
    with pytest.raises(InputError, match="2 columns named 'wing'"):
        for_model(X[[*X, "wing"]])


def test_columns_that_are_merely_numbered_go_by_position(tmp_path):
    numbered = pd.DataFrame(X.to_numpy())
    assert for_model(numbered) == PLAIN.features.tolist()
    X.to_csv(tmp_path / "new.csv")
    layout = from_arrays(numbered, Y, VECTORS, unseen=[3]).layout
    np.testing.assert_array_equal(read_rows(tmp_path / "new.csv", layout).features, PLAIN.features)


@pytest.mark.parametrize(
    ("vectors", "names", "classes"),
    [
        (pd.DataFrame(VECTORS)[::-1], range(4), None),
        (pd.DataFrame(VECTORS)[::-1], range(4), range(4)),
        (pd.DataFrame(VECTORS, NAMES)[::-1], NAMES, None),
        (pd.DataFrame(VECTORS, NAMES)[::-1], NAMES, NAMES),
        (pd.DataFrame(VECTORS, NAMES), range(4), None),
        (pd.DataFrame(VECTORS), [3, 2, 1, 0], [3, 2, 1, 0]),
        (pd.DataFrame(VECTORS, [2, 5, 7, 9]), NAMES, NAMES),
    ],
)
def test_the_index_of_class_vectors(vectors, names, classes):
    data = from_arrays(X, np.array(names)[Y], vectors, classes=classes, unseen=[names[3]])
    assert vector_of_each_row(data) == vector_of_each_row(PLAIN)
    assert data.test_unseen.tolist() == PLAIN.test_unseen.tolist()


def test_labels_and_ids_follow_the_index_of_the_features(caplog):
    files = [f"{row}.jpg" for row in range(12)]
    labels, ids = pd.Series(Y, files)[::-1], pd.Series(files, files).sort_index()
    data = from_arrays(X.set_axis(files), labels, VECTORS, unseen=[3], ids=ids)
    assert (data.labels.tolist(), list(data.ids), caplog.text) == (Y.tolist(), files, "")
    with pytest.raises(InputError, match=r"may have been reset.*labels\.to_numpy"):
        from_arrays(X, pd.Series(Y)[::-1], VECTORS, unseen=[3])
    reset = from_arrays(X.set_axis(range(0, 24, 2)), pd.Series(Y), VECTORS, unseen=[3])
    assert reset.origin == PLAIN.origin


def test_a_frames_counter_is_left_out():
    vectors = pd.DataFrame(VECTORS).assign(no=range(1, 5))
    assert from_arrays(X.assign(n=range(12)), Y, vectors, unseen=[3]).origin == PLAIN.origin


def test_names_that_agree_only_in_part_are_refused():
    with pytest.raises(InputError, match=r"labels.*only one of them has 2, 20"):
        rows = [*range(3, 14), 2]
        from_arrays(X.set_axis(rows), pd.Series(Y, [*rows[:-1], 20]), VECTORS)
    with pytest.raises(InputError, match="only one of them has emu, tern"):
        from_arrays(X, ["owl"] * 12, pd.DataFrame(VECTORS, [*NAMES[:3], "emu"]), classes=NAMES)


def test_with_names_only_the_dimensions_are_matched_too():
    vectors = pd.DataFrame(VECTORS, columns=list(X))[sorted(X)]
    data = from_arrays(X, Y, vectors, names_only=True)
    np.testing.assert_allclose(data.class_vectors, PLAIN.class_vectors, rtol=1e-6)
