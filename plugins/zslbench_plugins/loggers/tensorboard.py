from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from zslbench import InputError, Logger


class TensorBoard(Logger):
    """Curves for `tensorboard --logdir OUT/tensorboard`."""

    name = "tensorboard"
    _writer: Any = None

    @classmethod
    def check(cls) -> None:
        if not find_spec("tensorboard"):
            raise InputError("--log tensorboard needs TensorBoard: pip install tensorboard")

    def log(self, epoch: int, figures: Mapping[str, float]) -> None:
        if self._writer is None:
            from torch.utils.tensorboard import SummaryWriter

            # An earlier attempt's points from this epoch on are hidden.
            self._writer = SummaryWriter(str(self.run.folder), purge_step=epoch)
        for name, value in figures.items():
            self._writer.add_scalar(name, value, epoch)
        self._writer.flush()

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
