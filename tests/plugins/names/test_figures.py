"""Accuracy over rows on real features, read from the files as their authors left them.

`nearest` and `transclip` on WHU-RS19 are published by El Khoury et al., ICASSP 2025.
"""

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


@pytest.mark.parametrize("name", FIGURES)
def test_whole_sets(cli, real_data, tmp_path, fitted, name):
    x, y, t, names = (real_data / "vlm" / name / file for file in FILES[name[:3]])
    flags = ["--features", x, "--labels", y, "--class-vectors", t, "--classes", names]
    assert cli("data", "import", "--names-only", *flags, "--out", tmp_path / name).code == 0
    data = zslbench.load_dataset(tmp_path / name)
    assert data.warnings == ()
    for method, figure in zip(METHODS, FIGURES[name], strict=False):
        logits = fitted(method, data.features, data.class_vectors).logits(data.features)
        accuracy = 100 * (logits.argmax(1).numpy() == data.labels).mean()
        assert accuracy == pytest.approx(figure, abs=0.2), method
