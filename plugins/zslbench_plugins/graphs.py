"""The setting `graphs`, for the built-in methods that train by many small steps."""

from functools import partial
from typing import Literal

from zslbench import setting

GraphMode = bool | Literal["auto"]

graphs_setting = partial(
    setting, "auto", "On CUDA, replay each step as one graph; auto does not, as no GPU has tried it"
)
