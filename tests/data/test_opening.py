"""A refusal says what the file really is, whichever reader met it."""

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

from zslbench.data.formats.class_files import read_classes
from zslbench.data.formats.feature_files import read_class_vectors
from zslbench.errors import InputError

X = np.arange(600.0).reshape(20, 30)
SAVERS = {
    ".npy": lambda path: np.save(path, X),
    ".npz": lambda path: np.savez(path, X),
    ".safetensors": lambda path: save_file({"x": X}, path),
    ".parquet": lambda path: pd.DataFrame(X).to_parquet(path),
    ".xlsx": lambda path: pd.DataFrame(X).to_excel(path),
    ".pt": lambda path: pytest.importorskip("torch").save([0.5] * 600, path),
}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n<!DOCTYPE html><html>try later</html>", "is a web page.*Download it again"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer.*git lfs pull"),
        (b"", "is empty"),
    ],
)
def test_what_a_failed_download_leaves(tmp_path, content, message):
    for suffix in (*SAVERS, ".mat", ".csv", ".txt"):
        (path := tmp_path / f"file{suffix}").write_bytes(content)
        with pytest.raises(InputError, match=message):
            read_class_vectors(path)
    with pytest.raises(InputError, match=message):
        read_classes(path, names_only=True)


@pytest.mark.parametrize("suffix", SAVERS)
def test_a_file_that_is_cut_short(tmp_path, suffix):
    SAVERS[suffix](path := tmp_path / f"file{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="is cut short"):
        read_class_vectors(path)


@pytest.mark.parametrize("suffix", [*SAVERS, ".mat"])
def test_a_file_of_another_kind_is_named(tmp_path, suffix):
    (path := tmp_path / f"file{suffix}").write_text('{"error": "quota exceeded"}')
    with pytest.raises(InputError, match=rf"file\{suffix} is not a"):
        read_class_vectors(path)
