import os
import pickle
from dataclasses import replace

import numpy as np
import pytest

import zslbench
from zslbench import InputError
from zslbench.data.formats.stored import ARRAYS, write_stored
from zslbench.data.formats.stored_rows import StoredRows

ROWS = np.array([7, 0, 339, 7])


@pytest.fixture
def folder(tiny_dataset, tmp_path):
    write_stored(tiny_dataset, tmp_path / "tiny")
    return tmp_path / "tiny"


def on_disk(folder):
    return zslbench.load_dataset(folder, on_disk=True).features


@pytest.mark.parametrize("chosen", [ROWS, ROWS[:0], slice(3), slice(2, None, 50)])
def test_rows_on_disk_are_the_matrixs_own(tiny_dataset, folder, chosen):
    np.testing.assert_array_equal(
        on_disk(folder)[chosen], tiny_dataset.features[chosen], strict=True
    )


def test_they_are_pickled_as_an_array(tiny_dataset, folder):
    copied = pickle.loads(pickle.dumps(on_disk(folder)))
    np.testing.assert_array_equal(copied, tiny_dataset.features, strict=True)


def test_a_run_leaves_them_on_disk_and_gives_the_same_result(tiny_dataset, folder):
    stored, in_memory = (zslbench.fit(data, "anchormix") for data in (folder, tiny_dataset))
    assert isinstance(stored.run.data.features, StoredRows)
    assert stored.record.last == in_memory.record.last
    assert stored.predictions.equals(in_memory.predictions)


@pytest.mark.skipif(os.name == "nt", reason="Windows does not replace an open file")
def test_importing_again_or_touching_the_file_changes_nothing_for_a_run(tiny_dataset, folder):
    features = on_disk(folder)
    os.utime(folder / ARRAYS, (1, 1))
    write_stored(replace(tiny_dataset, features=tiny_dataset.features + 1), folder, force=True)
    np.testing.assert_array_equal(features[ROWS], tiny_dataset.features[ROWS])


@pytest.mark.parametrize("length", [0, 1000, None])
def test_a_file_that_is_overwritten_during_a_run_is_not_computed_on(folder, length):
    os.utime(folder / ARRAYS, (1, 1))  # as if it had been imported long ago
    features, path = on_disk(folder), folder / ARRAYS
    path.write_bytes(path.read_bytes()[::-1][:length])
    with pytest.raises(InputError, match="its checksum has changed"):
        features[ROWS]
