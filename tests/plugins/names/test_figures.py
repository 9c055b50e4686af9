"""Accuracy over rows on real features, read from the files as their authors left them.

`nearest` and `transclip` on WHU-RS19 are published by El Khoury et al., ICASSP 2025.
"""

import numpy as np
import pytest

import zslbench

METHODS = ("nearest", "transclip", "stata", "moon", "zlap")
FIGURES = {
    "whu-clip-rn50": (71.54, 95.92, 94.53, 81.59, 78.21),
    "whu-clip-vit-b32": (81.29, 90.35, 90.55, 87.06, 82.79),
    "whu-clip-vit-l14": (85.47, 99.10, 99.2, 94.4),
    "cub-unseen-siglip": (84.6, 88.8, 88.3, 86.0),
}
FILES = {
    "whu": ("images.pt", "classes.pt", "texts_averageprompt.pt", "classes.txt"),
    "cub": ("test_f.pt", "test_l.pt", "texts.pt", "classes.txt"),
}
# From a separate implementation of the equations, with each class's first 1, 4 and 16 rows known.
WITH_SHOTS = {
    "tip": (74.0, 80.4, 88.9),
    "gda": (71.3, 89.7, 97.4),
    "transclip": (86.3, 94.6, 96.2),
}


@pytest.fixture
def imported(cli, real_data, tmp_path):
    def load(name):
        x, y, t, names = (real_data / "vlm" / name / file for file in FILES[name[:3]])
        flags = ["--features", x, "--labels", y, "--class-vectors", t, "--classes", names]
        assert cli("data", "import", "--names-only", *flags, "--out", tmp_path / name).code == 0
        return zslbench.load_dataset(tmp_path / name)

    return load


@pytest.mark.parametrize("method", WITH_SHOTS)
def test_shots(imported, fitted, method):
    data = imported("whu-clip-rn50")
    x, y = data.features, data.labels
    for shots, figure in zip((1, 4, 16), WITH_SHOTS[method], strict=True):
        known = np.concatenate([np.flatnonzero(y == c)[:shots] for c in np.unique(y)])
        pool = np.delete(x, known, 0)
        logits = fitted(method, pool, data.class_vectors, known=(x[known], y[known])).logits(pool)
        accuracy = 100 * (logits.argmax(1).numpy() == np.delete(y, known)).mean()
        assert accuracy == pytest.approx(figure, abs=0.2), shots


@pytest.mark.parametrize("name", FIGURES)
def test_whole_sets(imported, fitted, name):
    data = imported(name)
    assert data.warnings == ()
    for method, figure in zip(METHODS, FIGURES[name], strict=False):
        logits = fitted(method, data.features, data.class_vectors).logits(data.features)
        accuracy = 100 * (logits.argmax(1).numpy() == data.labels).mean()
        assert accuracy == pytest.approx(figure, abs=0.2), method
