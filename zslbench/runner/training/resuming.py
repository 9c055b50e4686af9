"""Save a method in training so that it goes on as if nothing had happened, or say why not."""

import logging

from zslbench.runner.planning.run import Run
from zslbench.runner.training.checkpoint import Saved
from zslbench.runner.training.loop import Training, tensors_of
from zslbench.runner.training.snapshot import Restoration, Snapshot, Unsaveable

log = logging.getLogger("zslbench")

ADVICE = (
    "Create it in build or prepare. If it cannot be saved, give it state_dict and load_state_dict, "
    "or name it in the class's not_saved if training does not change it."
)


class StateSaver:
    """Made just after `prepare`, when the method and prior are what a resumed run starts from."""

    def __init__(self, run: Run, training: Training) -> None:
        self._run, self._given = run, tensors_of(training.method.task)
        self._root = {"method": training.method, "prior": training.prior}
        self._prepared: set[str] | None = None
        self._can_save = True
        first = self.snapshot()
        if first:
            self._prepared = first.needs_target

    def snapshot(self) -> Snapshot | None:
        if not self._can_save:
            return None
        try:
            unchanged = {name: x for name, x in self._given.items() if not x._version}
            taken = Snapshot(self._root, unchanged)
            late = set() if self._prepared is None else taken.needs_target - self._prepared
            if late:
                raise Unsaveable(f"{min(late).lstrip('.')}, which training created")
        except (Unsaveable, RecursionError) as error:
            log.warning(
                "%s: a checkpoint cannot hold %s. If interrupted, the run starts again. %s",
                self._run,
                error,
                ADVICE,
            )
            self._can_save = False
            return None
        return taken

    def restore(self, saved: Saved) -> bool:
        """If this fails, the method is of no further use."""
        try:
            restoration = Restoration(saved.tensors, self._given, self._run.grid.device)
            restoration.restore(saved.tree, self._root)
        except Exception:
            log.warning("%s: its checkpoint does not fit, so it starts again.", self._run)
            return False
        finally:
            saved.tensors.clear()
        log.info("%s: resuming after epoch %d.", self._run, len(saved.progress.history))
        return True
