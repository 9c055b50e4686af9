"""The field's standard data sets, and where they are kept."""

import os
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_data_path

XLSA17_URL = "https://datasets.d2.mpi-inf.mpg.de/xian/xlsa17.zip"
FLO_URL = "https://datasets.d2.mpi-inf.mpg.de/xian/cvpr18xian.zip"


class Counts(NamedTuple):
    seen: int
    unseen: int
    trainval: int
    test_seen: int
    test_unseen: int


COUNTS = {
    "AWA1": Counts(40, 10, 19832, 4958, 5685),
    "AWA2": Counts(40, 10, 23527, 5882, 7913),
    "CUB": Counts(150, 50, 7057, 1764, 2967),
    "SUN": Counts(645, 72, 10320, 2580, 1440),
    "APY": Counts(20, 12, 5932, 1483, 7924),
    "FLO": Counts(82, 20, 5631, 1403, 1155),
}

# The sets in the xlsa17 archive. FLO is published apart, and its fingerprint is not known.
FINGERPRINTS = {
    "AWA1": "da3f9d1b46c6",
    "AWA2": "f44e90dd3c98",
    "CUB": "4165c97f0b4d",
    "SUN": "0d9954cb2213",
    "APY": "4f1074824009",
}


def standard_name(name: str) -> str | None:
    return name.upper() if name.upper() in COUNTS else None


def data_folder(data_root: str | Path | None = None) -> Path:
    root = data_root or os.environ.get("ZSLBENCH_DATA") or user_data_path("zslbench", False)
    return Path(root).expanduser()
