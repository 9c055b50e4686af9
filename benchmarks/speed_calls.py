"""The Python calls that speed.py times, and the baselines: speed_calls.py NAME [ARGUMENTS].

Each function imports only what it needs, because a command's baseline is the whole process.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PHOTO_MODEL = "google/siglip-base-patch16-224"
TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
WARM_UP = 3
BATCH = 16
ITERATION_SETTINGS = {"ver_epochs": 1}  # which comes before what is timed


@contextmanager
def timed() -> Iterator[dict[str, float]]:
    """Prints the block's CPU time, with any figures that it adds."""
    figures, began = {}, time.process_time()
    yield figures
    print(json.dumps({"seconds": time.process_time() - began, **figures}), flush=True)


def arrays(folder: str) -> tuple[Any, Any, Any]:
    """A stored data set's rows, labels and class vectors."""
    import numpy as np

    with np.load(f"{folder}/arrays.npz") as stored:
        return stored["features"], stored["labels"], stored["class_vectors"]


def warmed_up() -> Any:
    """zslbench, after a tiny run has imported torch and all else that it leaves until needed."""
    import zslbench
    from zslbench.data.demo import tiny_names_dataset

    data = tiny_names_dataset()
    zslbench.fit(data, "anchormix").predict(data.features)
    return zslbench


# zslbench's functions, its estimator and its engine.


def from_arrays() -> None:
    from zslbench import from_arrays

    x, labels, vectors = arrays("rows")
    with timed():
        from_arrays(x, labels, vectors, unseen=[0, 1])


def load_dataset() -> None:
    from zslbench import load_dataset

    with timed():
        load_dataset("rows")


def run() -> None:
    zslbench = warmed_up()
    with timed():
        zslbench.run(dataset="rows", method="eszsl", calibrate=False, out="from-python")


def fit(folder: str) -> None:
    zslbench = warmed_up()
    data = zslbench.load_dataset(folder)
    with timed():
        zslbench.fit(data, "anchormix")


def save() -> None:
    model = warmed_up().fit("rows", "anchormix")
    with timed():
        model.save("model")


def load_model() -> None:
    zslbench = warmed_up()
    with timed():
        zslbench.load_model("model")


def predict() -> None:
    model, (x, _, _) = warmed_up().load_model("model"), arrays("rows")
    with timed():
        model.predict(x)


def score() -> None:
    from zslbench import load_dataset, score

    data = load_dataset("rows")
    with timed():
        score("guesses.csv", data)


def results() -> None:
    from zslbench import results

    with timed():
        results("records")


def estimator(method: str) -> None:
    import numpy as np

    from zslbench.sklearn import ZeroShotClassifier

    data = warmed_up().load_dataset("rows")
    x, y = data.features, np.where(np.isin(data.labels, data.seen), data.labels, -1)
    model = ZeroShotClassifier(data.class_vectors)
    if method == "fit":
        with timed():
            model.fit(x, y)
    else:
        model.fit(x, y)
        with timed():
            getattr(model, method)(x)


def iterations(preset: str, count: str, engine: str, precision: str, pages: str) -> None:
    """Of `ivaegan` on data of CUB's shape, after as many have warmed it up."""
    os.environ["THP_MEM_ALLOC_ENABLE"] = str(int(pages == "huge"))
    from zslbench.data.demo import shaped_like
    from zslbench.runner import Grid, plan
    from zslbench.runner.training.loop import Training
    from zslbench.runner.training.whole_run import using_hardware

    settings = {"engine": engine, "iterations": int(count), **ITERATION_SETTINGS}
    flags = {"preset": preset, "precision": precision, "set": settings, "calibrate": False}
    [run] = plan(Grid(method="ivaegan", dataset=shaped_like("CUB"), **flags))
    with using_hardware(run, 1, {}):
        training = Training(run, [run.split])
        training.prepare()
        training.train(0, run.initial_shares)
        with timed():
            training.train(1, run.initial_shares)


def encode(kind: str) -> None:
    """Without loading and trying the model, whose time varies by more than some texts take."""
    from zslbench.labelling.encoders import Encoder
    from zslbench.labelling.items import photos_in, texts_in

    if kind == "photos":
        encoder, items = Encoder(PHOTO_MODEL), photos_in(Path("photos"))
        encoder.items(items._replace(ids=items.ids[:WARM_UP], paths=items.paths[:WARM_UP]))
    else:
        encoder, items = Encoder(TEXT_MODEL), texts_in(Path("texts.csv"), "text")
        encoder.items(items._replace(ids=items.ids[:WARM_UP], texts=items.texts[:WARM_UP]))
    with timed():
        encoder.items(items)


def agreement(kind: str) -> None:
    """The share of rows that `label`'s method labels alike from our vectors and the loop's."""
    import numpy as np

    import zslbench

    ours, plain = zslbench.load_dataset(f"{kind}-set"), np.load(f"{kind}-plain.npz")
    theirs = zslbench.from_arrays(
        plain["rows"], None, plain["names"], classes=ours.class_labels, names_only=True
    )
    with timed() as figures:
        labels = [zslbench.fit(data, "anchormix").predictions.zsl for data in (ours, theirs)]
        figures["share"] = float((labels[0] == labels[1]).mean())


# The baselines.


def read_csv(file: str) -> None:
    import pandas as pd

    with timed():
        pd.read_csv(file)


def read_arrays(folder: str) -> None:
    import numpy  # noqa: F401

    with timed():
        arrays(folder)


def read_records() -> list[Any]:
    with timed():
        return [json.loads(file.read_bytes()) for file in Path("records").glob("*/record.json")]


def copy_model() -> None:
    from safetensors.numpy import load_file, save_file

    with timed():
        save_file(load_file("model/model.safetensors"), "copy.safetensors")


def ridge() -> None:
    from sklearn.linear_model import Ridge

    x, labels, vectors = arrays("rows")
    with timed():
        (Ridge().fit(x, vectors[labels]).predict(x) @ vectors.T).argmax(1)


def k_means(folder: str) -> None:
    from sklearn.cluster import KMeans

    x, _, vectors = arrays(folder)
    with timed():
        KMeans(len(vectors), random_state=0).fit(x)


def product() -> None:
    """The least that labels a row: one product with a vector for each class."""
    x, _, vectors = arrays("rows")
    with timed():
        (x @ x[: len(vectors)].T).argmax(1)


def plain_photos() -> None:
    import numpy as np
    import torch
    from PIL import Image
    from transformers import AutoModel, AutoProcessor

    model = AutoModel.from_pretrained(PHOTO_MODEL)
    processor = AutoProcessor.from_pretrained(PHOTO_MODEL)
    prompts = [f"a photo of a {name}" for name in Path("photos.txt").read_text().splitlines()]
    files, rows = sorted(Path("photos").iterdir()), []
    with torch.inference_mode():
        tokens = processor(text=prompts, padding="max_length", return_tensors="pt")
        names = model.get_text_features(tokens["input_ids"]).pooler_output
    with torch.inference_mode(), timed():
        for start in range(0, len(files), BATCH):
            images = [Image.open(file) for file in files[start : start + BATCH]]
            pixels = processor(images=images, return_tensors="pt")
            rows.append(model.get_image_features(**pixels).pooler_output)
    np.savez("photos-plain.npz", rows=torch.cat(rows).numpy(), names=names.numpy())


def plain_texts() -> None:
    import numpy as np
    import pandas as pd
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(TEXT_MODEL)
    names = model.encode(Path("texts.txt").read_text().splitlines())
    texts = pd.read_csv("texts.csv").text.tolist()
    with timed():
        rows = model.encode(texts)
    np.savez("texts-plain.npz", rows=rows, names=names)


def main(name: str, *arguments: str) -> None:
    globals()[name](*arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
