"""`--log`: hand each epoch to the loggers, none of which can fail the run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from zslbench.api import LoggedRun, Logger
from zslbench.records import Epoch
from zslbench.registry import describe_error, load_registry
from zslbench.runner.planning.grid import Execution
from zslbench.runner.planning.run import Run

log = logging.getLogger("zslbench")


def logger_classes(run: Run, how: Execution) -> list[type[Logger]]:
    return [
        load_registry(run.spec.plugin).find(each, "logger") if isinstance(each, str) else each
        for each in dict.fromkeys(how.log)
    ]


class Loggers:
    def __init__(self, run: Run, how: Execution) -> None:
        self._run = run
        self._working: dict[str, Logger] = {}
        names = run.id, run.method.name, run.prior_name, run.data_label
        for kind in logger_classes(run, how):
            with self._guarded(kind.name):
                folder = how.out / kind.name / run.id
                logged = LoggedRun(*names, run.seed, run.settings.as_json(), folder)
                self._working[kind.name] = kind(logged)

    def log(self, epoch: Epoch) -> None:
        scores = epoch.scores.model_dump() if epoch.scores else {}
        scores |= {"pb": epoch.pb, "attribute_error": epoch.attribute_error}
        figures = {f"loss/{name}": value for name, value in epoch.losses.items()}
        figures |= {f"score/{name}": value for name, value in scores.items() if value is not None}
        for name, logger in list(self._working.items()):
            with self._guarded(name):
                logger.log(epoch.epoch, dict(figures))

    def close(self) -> None:
        for name, logger in list(self._working.items()):
            with self._guarded(name):
                logger.close()

    @contextmanager
    def _guarded(self, name: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self._working.pop(name, None)
            reason = describe_error(error)
            log.warning("%s goes on without the logger %s: %s", self._run, name, reason)
