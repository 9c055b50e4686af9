"""Photos or texts, a list of classes and any known labels become a table of labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pandas import DataFrame
from platformdirs import user_cache_path

from zslbench.api import Method
from zslbench.data.checks import Matrix
from zslbench.data.classes import ClassList
from zslbench.data.dataset import UNLABELLED
from zslbench.data.known import with_known
from zslbench.experiments.library import fit
from zslbench.labelling.encoders import Encoder
from zslbench.labelling.extracting import extract
from zslbench.labelling.items import Items, TextRows
from zslbench.labelling.model import ConfidentModel, calibrated
from zslbench.support.hashes import json_hash

NO_LABEL = "(no label)"


class Labels(NamedTuple):
    table: DataFrame
    """`id,label,confidence,novelty`, and then any runners-up and any `text`."""
    titles: dict[str, str]
    """What to call each class for a reader, by its id and in the list's order."""
    known: Mapping[str, str]
    features: Matrix
    model: ConfidentModel

    def counts(self) -> str:
        """A line for each class, and one for any rejected rows."""
        found = self.table.label.value_counts()
        lines = [(found.get(id_, 0), title) for id_, title in self.titles.items()]
        if "" in found:
            lines.append((found[""], NO_LABEL))
        width = len(str(len(self.table)))
        return "\n".join(f"{count:>{width}}  {name}" for count, name in lines)


def label_items(
    items: Items,
    listed: ClassList,
    known: Mapping[str, str],
    encoder: Encoder,
    *,
    method: type[Method],
    prompts: Sequence[str] = (),
    plugin: Sequence[Path] = (),
    top: int = 1,
    reject: float | None = None,
) -> Labels:
    source = json_hash(str(items.source.resolve()), 12)
    encoder.cache = user_cache_path("zslbench") / "label" / source
    data = extract("label", items, np.full(len(items.ids), UNLABELLED), listed, encoder, prompts)
    known = {id_: known[id_] for id_ in data.ids or () if id_ in known}  # some may be unreadable
    data = with_known(data, known)
    if not len(data.unlabelled):  # a method needs a pool
        data = replace(data, unlabelled=data.known)
    hardware: dict[str, Any] = {"device": encoder.device, "precision": encoder.precision}
    # One preset, so that the labels do not depend on whether there is a GPU.
    trained = fit(data, method, preset="fast", plugin=plugin, eval_every=0, **hardware)
    model = calibrated(trained)
    answers = model.predict(data.features, top, reject, vectors_in="rows")
    table = answers.drop(columns=["row", *answers.filter(like="gzsl")])
    table = table.rename(columns=lambda name: name.replace("zsl", "label"))
    table.insert(0, "id", data.ids)
    _put_back(known, table)
    if isinstance(items, TextRows):
        table["text"] = table.id.map(dict(zip(items.ids, items.texts, strict=True)))
    titles = {each.id: _title(each.id, each.names) for each in listed.classes}
    return Labels(table, titles, known, np.asarray(data.features), model)


def _put_back(known: Mapping[str, str], table: DataFrame) -> None:
    """A known row keeps its label, is sure of it and has no runner-up."""
    rows = table.id.isin(known)
    table.loc[rows, "label"] = table.id[rows].map(known)
    table.loc[rows, "confidence"] = 1.0
    table.loc[rows, table.filter(like="label_").columns] = ""
    table.loc[rows, table.filter(like="confidence_").columns] = 0.0


def _title(id_: str, names: tuple[str, ...]) -> str:
    return f"{id_} ({names[0]})" if names and names[0] != id_ else id_
