import io
import shutil
import struct
from functools import partial
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from scipy.io import savemat
from scipy.sparse import csc_array, issparse

from zslbench.data import available_datasets, load_dataset
from zslbench.data.demo import demo_dataset
from zslbench.errors import InputError

NAMES = ["ant", "bée", "cat", "dogfish", "eel"]
LABELS = np.repeat([1, 2, 3, 4, 5], 4)
FEATURES = np.arange(1.0, 121).reshape(20, 6)
VECTORS = np.array([[3, 4, 0], [0, 1, 0], [0, 0, 2], [1, 0, 0], [0, 3, 4]], float)
TRAINVAL, TEST_SEEN = [1, 2, 3, 9, 10, 11, 13, 14, 15], [4, 12, 16]
TEST_UNSEEN = [5, 6, 7, 8, 17, 18, 19, 20]


def column(values, dtype=np.uint16):
    return np.array(values, dtype)[:, None]


def save_v73(path, arrays):
    """As MATLAB lays it out: a 512-byte header, reversed axes, and cells as references."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for key, value in arrays.items():
            if issparse(value):
                group = file.create_group(key)
                group.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
                group["data"] = value.data
                group["ir"], group["jc"] = np.uint64(value.indices), np.uint64(value.indptr)
            elif value.dtype == object:
                cells = [
                    file.create_dataset(f"#refs#/{i}", data=column([ord(c) for c in text]))
                    for i, text in enumerate(value.ravel())
                ]
                for cell in cells:
                    cell.attrs["MATLAB_class"] = np.bytes_("char")
                file.create_dataset(key, data=[[cell.ref for cell in cells]], dtype=h5py.ref_dtype)
                file[key].attrs["MATLAB_class"] = np.bytes_("cell")
            else:
                file[key] = value.T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.fixture
def write(tmp_path):
    """Writes a standard folder with some keys changed. None leaves a key out."""

    def write(folder=tmp_path, save=savemat, **changes):
        rows = {"features": FEATURES.T, "labels": column(LABELS, np.uint8)}
        split = {
            "att": VECTORS.T,
            "allclasses_names": column(NAMES, object),
            "trainval_loc": column(TRAINVAL[::-1]),
            "test_seen_loc": column(TEST_SEEN),
            "test_unseen_loc": column(TEST_UNSEEN),
            "train_loc": column(TRAINVAL[:6]),
            "val_loc": column(TRAINVAL[6:]),
        }
        for key, value in changes.items():
            (rows if key in rows else split)[key] = value
        folder.mkdir(parents=True, exist_ok=True)
        for name, arrays in (("res101.mat", rows), ("att_splits.mat", split)):
            save(folder / name, {key: value for key, value in arrays.items() if value is not None})
        return folder

    return write


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"save": save_v73},
        {"att": csc_array(VECTORS.T)},
        {"att": csc_array(VECTORS.T), "save": save_v73},
        {"save": partial(savemat, do_compression=True)},
        {"features": FEATURES},
        {"att": VECTORS},
        {"att": VECTORS.T.astype(np.uint8)},
        {"att": 20 * VECTORS.T},
        {"labels": LABELS.astype(float), "trainval_loc": TRAINVAL},
        {"allclasses_names": NAMES},
        {"wv": np.zeros(3), "other_loc": [0]},
        {"train_loc": [*TRAINVAL[:6], 4, 12], "val_loc": [13, 14, 15, 16]},
    ],
)
def test_every_variant_reads_the_same(write, changes):
    data = load_dataset(write(**changes))
    assert data.features.dtype == np.float32 and data.features.flags.c_contiguous
    np.testing.assert_array_equal(data.features, FEATURES)
    np.testing.assert_array_equal(data.labels, LABELS - 1)
    np.testing.assert_allclose(data.class_vectors[[0, 2]], [[0.6, 0.8, 0], [0, 0, 1]])
    assert (data.class_names, data.class_labels) == (tuple(NAMES), tuple("12345"))
    assert (data.seen.tolist(), data.unseen.tolist()) == ([0, 2, 3], [1, 4])
    assert (data.validation.tolist(), data.origin.dimensions) == ([3], 6)
    assert (data.trainval + 1).tolist() == TRAINVAL
    assert data.warnings == ()


def test_saving_again_changes_the_file_hashes_alone(write):
    first, second = load_dataset(write()).origin, load_dataset(write(save=save_v73)).origin
    assert first.file_hashes != second.file_hashes
    assert first == second.model_copy(update={"file_hashes": first.file_hashes})


def test_a_2019_file_takes_its_validation_classes_from_the_list(write):
    folder = write(train_loc=None, val_loc=None)
    assert load_dataset(folder).validation.size == 0
    (folder / "valclasses1.txt").write_bytes(b"\xef\xbb\xbfcat \r\n\r\n")
    data = load_dataset(folder)
    assert (data.origin.generation, data.validation.tolist()) == ("2019", [2])


@pytest.mark.parametrize("att", [VECTORS, VECTORS.T])
def test_classes_without_names_are_counted_by_the_labels(write, att):
    data = load_dataset(write(allclasses_names=None, att=att))
    assert data.class_names == tuple("12345") and data.class_vectors.shape == (5, 3)


@pytest.mark.parametrize("rows", [np.empty(0), None])
def test_seen_test_rows_are_optional(write, rows):
    assert load_dataset(write(test_seen_loc=rows)).test_seen.size == 0


def test_fine_tuned_features_borrow_the_labels(write):
    folder = write()
    savemat(folder / "res101_finetuned.mat", {"features": 2 * FEATURES})
    data = load_dataset(folder, features="res101_finetuned")
    assert data.origin.features == "res101_finetuned"
    np.testing.assert_array_equal(data.features, 2 * FEATURES)
    np.testing.assert_array_equal(load_dataset(folder).features, FEATURES)


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"att": VECTORS[[0, 1, 2, 3, 0]].T}, "ant and eel"),
        ({"val_loc": [0, 99]}, "validation lists are ignored"),
        ({"train_loc": [1, 2, 9], "val_loc": [3, 10]}, "validation lists are ignored"),
    ],
)
def test_warnings(write, changes, warning):
    assert warning in " ".join(load_dataset(write(**changes)).warnings)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"att": None}, "no key 'att'.*trainval_loc"),
        ({"labels": None}, "no key 'labels'.*features"),
        ({"features": FEATURES[:19].T}, r"'features' has shape \(6, 19\).*20"),
        ({"allclasses_names": NAMES[:4]}, "expected 1 to 4, the number of classes"),
        ({"labels": column(LABELS - 1, np.uint8)}, "'labels' holds 0.*counts from 1"),
        ({"labels": LABELS + 1}, "'labels' holds 6; expected 1 to 5"),
        ({"labels": LABELS + 0.5}, "holds 1.5"),
        ({"labels": ["a"] * 20}, "not a vector of whole numbers"),
        ({"test_seen_loc": column([0])}, "'test_seen_loc' holds 0"),
        ({"test_seen_loc": [21]}, "holds 21; expected 1 to 20"),
        ({"test_unseen_loc": np.empty(0)}, "'test_unseen_loc' is empty"),
        ({"test_seen_loc": [4, 4]}, "row 4 twice"),
        ({"test_seen_loc": [3]}, "row 3 twice, in trainval_loc, test_seen_loc"),
        ({"test_seen_loc": [4], "test_unseen_loc": [5, 12]}, "both in 'trainval_loc' and.*: cat"),
        ({"test_seen_loc": [5], "test_unseen_loc": [17]}, "not in 'trainval_loc': bée"),
        ({"features": np.where(FEATURES == 9, np.nan, FEATURES).T}, "row 2, dimension 3 is nan"),
        ({"features": np.where(FEATURES < 7, 0, FEATURES).T}, "row 1 is all zeros"),
        ({"att": (VECTORS * [1, 1, 0]).T}, "the class 'cat' has no attribute"),
    ],
)
def test_errors_name_the_file_and_the_fault(write, changes, message):
    with pytest.raises(InputError, match=rf"\.mat.*{message}"):
        load_dataset(write(**changes))


@pytest.mark.parametrize("save", [savemat, save_v73])
def test_a_file_cut_anywhere_is_refused(write, save):
    path = write(save=save) / "res101.mat"
    whole = path.read_bytes()
    for size in range(7, len(whole) - 8, 61):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"res101\.mat"):
            load_dataset(path.parent)


@pytest.mark.parametrize("save", [savemat, save_v73])
def test_an_axis_of_length_one_is_kept(write, save):
    data = load_dataset(write(save=save, features=FEATURES.T[:1], att=np.ones((1, 5))))
    assert (data.features.shape, data.class_vectors.shape) == ((20, 1), (5, 1))


def test_a_flaw_in_a_part_that_no_run_uses_is_passed_over(write):
    folder = write(
        features=np.c_[FEATURES.T, np.full(6, np.nan), np.zeros(6)],
        labels=[*LABELS, 0, 6],
        att=np.c_[VECTORS.T, np.zeros(3)],
        allclasses_names=[*NAMES, "spare"],
    )
    (folder / "other_splits.mat").write_text("<html>")
    # One of MATLAB's objects, which has no dimensions.
    parts = struct.pack("<4I", 6, 8, 17, 0) + struct.pack("<2H4s", 1, 4, b"MCOS") * 3
    savemat(inner := io.BytesIO(), {"x": np.uint32([1])})
    parts += inner.getvalue()[128:]
    with (folder / "res101.mat").open("ab") as file:
        file.write(struct.pack("<2I", 14, len(parts)) + parts)
    data = load_dataset(folder)
    np.testing.assert_array_equal(data.features[:20], FEATURES)
    assert (data.unseen.tolist(), data.warnings) == ([1, 4], ())
    assert np.isfinite(data.features).all() and np.isfinite(data.class_vectors).all()


UNIT_VECTORS = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
ORDER = [1, 0, 2, 4, 3]


@pytest.mark.parametrize("neighbour", ["allclasses.txt", "att_splits.mat"])
def test_class_names_in_another_order_than_the_neighbours(write, neighbour):
    folder = write(allclasses_names=[NAMES[i].title() for i in ORDER], att=VECTORS[ORDER].T)
    (folder / "att_splits.mat").rename(folder / "mine_splits.mat")
    if neighbour == "allclasses.txt":
        lines = "".join(f"00{i}.{name}\n" for i, name in enumerate(NAMES))
        (folder / neighbour).write_text(lines, "utf-8")
    else:
        write()
    data = load_dataset(folder, semantics="mine")
    np.testing.assert_allclose(data.class_vectors, UNIT_VECTORS, rtol=1e-6)
    assert (data.class_names, data.warnings) == (tuple(map(str.title, NAMES)), ())


@pytest.fixture
def telling(tmp_path):
    """A folder whose features show which of its 50 classes each vector belongs to."""
    demo = demo_dataset()
    names, shuffled = np.array(demo.class_names), np.random.default_rng(0).permutation(50)
    lists = {f"{key}_loc": getattr(demo, key) + 1 for key in ("trainval", "test_unseen")}

    def split(name, order):
        classes = {"att": demo.class_vectors[order].T, "allclasses_names": names[order]}
        savemat(tmp_path / f"{name}_splits.mat", classes | lists)

    savemat(tmp_path / "res101.mat", {"features": demo.features.T, "labels": demo.labels + 1})
    return SimpleNamespace(split=split, names=names, shuffled=shuffled, vectors=demo.class_vectors)


@pytest.mark.parametrize("wrong", ["att", "mine", "allclasses.txt"])
def test_where_files_disagree_on_the_order_the_features_decide(telling, tmp_path, wrong):
    def order(name):
        return telling.shuffled if name == wrong else np.arange(50)

    for name in ("att", "mine"):
        telling.split(name, order(name))
    (tmp_path / "allclasses.txt").write_text("\n".join(telling.names[order("allclasses.txt")]))
    for semantics in ("att", "mine"):
        data = load_dataset(tmp_path, semantics=semantics)
        np.testing.assert_allclose(data.class_vectors, telling.vectors, rtol=1e-5)
        assert data.class_names == tuple(telling.names)


def test_vectors_with_no_names_are_refused_in_a_wrong_order(telling, tmp_path):
    telling.split("att", np.arange(50))
    np.save(tmp_path / "right.npy", telling.vectors)
    np.save(tmp_path / "wrong.npy", telling.vectors[telling.shuffled])
    assert load_dataset(tmp_path, semantics="right").warnings == ()
    with pytest.raises(InputError, match="no better than shuffled"):
        load_dataset(tmp_path, semantics="wrong")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("graph.mat", lambda path: savemat(path, {"k2v": VECTORS, "version": 2})),
        ("graph.mat", lambda path: save_v73(path, {"k2v": VECTORS.T})),
        ("graph_splits.mat", lambda path: savemat(path, {"att": VECTORS.T, "raw": np.eye(2)})),
        ("graph.npy", lambda path: np.save(path, VECTORS.T)),
        ("graph.txt", lambda path: np.savetxt(path, VECTORS)),
        (
            "graph.txt",
            lambda path: np.savetxt(path, np.c_[NAMES, VECTORS][ORDER], "%s", encoding="utf-8"),
        ),
        (
            "graph.mat",
            lambda path: savemat(
                path, {"v": VECTORS[ORDER], "allclasses_names": np.array(NAMES)[ORDER]}
            ),
        ),
    ],
)
def test_bare_class_vectors_take_the_standard_split(write, name, save):
    folder = write(att=np.full((4, 5), np.nan))
    (folder / "res101.mat").rename(folder / "mine.mat")
    save(folder / name)
    data = load_dataset(folder, semantics="graph")
    np.testing.assert_allclose(data.class_vectors, UNIT_VECTORS, rtol=1e-6)
    assert (data.origin.semantics, data.class_names) == ("graph", tuple(NAMES))
    assert (data.trainval + 1).tolist() == TRAINVAL and name in data.origin.file_hashes


def test_bare_class_vectors_must_fit_the_classes(write):
    np.save(write() / "graph.npy", VECTORS[:4])
    with pytest.raises(InputError, match=r"\(4, 3\); expected 5 ×"):
        load_dataset(write(), semantics="graph.npy")


def test_a_split_in_a_subfolder(write):
    folder = write(allclasses_names=None)
    (folder / "split_1").mkdir()
    (folder / "att_splits.mat").rename(folder / "split_1/wv_splits.mat")
    (folder / "allclasses.txt").write_text("\n".join(NAMES), "utf-8")
    data = load_dataset(folder, semantics="split_1/wv")
    assert (data.origin.semantics, data.class_names) == ("split_1/wv", tuple(NAMES))
    with pytest.raises(InputError, match="Valid: split_1/wv"):
        load_dataset(folder, semantics="wv")


def test_a_data_root_that_is_the_data_set(write, tmp_path):
    root = write(tmp_path / "aPY")
    assert load_dataset("APY", data_root=root).origin.standard == "APY"
    with pytest.raises(InputError, match="holds no data"):
        load_dataset("CUB", data_root=root)
    write(tmp_path / "SUN/unpacked")
    with pytest.raises(InputError, match="holds no"):
        load_dataset("SUN", data_root=tmp_path)


def test_a_matrix_past_the_limits_is_refused_from_its_header(write):
    folder = write(save=save_v73)
    with h5py.File(folder / "res101.mat", "r+") as file:
        del file["features"]
        file.create_dataset("features", (20, 10**9), "f4", chunks=(1, 1000))
    with pytest.raises(InputError, match="1,000,000,000 rows; the limit"):
        load_dataset(folder)


def test_a_wrong_file_name_gets_the_nearest(write):
    with pytest.raises(InputError, match="Did you mean 'att'"):
        load_dataset(write(), semantics="atr")


def test_standard_names_are_looked_up_in_any_case(write, tmp_path, monkeypatch):
    write(tmp_path / "xlsa17/data/CUB")
    write(tmp_path / "other/awa2")
    monkeypatch.setenv("ZSLBENCH_DATA", str(tmp_path))
    data = load_dataset("cub")
    assert data.origin.standard == "CUB" and "fingerprint" in data.warnings[0]
    assert list(available_datasets()) == ["CUB"]
    assert load_dataset("AWA2", data_root=tmp_path / "other").origin.standard == "AWA2"
    with pytest.raises(InputError, match="zslbench data fetch"):
        load_dataset("sun")
    with pytest.raises(InputError, match="Did you mean 'CUB'"):
        load_dataset("cubb")


@pytest.mark.parametrize(
    ("folder", "semantics", "generation", "fingerprint", "validation"),
    [
        ("AWA1", "att", "old", "da3f9d1b46c6", 13),
        ("CUB", "att", "v2.0", "4165c97f0b4d", 50),
        ("CUB", "sent", "old", "4165c97f0b4d", 50),
        ("splits/AWA2", "att", "old", "f44e90dd3c98", 13),
        ("splits/AWA2", "binaryAtt", "old", "f44e90dd3c98", 13),
        ("splits/SUN", "att", "old", "0d9954cb2213", 65),
        ("splits/APY", "att", "2019", "4f1074824009", 0),
    ],
)
def test_the_official_splits(
    real_data, tmp_path, folder, semantics, generation, fingerprint, validation
):
    folder = real_data / folder
    if (folder / "labels.txt").exists():
        labels = np.loadtxt(folder / "labels.txt")
        savemat(tmp_path / "res101.mat", {"features": np.ones((2, len(labels))), "labels": labels})
        shutil.copy(folder / f"{semantics}_splits.mat", tmp_path)
        folder = tmp_path
    data = load_dataset(folder, semantics=semantics)
    assert (data.origin.generation, data.origin.fingerprint) == (generation, fingerprint)
    assert len(data.validation) == validation
    np.testing.assert_allclose(np.linalg.norm(data.class_vectors, axis=1), 1, rtol=1e-5)
