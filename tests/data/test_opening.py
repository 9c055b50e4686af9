"""A refusal says what the file really is, whichever reader met it."""

import gzip

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

from zslbench.data.formats.array_files import read_array
from zslbench.data.formats.class_files import read_classes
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
        (gzip.compress(b"label,a", mtime=0), "it is a gzip archive"),
    ],
)
def test_what_a_failed_download_leaves(tmp_path, content, message):
    for suffix in (*SAVERS, ".mat", ".csv", ".txt"):
        (path := tmp_path / f"file{suffix}").write_bytes(content)
        with pytest.raises(InputError, match=message):
            read_array(path, "class vectors")
    with pytest.raises(InputError, match=message):
        read_classes(path, names_only=True)


@pytest.mark.parametrize("suffix", SAVERS)
def test_a_file_that_is_cut_short(tmp_path, suffix):
    SAVERS[suffix](path := tmp_path / f"file{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="is cut short"):
        read_array(path, "class vectors")


def test_a_file_under_the_wrong_suffix(tmp_path):
    SAVERS[".npy"](tmp_path / "x.npy")
    with pytest.raises(InputError, match="it is an npy file"):
        read_array((tmp_path / "x.npy").rename(tmp_path / "x.csv"), "class vectors")
    for name in ("x.mat", "x.pt"):
        (tmp_path / name).write_text('{"error": "quota exceeded"}')
        with pytest.raises(InputError, match=r"it is text that starts with.*quota"):
            read_array(tmp_path / name, "class vectors")


def test_a_link_that_leads_nowhere(tmp_path):
    (tmp_path / "x.mat").symlink_to("gone.mat")
    with pytest.raises(InputError, match=r"is a link to gone\.mat"):
        read_array(tmp_path / "x.mat", "features")
