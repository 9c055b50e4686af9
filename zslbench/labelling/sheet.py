"""The contact sheet: one HTML file on which a person checks labels, and gets a `known.csv`."""

import warnings
from base64 import b64encode
from io import BytesIO
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Template
from pandas import DataFrame
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from zslbench.data.dataset import Indices
from zslbench.errors import InputError
from zslbench.labelling.images import open_image
from zslbench.labelling.items import Items, Photos
from zslbench.labelling.labelling import NO_LABEL, Labels
from zslbench.support.spreadsheets import not_a_formula

FEWEST, MOST = 24, 96
"""Between these, as many rows are chosen as there are classes."""
MOST_CANDIDATES = 10_000
STRIP = 6
THUMBNAIL, ENLARGED = 240, 800  # pixels on the longer side
MOST_PIXELS = 100 * ENLARGED**2
"""Of the enlarged photos together, so that a sheet of many classes stays small enough to send."""


def contact_sheet(items: Items, labels: Labels) -> str:
    on_sheet: dict[str, dict[str, Any]] = {}

    def shown(rows: DataFrame, count: int = STRIP) -> list[dict[str, Any]]:
        return [on_sheet.setdefault(row["id"], row) for row in rows[:count].to_dict("records")]

    table = labels.table.assign(is_known=labels.table.id.isin(labels.known))
    known = table[table.is_known].to_dict("records")
    to_check = shown(table.iloc[worth_checking(labels)], len(table))
    # A confidence is often 1 but for rounding, and novelty then decides.
    table = table.round({"confidence": 2})
    table = table.sort_values(["confidence", "novelty"], ascending=[False, True])
    by_label, classes = dict(list(table.groupby("label"))), []
    for id_, title in labels.titles.items():
        own = by_label.get(id_, table[:0])
        answers = own[~own.is_known]
        half = min(STRIP, (len(answers) + 1) // 2)
        rows = {"Surest": shown(answers[:half]), "Least sure": shown(answers[half:][::-1])}
        classes.append({"id": id_, "name": title, "count": len(own), "rows": rows})
    by_novelty = table[~table.is_known].sort_values("novelty", ascending=False)
    rejected = by_novelty[by_novelty.label == ""]
    novel = {
        "Rejected, most novel": shown(rejected),
        "Rejected, least novel": shown(rejected[STRIP:][::-1]),
        "Labelled, most novel": shown(by_novelty[by_novelty.label != ""]),
    }
    if isinstance(items, Photos):
        paths = dict(zip(items.ids, items.paths, strict=True))
        side = min(ENLARGED, isqrt(MOST_PIXELS // max(1, len(on_sheet))))
        for at, (id_, row) in enumerate(on_sheet.items()):
            row |= _pictures(paths[id_], ENLARGED if at < len(to_check) else side)
    page = Template(Path(__file__).with_name("sheet.html").read_text("utf-8"), autoescape=True)
    return page.render(
        item="photo" if isinstance(items, Photos) else "text",
        total=len(table),
        known=known,
        on_sheet=on_sheet,
        to_check=to_check,
        novel=novel,
        rejected=len(rejected),
        classes=classes,
        titles=labels.titles | {"": NO_LABEL},
        csv_cell=_csv_cell,
    )


def worth_checking(labels: Labels) -> Indices:
    """The central row of each cluster of doubtful rows, the most doubtful cluster first.

    The least sure rows alone are often alike, or unlike any other, and so teach less.
    """
    doubt = 1 - labels.table.confidence.to_numpy() + 1e-6  # k-means needs some weight
    rows = np.flatnonzero(~labels.table.id.isin(labels.known))
    rows = rows[np.argsort(-doubt[rows], kind="stable")][:MOST_CANDIDATES]
    count = min(max(len(labels.titles), FEWEST), MOST)
    if len(rows) <= count:
        return rows
    x, clusters = normalize(labels.features[rows]), KMeans(count, n_init=1, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # that copies leave fewer clusters
        distances = clusters.fit_transform(x, sample_weight=doubt[rows])
    order = np.argsort(-np.bincount(clusters.labels_, doubt[rows]), kind="stable")
    central = rows[distances.argmin(axis=0)[order]]
    return np.array(list(dict.fromkeys(central)))


def _csv_cell(text: str) -> str:
    return '"' + not_a_formula(text).replace('"', '""') + '"'


def _pictures(path: Path, side: int) -> dict[str, str]:
    """The thumbnail, and any larger picture. Neither, if the photo has gone since it was read."""
    try:
        image = open_image(path)
    except InputError:
        return {}
    image.info.clear()  # a comment or a place in the photo must not travel with the sheet
    sides = {"enlarged": side} if min(side, max(image.size)) > THUMBNAIL else {}
    pictures = {}
    for name, longest in (sides | {"thumbnail": THUMBNAIL}).items():
        image.thumbnail((longest, longest))
        content = BytesIO()
        image.save(content, "JPEG", quality=80)
        pictures[name] = f"data:image/jpeg;base64,{b64encode(content.getvalue()).decode()}"
    return pictures
