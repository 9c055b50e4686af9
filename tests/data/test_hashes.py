"""A run's id holds its data's hashes, so if these move, users' finished runs are repeated."""

import numpy as np
import pandas as pd
import pytest

from zslbench import from_arrays, load_dataset
from zslbench.data.demo import demo_dataset, tiny_names_dataset

RNG = np.random.default_rng(0)
NAMES = np.array(["owl", "gull", "émeu", "wren"])
Y = np.arange(40) % 4
X, VECTORS = RNG.normal(size=(40, 6)), RNG.normal(size=(4, 6))
ROWS = pd.DataFrame(X).add_prefix("Wing_").assign(label=NAMES[Y], id=np.arange(40) * 3)
CLASSES = pd.DataFrame(VECTORS).add_prefix("a").assign(label=NAMES, split=["seen", "unseen"] * 2)
ARRAYS = "--features x.npy --labels y.npy --class-vectors"


def hashes(data):
    every = data.origin.features_hash, data.origin.semantics_hash, data.origin.fingerprint
    return " ".join(each[:6] for each in every)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    ROWS.to_csv(folder / "rows.csv", index=False)
    ROWS.to_excel(folder / "rows.xlsx")
    ROWS.to_parquet(folder / "rows.parquet")
    CLASSES.to_csv(folder / "classes.csv", index=False, sep=";", decimal=",")
    np.savez(folder / "rows.npz", features=X, labels=NAMES[Y])
    for name, array in {"x": X, "y": Y, "t": VECTORS.T, "prompts": [VECTORS, X[:4]]}.items():
        np.save(folder / name, array)
    (folder / "names.txt").write_text("\n".join(NAMES), "utf-8")
    return folder


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--features rows.csv --classes classes.csv", "b20e81 73b517 2b61ca"),
        ("--features rows.xlsx --classes classes.csv", "b20e81 73b517 2b61ca"),
        ("--features rows.parquet --classes classes.csv", "b20e81 73b517 2b61ca"),
        ("--features rows.npz --classes classes.csv", "a4f245 73b517 2b61ca"),
        (f"{ARRAYS} t.npy --classes classes.csv", "a4f245 73b517 2b61ca"),
        (f"{ARRAYS} t.npy --classes names.txt --names-only", "a4f245 4bd811 eedc53"),
        (f"{ARRAYS} prompts.npy --names-only", "a4f245 e87e19 eedc53"),
    ],
)
def test_imported_files(cli, files, monkeypatch, flags, expected):
    monkeypatch.chdir(files)
    result = cli("data", "import", *flags.split(), "--out", "set", "--force")
    assert result.code == 0, result.err
    assert hashes(load_dataset("set")) == expected


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: from_arrays(X, Y, VECTORS, unseen=[1], ids=ROWS.id), "d0885f d49548 6d5e7c"),
        (
            lambda: from_arrays(ROWS.iloc[:, :6], Y, VECTORS, names_only=True),
            "a4f245 bf7b0c eedc53",
        ),
        (demo_dataset, "fcda97 df68b8 5700e1"),
        (tiny_names_dataset, "646044 8f78a9 96bdba"),
    ],
)
def test_data_made_in_python(make, expected):
    assert hashes(make()) == expected


@pytest.mark.parametrize(
    ("folder", "semantics", "expected"),
    [
        ("AWA1", "att", "68311e 3ffd30 da3f9d"),
        ("CUB-vit", "att", "0a78e6 d4d335 4165c9"),
        ("CUB", "sent", "accd01 87d7a0 4165c9"),
        ("FLO", "att", "528f0d b0aab5 80db2e"),
        ("Caltech", "att", "01c57c 75e6ba ca1090"),
    ],
)
def test_real_sets(real_data, folder, semantics, expected):
    assert hashes(load_dataset(real_data / folder, semantics=semantics)) == expected
