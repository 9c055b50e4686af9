"""`data import` of arrays, in the layouts that other projects leave them."""

import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file
from scipy.io import savemat

from zslbench import InputError, from_arrays
from zslbench.data import load_dataset
from zslbench.data.dataset import Layout
from zslbench.data.new_rows import features_of
from zslbench.labelling.extracting import read_rows

RNG = np.random.default_rng(0)
X, Y = RNG.integers(1, 9, (7, 5)).astype(np.float32), np.array([0, 1, 2, 2, 1, 0, 0])
T = np.array([[3, 4, 0, 0, 0], [0, 0, 5, 0, 0], [0, 4, 0, 0, 3]], np.float32)
NAMES = "owl\ntench, Tinca tinca\némeu\n"
NAMED_T = pd.DataFrame(T, NAMES.splitlines())
STORED = Path(__file__).with_name("stored-v2")


def save(path, content):
    if isinstance(content, str | bytes):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    elif path.suffix == ".npy":
        np.save(path, content)
    elif path.suffix == ".mat":
        savemat(path, content if isinstance(content, dict) else {"any": content})
    elif path.suffix == ".safetensors":
        save_file({"any": torch.as_tensor(content).contiguous()}, path)
    else:
        torch.save(torch.tensor(content) if isinstance(content, np.ndarray) else content, path)


@pytest.fixture
def import_(cli, tmp_path):
    """A flag's value is its file's content, or its suffix and content. None leaves it out."""

    def call(*flags, suffix=".pt", **given):
        files = {"features": X, "labels": Y, "class_vectors": T, "classes": (".txt", NAMES)} | given
        for name, value in files.items():
            if value is not None:
                ending, content = value if isinstance(value, tuple) else (suffix, value)
                save(path := tmp_path / f"{name}{ending}", content)
                flags += (f"--{name.replace('_', '-')}", path)
        result = cli("data", "import", *flags, "--out", tmp_path / "set", "--force")
        result.data = load_dataset(tmp_path / "set") if result.code == 0 else None
        return result

    return call


def assert_is_the_sample(data):
    assert data.features.tolist() == X.tolist()
    assert data.labels.tolist() == Y.tolist()
    np.testing.assert_allclose(data.class_vectors, T / 5, atol=1e-6)
    assert data.class_names == ("owl", "tench, Tinca tinca", "émeu")
    assert data.origin.names_only and not len(data.seen) and data.warnings == ()


@pytest.mark.parametrize("suffix", [".pt", ".npy", ".safetensors", ".mat"])
def test_every_format_either_way_round(import_, suffix):
    for x, t in [(X, T), (X, T.T), (X.T, T), (X.T.astype(np.float64), T.T.astype(np.float16))]:
        assert_is_the_sample(
            import_("--names-only", suffix=suffix, features=x, class_vectors=t).data
        )


@pytest.mark.parametrize(
    "files",
    [
        {"features": torch.tensor(X).half().requires_grad_(), "labels": Y[:, None] * 1.0},
        {"features": (".safetensors", torch.tensor(X).bfloat16()), "labels": Y.tolist()},
        {"labels": np.eye(3, dtype=np.float16)[Y]},
        {"labels": (".mat", np.eye(3)[Y].T), "features": X.T},
        {"labels": (".npy", np.array(NAMES.splitlines())[Y])},
        {"class_vectors": np.stack([T, 9 * T]).swapaxes(1, 2)},
        {"class_vectors": np.stack([T, 9 * T])},
        {"class_vectors": (".csv", "3,0,0\n4,0,4\n0,5,0\n0,0,0\n0,0,3\n")},
        {"class_vectors": (".mat", {"w2v": T, "note": "mine", "version": 2})},
        {
            "class_vectors": (
                ".csv",
                'class,a,b,c,d,e\némeu,0,4,0,0,3\nOwl,3,4,0,0,0\n"tench, Tinca tinca",0,0,1,0,0',
            )
        },
        {"class_vectors": (".csv", NAMED_T[::-1].to_csv())},
        {"class_vectors": (".csv", NAMED_T[::-1].T.to_csv())},
        {"labels": (".csv", "file,label\n" + "".join(f"a.jpg,{y:e}\n" for y in Y))},
        {"class_vectors": np.stack([T, 9 * T], 1)},
        {"classes": (".txt", "\ufeff 1\towl\r\n 2\ttench, Tinca\xa0tinca\r\n\r\n 3\témeu")},
        {"classes": (".txt", "label;notes\nowl;a\ntench, Tinca tinca;\némeu;b\n")},
        {
            "features": {
                "image_features": torch.tensor(X),
                "text_features": torch.tensor(T),
                "labels": torch.tensor(Y),
            },
            "labels": None,
            "class_vectors": None,
        },
        {
            "features": (
                ".csv",
                "label,a,b,c,d,e\n" + "\n".join(",".join(map(str, row)) for row in np.c_[Y, X]),
            ),
            "labels": None,
        },
    ],
)
def test_other_layouts(import_, files):
    result = import_("--names-only", **files)
    assert result.code == 0, result.err
    assert_is_the_sample(result.data)


def test_a_tensor_saved_from_a_gpu(import_, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("torch.serialization.location_tag", lambda _: "cuda:0")
        save(tmp_path / "gpu.pt", X)
    content = (tmp_path / "gpu.pt").read_bytes()
    assert b"cuda:0" in content
    assert_is_the_sample(import_("--names-only", features=content).data)


def test_prompts_count_alike_whatever_their_length(import_):
    prompts = np.stack([np.eye(5)[:3], 9 * np.eye(5)[2:]])
    result = import_("--names-only", class_vectors=prompts, classes=None)
    np.testing.assert_allclose(result.data.class_vectors[0], [0.5**0.5, 0, 0.5**0.5, 0, 0])


def test_labels_and_classes_are_optional(import_):
    data = import_("--names-only", features=X.T, labels=None, classes=None).data
    assert (data.features.shape, data.class_names) == ((7, 5), ("0", "1", "2"))
    assert len(data.unlabelled) == 7


def test_a_repeated_name_is_numbered(import_):
    result = import_("--names-only", classes=(".txt", "missile\nowl\nmissile\n"))
    assert result.data.class_names == ("missile", "owl", "missile (2)")


def test_numbers_that_tell_classes_apart_stay_in_their_names(import_):
    data = import_("--names-only", classes=(".txt", "1 star\n2 stars\n3 stars\n")).data
    assert data.class_names == ("1 star", "2 stars", "3 stars")


@pytest.mark.parametrize("classes", [(".txt", NAMES), (".txt", "1 owl\n2 tench\n3 emu"), None])
@pytest.mark.parametrize("labels", [(".npy", Y % 2 + 1), (".txt", "1\n2\n1\n1\n2\n1\n1")])
def test_labels_that_may_count_from_0_or_1_are_refused_until_told(import_, labels, classes):
    files = {"labels": labels, "classes": classes}
    assert "--labels-from" in import_("--names-only", **files).err
    for first in (0, 1):
        data = import_("--names-only", "--labels-from", first, **files).data
        assert data.labels.tolist() == (Y % 2 + 1 - first).tolist()


def test_labels_that_can_only_count_from_1(import_):
    assert_is_the_sample(import_("--names-only", labels=Y + 1).data)
    table = (".csv", "label,split\nowl,seen\ntench,seen\némeu,unseen\n")
    assert import_(labels=Y % 2 + 1, classes=table).data.labels.tolist() == (Y % 2).tolist()


def as_lines(matrix, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in matrix)


def test_the_text_files_that_awa_and_cub_publish(import_):
    numbered = "     1\towl\n     2\ttench, Tinca tinca\n     3\témeu\n"
    files = {
        "features": (".txt", as_lines(X)),
        "class_vectors": (".txt", as_lines(T, "   ")),
        "classes": (".txt", numbered),
    }
    for labels in (Y[:, None] + 1, enumerate(Y + 1, 1), Y[:, None]):
        data = import_("--names-only", labels=(".txt", as_lines(labels)), **files).data
        assert_is_the_sample(replace(data, warnings=()))


def test_labels_that_end_in_a_number(import_):
    labels = (".txt", "".join(f"fault {y + 4}\n" for y in Y))
    data = import_(
        "--names-only", labels=labels, classes=(".txt", "fault 4\nfault 5\nfault 6")
    ).data
    assert data.labels.tolist() == Y.tolist()


def test_half_of_a_published_pair_says_what_is_missing(import_):
    def error(classes):
        return import_(suffix=".npy", class_vectors=None, classes=(".txt", classes)).err

    assert "add --names-only" in error("1 owl\n2 tench\n3 emu\n")
    assert "matrix with no class names as --class-vectors" in error(as_lines(T))
    assert "with no class names" in import_(classes=(".txt", as_lines(T))).err


def test_arrays_with_seen_classes(import_):
    table = "label,split\nowl,seen\ntench,unseen\némeu,seen\n"
    data = import_(class_vectors=T[:, 1:3].T, classes=(".csv", table)).data
    assert (data.seen.tolist(), data.test_unseen.tolist()) == ([0, 2], [1, 4])
    assert data.class_vectors.tolist() == [[1, 0], [0, 1], [1, 0]] and not data.origin.names_only
    assert "Give --classes" in import_(classes=None).err
    assert "need --labels" in import_(labels=None).err
    assert "--names-only" in import_(classes=(".csv", table.replace(",seen", ",unseen"))).err


def test_numbers_that_name_classes_are_never_taken_for_other_positions(import_):
    def labels_for(labels, classes):
        result = import_("--names-only", labels=labels, classes=(".txt", classes))
        return result.data.labels.tolist() if result.data else result.err

    assert "may hold the names of the classes" in labels_for(Y, "2\n1\n0\n")
    assert labels_for((".txt", as_lines(Y[:, None])), "2\n1\n0\n") == (2 - Y).tolist()
    assert labels_for(10 * Y, "20\n10\n0\n") == (2 - Y).tolist()
    assert labels_for(Y, "0\n1\n2\n") == labels_for(Y, "30\n20\n10\n") == Y.tolist()


def test_tables_are_joined_by_their_ids_and_column_names(import_):
    rows = pd.DataFrame(X, columns=list("edcba")).assign(id=list("tuvwxyz"))
    labels = rows[["id"]].assign(label=Y)[::-1]
    files = {
        "features": (".csv", rows.to_csv(index=False)),
        "class_vectors": (".csv", NAMED_T.set_axis(list("edcba"), axis=1)[list("abcde")].to_csv()),
    }
    assert_is_the_sample(import_("--names-only", labels=(".csv", labels.to_csv()), **files).data)
    other = (".csv", labels.replace("z", "s").to_csv())
    assert "only one of them has s, z" in import_("--names-only", labels=other, **files).err


def test_a_saved_index_puts_class_vectors_in_order(import_):
    named = (".parquet", NAMED_T[::-1].to_parquet())
    assert_is_the_sample(import_("--names-only", class_vectors=named).data)
    left_over = (".csv", pd.DataFrame(T, [8, 2, 5]).to_csv())
    assert_is_the_sample(import_("--names-only", class_vectors=left_over).data)
    numbered = (".csv", pd.DataFrame(T)[::-1].to_csv())
    data = import_("--names-only", class_vectors=numbered, classes=(".txt", "0\n1\n2\n")).data
    np.testing.assert_allclose(data.class_vectors, T / 5, atol=1e-6)


def test_a_square_matrix_is_read_by_its_unit_vectors_or_refused(import_, tmp_path):
    square = X[:5] / np.linalg.norm(X[:5], axis=1, keepdims=True)
    for stored in (square, square.T):
        data = import_("--names-only", features=stored, labels=Y[:5]).data
        np.testing.assert_array_equal(data.features, square)
        np.testing.assert_array_equal(read_rows(tmp_path / "features.pt", data.layout)[0], square)
    for files in (
        {"features": X[:5], "labels": Y[:5]},
        {"class_vectors": X[:5], "classes": None},
        {"features": X[:3], "labels": None, "classes": None},
    ):
        assert "fits either way round" in import_("--names-only", **files).err
    told = import_("--names-only", "--vectors-in", "columns", features=X[:5], labels=Y[:5])
    assert told.data.features.tolist() == X[:5].T.tolist()


@pytest.mark.parametrize(
    ("arrays", "flags"),
    [
        ((X, Y % 2, X[:3].T), {}),  # the labels leave open how many classes there are
        ((X, Y, X[:5]), {"classes": range(5)}),
        ((X[:5], Y[:5], T / 5), {"unseen": [2]}),
    ],
)
def test_from_arrays_refuses_a_matrix_that_fits_both_ways(arrays, flags):
    with pytest.raises(InputError, match="fits either way round"):
        from_arrays(*arrays, **flags)
    told = from_arrays(*arrays, **flags, vectors_in="rows")
    assert (told.features.tolist(), told.class_vectors.shape) == (
        arrays[0].tolist(),
        arrays[2].shape,
    )


def test_what_settles_a_matrix_in_python():
    unit = X[:5] / np.linalg.norm(X[:5], axis=1, keepdims=True)
    for vectors in (unit, pd.DataFrame(X[:5]), dict(enumerate(X[:5]))):
        data = from_arrays(X, Y, vectors, names_only=True)
        np.testing.assert_allclose(data.class_vectors, unit, rtol=1e-6)
    with pytest.raises(InputError, match="unit length in columns: transpose it"):
        from_arrays(X, Y, unit.T, names_only=True)
    with pytest.raises(InputError, match=r"7 values.*shape \(5, 7\)"):
        from_arrays(X.T, Y, T)
    with pytest.raises(InputError, match="3 dimensions and the features 5"):
        from_arrays(X, Y, T.T + 1, names_only=True)


def test_square_rows_for_a_model_are_refused_unless_their_format_settles_it(tmp_path):
    square, layout = X[:5], Layout(dimensions=5)
    save(tmp_path / "x.mat", square.T)
    save(tmp_path / "x.csv", as_lines(square, ","))
    for name in ("x.mat", "x.csv"):
        assert read_rows(tmp_path / name, layout).features.tolist() == square.tolist()
    save(tmp_path / "x.npy", square)
    with pytest.raises(InputError, match="fits either way round"):
        read_rows(tmp_path / "x.npy", layout)
    with pytest.raises(InputError, match="fits either way round"):
        features_of(square, layout)
    assert features_of(pd.DataFrame(square), layout).tolist() == square.tolist()


def test_from_arrays_takes_positions_and_refuses_a_wrong_order():
    y = np.arange(60) % 5
    x, t = np.eye(5)[y], np.eye(5)
    data = from_arrays(x, y, t, classes=list("edcba"), names_only=True)
    assert (data.labels.tolist(), data.warnings) == (y.tolist(), ())
    with pytest.raises(InputError, match=r"100\.0% with the classes in another order"):
        from_arrays(x, y, t[::-1], names_only=True)
    assert "about chance" in from_arrays(x, np.sort(y), t, names_only=True).warnings[0]


def with_nan(matrix):
    return np.where(np.arange(matrix.size).reshape(matrix.shape) == 6, np.nan, matrix)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"labels": Y + 2}, "[1]: '3' is not one of the classes"),
        ({"labels": Y - 1}, "[0]: '-1' is not one"),
        ({"labels": Y / 2}, "is not one of the classes"),
        ({"labels": Y[:6]}, "(7, 5); expected 6 × any"),
        ({"labels": np.eye(3)[Y] * np.c_[[1, 1, 0, 1, 1, 1, 1]]}, "exactly one 1"),
        ({"labels": np.ones((7, 3), "f2")}, "holds float16 of shape (7, 3)"),
        ({"labels": np.ones((7, 3, 2))}, "one label for each row"),
        ({"features": with_nan(X)}, "row 2, dimension 2 is nan"),
        ({"features": X[0]}, "expected a matrix of numbers"),
        ({"features": {"a": 1, "b": 2}}, "has the keys 'a', 'b'"),
        ({"features": b""}, "features.pt is empty"),
        ({"features": (".npy", b"<html>")}, "features.npy is a web page"),
        ({"features": (".safetensors", b"\0" * 9)}, "not a readable .safetensors file"),
        ({"features": (".npy", np.array([{}]))}, "pickled objects"),
        ({"class_vectors": T[:, :4]}, "(3, 4); expected 3 × 5"),
        ({"class_vectors": T[:2]}, "(2, 5); expected 3 × 5"),
        ({"class_vectors": np.stack([T, with_nan(T)])}, "prompt 2: row 2, dimension 2 is nan"),
        ({"class_vectors": (".pkl", b"x")}, "not named as a table"),
        ({"class_vectors": None}, "needs --class-vectors"),
        ({"classes": (".txt", "\n")}, "is empty"),
        ({"classes": (".txt", b"\xe9meu")}, "not UTF-8"),
    ],
)
def test_bad_arrays_exit_2_and_name_the_cause(import_, tmp_path, files, message):
    result = import_("--names-only", **files)
    assert result.code == 2 and message in result.err
    assert not (tmp_path / "set").exists()


def test_a_pt_file_never_runs_code(import_, tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    for content in (Toucher(), pickle.dumps(Toucher())):
        assert "could run code" in import_("--names-only", features=content).err
    assert not (tmp_path / "touched").exists()


def test_a_folder_of_format_2_opens():
    assert_is_the_sample(load_dataset(STORED))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"names_only": true', '"names_only": false'),
        ('"format": 2', '"format": 1'),
        ('"checksum"', '"checksun"'),
    ],
)
def test_a_changed_manifest_is_refused(tmp_path, old, new):
    manifest = shutil.copytree(STORED, tmp_path / "set") / "dataset.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(InputError, match="damaged"):
        load_dataset(manifest.parent)
