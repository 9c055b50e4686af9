"""A folder of photos and a list of names become a table of labels."""

from __future__ import annotations

import logging
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, NamedTuple

from platformdirs import user_cache_path

from zslbench.data.ingest.extracting import ExtractFlags, extract_images
from zslbench.errors import InputError
from zslbench.registry import load_registry
from zslbench.runner import Grid, Planner, train
from zslbench.runner.model.model import check_requests
from zslbench.runner.planning.identity import digest

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger("zslbench")

NO_LABEL = "(no label)"


class Labels(NamedTuple):
    table: DataFrame
    """`id,label,confidence,novelty`, and then any runners-up."""
    classes: tuple[str, ...]

    def counts(self) -> str:
        """A line for each class, in the list's order, and one for any rejected photos."""
        found = self.table.label.value_counts()
        lines = [(found.get(name, 0), name) for name in self.classes]
        if "" in found:
            lines.append((found[""], NO_LABEL))
        width = len(str(len(self.table)))
        return "\n".join(f"{count:>{width}}  {name}" for count, name in lines)


def label_photos(
    flags: ExtractFlags, method: str, plugin: list[Path], top: int, reject: float | None
) -> Labels:
    check_requests(top, reject)
    kind = load_registry(plugin).method(method)
    if kind.needs_seen_classes:
        raise InputError(f"{method} learns from labelled photos, and `label` has class names only.")
    data = extract_images(flags, "photos", _cache_for(flags.images), labelled=False)
    for warning in data.warnings:
        log.warning("%s", warning)
    # One preset, so that the labels do not depend on whether there is a GPU.
    grid = Grid(
        method=(kind,),
        dataset=(data,),
        preset="fast",
        device=flags.device or "auto",
        plugin=tuple(plugin),
        eval_every=0,
    )
    [run] = Planner(quiet=True).plan(grid)
    answers = train(run).predict(data.features, top, reject)
    table = answers.drop(columns=["row", *answers.filter(like="gzsl")])
    table.insert(0, "id", data.ids)
    return Labels(table.rename(columns=lambda name: name.replace("zsl", "label")), data.class_names)


def _cache_for(photos: Path) -> Path | None:
    """The folder that keeps these photos' features, or None if it cannot be written."""
    folder = user_cache_path("zslbench") / "label" / digest(str(photos.resolve()))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        log.warning("Cannot keep the features in %s: %s.", folder, error.strerror)
        return None
    return folder
