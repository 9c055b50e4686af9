"""What stderr shows while runs train: bars on a terminal, and lines in a log."""

import logging
from contextlib import AbstractContextManager, nullcontext

from rich import progress
from rich.console import Console

from zslbench.records import Epoch, Scores
from zslbench.runner.execution.store import Outcome
from zslbench.runner.planning.run import Run

log = logging.getLogger("zslbench")


class Display:
    def __init__(self, total: int, plain: bool) -> None:
        console = Console(stderr=True)
        self._total, self._done = total, 0
        self._bars = bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[figures]}", markup=False),
            console=console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            disable=plain or not console.is_interactive,
        )
        self._overall = bars.add_task("Runs", total=total, figures="", visible=total > 1)
        self._active: dict[str, progress.TaskID] = {}

    def live(self) -> AbstractContextManager[object]:
        return nullcontext() if self._bars.disable else self._bars

    def started(self, run: Run) -> None:
        epochs = run.epochs * run.trainings
        self._active[run.id] = self._bars.add_task(str(run), total=epochs, figures="")

    def epoch(self, run: Run, epoch: Epoch) -> None:
        if run.spec.shape.draws > 1:  # epochs begin again with each pool, whose figures say little
            self._bars.advance(self._active[run.id])
            return
        self._bars.update(self._active[run.id], completed=epoch.epoch)
        if epoch.scores:
            self._bars.update(self._active[run.id], figures=figures(epoch.scores))
            if self._bars.disable and epoch.epoch < run.epochs:
                log.info("%s, epoch %d/%d: %s", run, epoch.epoch, run.epochs, figures(epoch.scores))

    def stopped(self, run: Run, outcome: Outcome | None) -> None:
        """With no outcome, another process has the run, and it comes up again later."""
        if run.id in self._active:
            self._bars.remove_task(self._active.pop(run.id))
        if outcome is None:
            log.info("%s is running in another process.", run)
            return
        self._done += 1
        self._bars.advance(self._overall)
        count = f"[{self._done}/{self._total}]"
        if outcome.record:
            log.info("%s %s: %s", count, run, figures(outcome.record.last))
        else:
            log.error("%s %s failed: %s", count, run, outcome.error)


def figures(scores: Scores) -> str:
    shown = {"T1": (scores.t1, 1), "H": (scores.h, 1), "PB": (scores.pb, 2)}
    parts = [f"{name} {x:.{digits}f}" for name, (x, digits) in shown.items() if x is not None]
    return ", ".join(parts) or "no labelled rows to score"
