"""Search the ranges that plugins declare, on validation classes, with one budget for all.

The search keeps no state. Its sampler is seeded and its runs are cached, so after a kill the same
command replays the finished trials from their records and goes on.
"""

import csv
import io
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, NamedTuple, get_args

import tomli_w

from zslbench.errors import InputError, RunError
from zslbench.records import Record
from zslbench.runner.execution.executors import execute
from zslbench.runner.planning.grid import Execution, Grid, setting_keys
from zslbench.runner.planning.planner import Planner, Run
from zslbench.support.files import write_text
from zslbench.support.spreadsheets import not_a_formula

log = logging.getLogger("zslbench")

Metric = Literal["t1", "h", "mean"]
FIGURES = {"t1": ("t1",), "h": ("h",), "mean": ("t1", "h")}
"""What each metric averages."""
RANDOM_TRIALS = 4
"""Optuna's default of 10 would leave a small budget almost no guided trial."""


class Trial(NamedTuple):
    values: dict[str, Any]
    """The searched settings, as PLUGIN.NAME."""
    runs: list[Run]
    figures: dict[str, float]
    """Means over the runs. It is empty if the values were refused or a run failed."""

    @property
    def score(self) -> float | None:
        return fmean(self.figures.values()) if self.figures else None


class Search:
    """One method's trials. The first has the grid's own settings."""

    def __init__(self, grid: Grid, planner: Planner, metric: Metric) -> None:
        try:
            import optuna
        except ImportError:
            raise InputError("zslbench tune needs Optuna: pip install optuna") from None
        self.grid, self.metric, self._planner = grid, metric, planner
        self.trials: list[Trial] = []
        self.first = self._plan({})[0]
        self._space = dict(_search_space(self.first, grid.set, optuna.distributions))
        if not self._space:
            raise InputError(
                f"{self.first.method.name} has nothing to tune: none of the settings that --set "
                "leaves free declares a range, as in setting(..., search=(low, high))."
            )
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=1 + RANDOM_TRIALS)
        self._study = optuna.create_study(direction="maximize", sampler=sampler)

    def propose(self) -> Trial:
        """The next trial, which has no figures yet."""
        if self.trials:
            self._asked = self._study.ask(self._space)
            values = {k: _rounded(v, self._space[k]) for k, v in self._asked.params.items()}
        else:
            values = {k: v for k, v in _scoped_settings(self.first).items() if k in self._space}
            inside = {k: v for k, v in values.items() if _contains(self._space[k], v)}
            self._study.enqueue_trial(inside)
            self._asked = self._study.ask({key: self._space[key] for key in inside})
        try:
            return Trial(values, self._plan(values if self.trials else {}), {})
        except InputError as error:
            log.warning("Trial %d is refused: %s", len(self.trials), error)
            return Trial(values, [], {})

    def learn(self, trial: Trial, records: Sequence[Record | None]) -> None:
        finished = [record for record in records if record]
        if finished and len(finished) == len(records):
            for name in FIGURES[self.metric]:
                figures = [getattr(record.last, name) for record in finished]
                if None in figures:
                    raise InputError(f"The validation split has no rows that give {name.upper()}.")
                trial.figures[name] = fmean(figures)
        # A failure counts as the worst score, so that the sampler learns to stay away.
        self._study.tell(self._asked, trial.score or 0)
        self.trials.append(trial)

    @property
    def best(self) -> Trial | None:
        """A tie goes to the earlier, so the untuned settings stand unless beaten."""
        scored = (trial for trial in self.trials if trial.figures)
        return max(scored, key=lambda trial: trial.score or 0, default=None)

    @property
    def name(self) -> str:
        """Data set, method and prior, as in the runs' ids."""
        return self.first.id.rsplit("-", 2)[0]

    def write_log(self, folder: Path) -> None:
        text = io.StringIO()
        columns = ["trial", "score", *FIGURES[self.metric], *self._space]
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        for number, trial in enumerate(self.trials):
            figures = {"score": trial.score, **trial.figures} if trial.figures else {}
            writer.writerow(
                {"trial": number}
                | {name: f"{figure:.3f}" for name, figure in figures.items()}
                | {k: not_a_formula(v) if type(v) is str else v for k, v in trial.values.items()}
            )
        write_text(folder / f"{self.name}.csv", text.getvalue())

    def write_grid(self, folder: Path) -> Path:
        """A file for `zslbench run --grid`, which scores the best trial on the test classes."""
        if (best := self.best) is None:
            raise RunError(f"Every trial of {self.first.method.name} failed.")
        flags = self.grid.model_dump(mode="json", exclude_defaults=True, exclude={"eval_every"})
        flags["preset"] = self.first.grid.preset
        # Scoped, so that another method that joins the grid keeps its own settings.
        flags["set"] = {
            key if "." in key else f"{run.method.name}.{key}": value
            for run in best.runs
            for key, value in run.grid.set.items()
        }
        heading = f"# From zslbench tune: {self.metric} {best.score:.1f} on validation classes.\n"
        path = folder / f"{self.name}.toml"
        write_text(path, heading + tomli_w.dumps(flags))
        return path

    def _plan(self, values: Mapping[str, Any]) -> list[Run]:
        changes = {"split": "val", "set": {**self.grid.set, **values}}
        return self._planner.plan(self.grid.model_copy(update=changes))


def tune(grid: Grid, how: Execution, trials: int, metric: Metric) -> list[Search]:
    """For each method, the grid's own settings and then `trials` others, logged in `how.out`."""
    if len(grid.prior) > 1:
        raise InputError("Tune with one prior at a time.")
    if metric == "mean":
        grid = grid.model_copy(update={"calibrate": True})
    planner = Planner()
    runs = planner.plan(grid.model_copy(update={"split": "val"}))
    by_method = {run.method: run for run in runs}
    searches = [Search(_share_of(grid, run), planner, metric) for run in by_method.values()]
    # The methods take turns, so a search that is stopped has still treated them alike.
    for number in range(trials + 1):
        log.info("Trial %d of %d.", number, trials)
        proposed = [search.propose() for search in searches]
        outcomes = iter(execute([run for trial in proposed for run in trial.runs], how))
        for search, trial in zip(searches, proposed, strict=True):
            search.learn(trial, [next(outcomes).record for _ in trial.runs])
            search.write_log(how.out)
    return searches


def _share_of(grid: Grid, run: Run) -> Grid:
    """`grid` for the method of `run` alone, less the settings of other methods."""
    keys = setting_keys(*filter(None, (run.method, run.prior)))
    own = {key: value for key, value in grid.set.items() if key in keys}
    return grid.model_copy(update={"method": run.grid.method, "set": own})


def _scoped_settings(run: Run) -> dict[str, Any]:
    plugins = ((run.method, run.settings), (run.prior, run.prior_settings))
    return {f"{p.name}.{name}": value for p, settings in plugins if p for name, value in settings}


def _search_space(run: Run, fixed: Mapping[str, Any], kinds: Any) -> Iterator[tuple[str, Any]]:
    for plugin in filter(None, (run.method, run.prior)):
        for name, field in plugin.Settings.model_fields.items():
            key, notes = f"{plugin.name}.{name}", field.json_schema_extra or {}
            if name in fixed or key in fixed:
                continue
            if "choices" in notes:
                # Neither --set nor a grid file can say None.
                choices = [choice for choice in notes["choices"] if choice is not None]
                yield key, kinds.CategoricalDistribution(choices)
            elif "range" in notes:
                is_real = float in (field.annotation, *get_args(field.annotation))
                kind = kinds.FloatDistribution if is_real else kinds.IntDistribution
                low, high = notes["range"]
                yield key, kind(low, high, log=0 < 10 * low <= high)


def _contains(distribution: Any, value: Any) -> bool:
    if hasattr(distribution, "choices"):
        return value in distribution.choices
    return isinstance(value, int | float) and distribution.low <= value <= distribution.high


def _rounded(value: Any, distribution: Any) -> Any:
    """Three digits, for people who copy the result."""
    if not isinstance(value, float) or hasattr(distribution, "choices"):
        return value
    digits = float(f"{value:.3g}")
    return digits if _contains(distribution, digits) else value
