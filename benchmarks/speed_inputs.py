"""Writes one of speed.py's inputs into this folder, from a seed: speed_inputs.py NAME TIMES."""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from speed_calls import PHOTO_MODEL, TEXT_MODEL

import zslbench
from zslbench.data.demo import shaped_like
from zslbench.data.formats.stored import write_stored
from zslbench.records import RECORD_FILE, Scores, sealed

# At the small size.
ROWS, NAMED_ROWS, PHOTOS, TEXTS = 2000, 4000, 12, 600

CLASSES, UNSEEN, WIDTH, ATTRIBUTES = 100, 20, 512, 40
METHODS, SKEWS, SEEDS = 10, (1, 3, 10, 30), 3
COLOURS, SHAPES = ("red", "green", "blue"), ("circle", "square")
TOPICS = {
    "weather": "rain storm cloud forecast wind snow sunshine",
    "cooking": "recipe oven butter simmer garlic flour dinner",
    "banking": "account transfer card loan interest payment fee",
    "travel": "flight hotel passport luggage ticket airport tour",
    "health": "doctor fever medicine clinic injury cough nurse",
    "sport": "match goal team referee league training score",
    "music": "guitar concert melody album choir rhythm piano",
    "computers": "keyboard software laptop network password screen file",
}
OTHER_WORDS = "I we my the a new last why how can not about with after today please need think was"


def rows(times: int, rng: np.random.Generator) -> None:
    """A data set with seen classes, also as tables, and random answers to its rows."""
    from pyarrow import Table, csv

    labels = rng.permutation(ROWS * times) % CLASSES
    vectors = rng.normal(size=(CLASSES, ATTRIBUTES))
    hidden = vectors[labels] + rng.normal(size=(len(labels), ATTRIBUTES))
    x = hidden @ rng.normal(size=(ATTRIBUTES, WIDTH)) / np.sqrt(ATTRIBUTES)
    x = np.maximum(x + rng.normal(size=x.shape), 0).astype(np.float32)
    write_stored(zslbench.from_arrays(x, labels, vectors, unseen=range(UNSEEN)), Path("rows"))

    table = pd.DataFrame(x).add_prefix("f")
    csv.write_csv(Table.from_pandas(table), "new.csv")  # far quicker than pandas
    csv.write_csv(Table.from_pandas(table.assign(label=labels)), "rows.csv")
    split = np.where(np.arange(CLASSES) < UNSEEN, "unseen", "seen")
    classes = pd.DataFrame(vectors).add_prefix("a").assign(split=split)
    classes.to_csv("classes.csv", index_label="label")
    guesses = rng.integers((UNSEEN, CLASSES), size=(len(x), 2))
    answers = pd.DataFrame(guesses, np.arange(1, len(x) + 1), ["zsl", "gzsl"])
    answers.to_csv("guesses.csv", index_label="row")


def names(times: int, rng: np.random.Generator) -> None:
    """Overlapping classes, whose names lie apart from all rows, as in a vision-language model."""

    def directions(count: int) -> np.ndarray:
        return rng.normal(size=(count, WIDTH)) / np.sqrt(WIDTH)

    labels = rng.integers(CLASSES, size=NAMED_ROWS * times)
    (row_side, name_side), centres = directions(2), directions(CLASSES)
    x = row_side + 0.4 * centres[labels] + 2 * directions(len(labels))
    vectors = name_side + 0.1 * (centres + 0.5 * directions(CLASSES))
    vectors -= np.outer(vectors @ row_side - 0.2, row_side)  # no name is nearer to every row
    write_stored(zslbench.from_arrays(x, labels, vectors, names_only=True), Path("names"))


def wide(times: int, _: np.random.Generator) -> None:
    write_stored(shaped_like("CUB", times), Path("wide"))


def photos(times: int, rng: np.random.Generator) -> None:
    """A coloured shape on a mottled ground, in a JPEG of a usual size."""
    from PIL import Image, ImageDraw

    Path("photos").mkdir()
    kinds, truth = list(product(COLOURS, SHAPES)), {}
    for index in range(PHOTOS * times):
        colour, shape = kinds[index % len(kinds)]
        photo = Image.fromarray(rng.integers(256, size=(30, 40, 3), dtype=np.uint8))
        photo = photo.resize((500, 375))
        corner = rng.integers(170, size=2)
        box = [*corner, *corner + rng.integers(60, 200)]
        pen = ImageDraw.Draw(photo)
        (pen.ellipse if shape == "circle" else pen.rectangle)(box, fill=colour)
        photo.save(f"photos/{index:04}.jpg")
        truth[f"{index:04}.jpg"] = f"{colour} {shape}"
    _for_labelling("photos", pd.Series(truth), PHOTO_MODEL)


def texts(times: int, rng: np.random.Generator) -> None:
    """Of 5 to 24 words: two of one topic, one of any, and others of none."""
    topics = rng.choice(list(TOPICS), TEXTS * times)
    any_topic, lines = " ".join(TOPICS.values()).split(), []
    for topic in topics:
        words = [*rng.choice(TOPICS[topic].split(), 2), rng.choice(any_topic)]
        words += list(rng.choice(OTHER_WORDS.split(), rng.integers(2, 22)))
        lines.append(" ".join(rng.permutation(words)))
    pd.DataFrame({"text": lines}).to_csv("texts.csv", index_label="id")
    _for_labelling("texts", pd.Series(topics), TEXT_MODEL)


def _for_labelling(kind: str, truth: pd.Series, model: str) -> None:
    """The class list, a few corrections, and the weights, whose download must not be timed."""
    from huggingface_hub import hf_hub_download

    Path(f"{kind}.txt").write_text("\n".join(sorted(set(truth))))
    truth.head(6).rename("label").to_csv(f"{kind}-known.csv", index_label="id")
    hf_hub_download(model, "model.safetensors")


def records(times: int, rng: np.random.Generator) -> None:
    """Copies of one run's record, under other names and with random figures."""
    settings = {"iterations": 1, "hidden": 8, "ver": False}
    data = _tiny_with_many_classes(rng)
    real = zslbench.fit(data, "ivaegan", settings=settings, calibrate=False).record
    seen = np.array(real.classes.seen)
    for number, method, skew, seed in product(range(times), range(METHODS), SKEWS, range(SEEDS)):
        accuracy = rng.uniform(3 * method, 100, len(seen))
        u, s = accuracy[~seen].mean(), accuracy[seen].mean()
        by_class = {"zsl": np.where(seen, None, accuracy).tolist(), "gzsl": accuracy.tolist()}
        scores = Scores(t1=u, acc=u, u=u, s=s, h=2 * u * s / (u + s))
        changes = {
            "id": f"set{number}-method{method}-skew{skew}-s{seed}",
            "data": real.data.model_copy(update={"name": f"set{number}"}),
            "classes": real.classes.model_copy(update=by_class),
        }
        changes |= {"method": f"method{method}", "skew": float(skew), "seed": seed}
        changes |= {"last": scores, "oracle": scores, "predictions_hash": None}
        folder = Path("records", changes["id"])
        folder.mkdir(parents=True)
        (folder / RECORD_FILE).write_bytes(sealed(real.model_copy(update=changes)))


def _tiny_with_many_classes(rng: np.random.Generator) -> "zslbench.data.Dataset":
    vectors, labels = rng.normal(size=(CLASSES, 8)), np.arange(10 * CLASSES) % CLASSES
    x = vectors[labels] + rng.normal(size=(len(labels), 8))
    return zslbench.from_arrays(x, labels, vectors, unseen=range(UNSEEN))


def main(name: str, times: str) -> None:
    globals()[name](int(times), np.random.default_rng(0))


if __name__ == "__main__":
    main(*sys.argv[1:])
