"""The data that a submission is checked on. It never comes from the submission itself."""

from pathlib import Path

from zslbench.data import Dataset, load_dataset
from zslbench.data.dataset import Origin
from zslbench.data.formats.xlsa17.files import DEFAULT_FEATURES
from zslbench.data.load import DEMO, available_datasets
from zslbench.data.standard import FINGERPRINTS, XLSA17_URL, data_folder
from zslbench.errors import InputError


class TrustedData:
    """The data root's sets, each loaded once. With `may_fetch`, it downloads the official ones."""

    def __init__(self, data_root: Path | None, may_fetch: bool) -> None:
        self._root, self._may_fetch = data_folder(data_root), may_fetch
        self._loaded: dict[tuple[str, str, str], Dataset] = {}

    def of(self, origin: Origin) -> Dataset:
        key = (origin.name, origin.features, origin.semantics)
        if key not in self._loaded:
            try:
                self._loaded[key] = load_dataset(
                    self._place(origin), features=origin.features, semantics=origin.semantics
                )
            except InputError as error:
                cause = str(error).splitlines()[0]
                raise InputError(f"It cannot be checked. {cause} {self._advice(origin)}") from None
        return self._loaded[key]

    def _place(self, origin: Origin) -> str | Path:
        if origin.name == DEMO:
            return DEMO
        is_missing = origin.name not in available_datasets(self._root)
        if self._may_fetch and _is_official(origin) and is_missing:
            from zslbench.data.ingest.fetch import fetch

            self._may_fetch = False  # one try serves every submission
            fetch(XLSA17_URL, self._root)
        # A name is looked up, and never opened as a path.
        folder = available_datasets(self._root).get(origin.name)
        if folder:
            return folder
        raise InputError(f"The data set {origin.name!r} is not in {self._root}.")

    def _advice(self, origin: Origin) -> str:
        if _is_official(origin):
            return "`zslbench data fetch` downloads it (about 2 GB), with the same --data-root."
        return (
            f"zslbench cannot download its features, {origin.features!r}: get the data set from "
            "whoever made it, and put its folder in the data root or give another --data-root."
        )


def _is_official(origin: Origin) -> bool:
    return origin.name in FINGERPRINTS and origin.features == DEFAULT_FEATURES
