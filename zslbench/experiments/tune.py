"""Search the ranges that plugins declare, on validation classes, with one budget for all.

Names-only data has no validation classes, so its test labels serve, and the result names it.
The search keeps no state. Its sampler is seeded and its runs are cached, so after a kill the same
command replays the finished trials from their records and goes on.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, NamedTuple, get_args

import tomli_w

from zslbench.errors import InputError
from zslbench.experiments.sampler import Range, SettingChoices, next_values
from zslbench.records import Record
from zslbench.report.formats.output import to_csv
from zslbench.runner.execution.executors import execute
from zslbench.runner.planning.grid import Execution, Grid, setting_keys
from zslbench.runner.planning.planner import Planner, Run
from zslbench.support.files import write_text

log = logging.getLogger("zslbench")

Metric = Literal["t1", "acc", "h", "mean"]
FIGURES = {"t1": ("t1",), "acc": ("acc",), "h": ("h",), "mean": ("t1", "h")}
"""What each metric averages."""


class Trial(NamedTuple):
    values: dict[str, Any]
    """The searched settings, as PLUGIN.NAME."""
    blocks: list[list[Run]]
    """The runs of each grid."""
    figures: dict[str, float]
    """Means of the blocks' means. It is empty if the values were refused or a run failed."""
    block_scores: Sequence[float] = ()

    @property
    def runs(self) -> list[Run]:
        return [run for block in self.blocks for run in block]

    @property
    def score(self) -> float | None:
        return fmean(self.figures.values()) if self.figures else None


class Search:
    """One method's trials. The first has the grids' own settings."""

    def __init__(self, grids: Sequence[Grid], planner: Planner, metric: Metric) -> None:
        self._grids, self._planner = grids, planner
        self.metric = metric
        self.trials: list[Trial] = []
        self._tuned_on: dict[str, dict[str, str]] = {}
        untuned = Trial({}, self._plan({}), {})
        self.first = untuned.runs[0]
        if len({run.prior for run in untuned.runs}) > 1:
            raise InputError("Tune with one prior at a time.")
        self._space = dict(_search_space(self.first, {key for grid in grids for key in grid.set}))
        if not self._space:
            raise InputError(
                f"{self.first.method.name} has nothing to tune: none of the settings that --set "
                "leaves free declares a range, as in setting(..., search=(low, high))."
            )
        origins = [run.data.origin for run in untuned.runs]
        self.development = {data.name: data.features_hash for data in origins if data.names_only}
        judges = ["development labels" if d.names_only else "validation classes" for d in origins]
        self.judged_on = " and ".join(sorted(set(judges)))
        if self.development:
            self._tuned_on = {key.partition(".")[0]: self.development for key in self._space}
        try:
            self._grid_text(untuned).encode()
        except UnicodeError:
            raise InputError(
                "The result is a TOML file, which cannot name a file or folder whose name is not "
                "UTF-8. Rename it, or give a link to it."
            ) from None
        self._own_texts: set[bytes] = set()

    def propose(self) -> Trial:
        """The next trial, which has no figures yet."""
        if not self.trials:
            settings = _scoped_settings(self.first)
            return Trial({key: settings[key] for key in self._space}, self._plan({}), {})
        tried = [trial.values for trial in self.trials]
        values = next_values(self._space, tried, self.best.values if self.best else {})
        try:
            return Trial(values, self._plan(values), {})
        except InputError as error:
            log.warning("Trial %d is refused: %s", len(self.trials), error)
            return Trial(values, [], {})

    def add(self, trial: Trial, records: Mapping[str, Record]) -> None:
        """`records` has the finished runs, by their ids."""
        if trial.runs and all(run.id in records for run in trial.runs):
            blocks = [[records[run.id] for run in block] for block in trial.blocks]
            names = FIGURES[self.metric]
            means = [{name: _mean_figure(block, name) for name in names} for block in blocks]
            trial = trial._replace(
                figures={name: fmean(block[name] for block in means) for name in names},
                block_scores=[fmean(block.values()) for block in means],
            )
        self.trials.append(trial)

    @property
    def best(self) -> Trial | None:
        """A tie goes to the earlier, so the untuned settings stand unless beaten."""
        scored = (trial for trial in self.trials if trial.figures)
        return max(scored, key=lambda trial: trial.score or 0, default=None)

    def save(self, folder: Path, finished: bool) -> None:
        """Write the log, and at the end `grid_file`, which runs the best trial on test classes.

        It replaces only what this search would have written by now, so it can go on from an
        earlier command with fewer trials. Beside any other files, its names get a number.
        """
        log_text = self._log_text()
        grid_text = self._grid_text(self.best) if self.best else ""
        self._own_texts |= {log_text.encode(), grid_text.encode()}
        name = self.first.id.rsplit("-", 2)[0]  # the data set, the method and the prior
        for number in count(1):
            stem = name if number == 1 else f"{name}-{number}"
            log_file, self.grid_file = folder / f"{stem}.csv", folder / f"{stem}.toml"
            stored = {f: f.read_bytes() for f in (log_file, self.grid_file) if f.is_file()}
            if self._own_texts.issuperset(stored.values()):
                break
            if not finished and stored.get(log_file, b"").startswith(log_text.encode()):
                return  # it may be replaying that search
        write_text(log_file, log_text)
        if finished and grid_text:
            write_text(self.grid_file, grid_text)
            if number > 1:
                log.warning("An earlier search keeps its files, so this one's are %s.*", stem)

    def _log_text(self) -> str:
        rows = []
        for number, trial in enumerate(self.trials):
            figures = {"score": trial.score, **trial.figures} if trial.figures else {}
            row: dict[str, Any] = {"trial": number}
            for name in ("score", *FIGURES[self.metric]):
                row[name] = f"{figures[name]:.3f}" if figures else None
            if len(trial.block_scores) > 1:
                row |= {f"block {at}": f"{x:.3f}" for at, x in enumerate(trial.block_scores, 1)}
            rows.append(row | trial.values)
        return to_csv(rows)

    def _grid_text(self, trial: Trial) -> str:
        blocks = [_flags(grid, runs) for grid, runs in zip(self._grids, trial.blocks, strict=True)]
        shared = {k: v for k, v in blocks[0].items() if all(b.get(k) == v for b in blocks)}
        if len(blocks) > 1:
            shared["grid"] = [{k: v for k, v in b.items() if k not in shared} for b in blocks]
        if self._tuned_on:
            shared["tuned_on"] = self._tuned_on
        score = f"{self.metric} {trial.score or 0:.1f}"
        return f"# From zslbench tune: {score} on {self.judged_on}.\n{tomli_w.dumps(shared)}"

    def _plan(self, values: dict[str, Any]) -> list[list[Run]]:
        changed = [g.changed(set=g.set | values, tuned_on=self._tuned_on) for g in self._grids]
        return [_trial_runs(grid, self._planner) for grid in changed]


def tune(grids: Sequence[Grid], how: Execution, trials: int, metric: Metric) -> list[Search]:
    """For each method, the grids' own settings and then `trials` others, saved in `how.out`."""
    if any(len(grid.prior) > 1 for grid in grids):
        raise InputError("Tune with one prior at a time.")
    if any(grid.sweep for grid in grids):
        raise InputError("A search chooses the settings itself, so leave out the sweep.")
    planner = Planner()
    data = [planner.dataset(g, spec) for g in grids for spec in g.dataset]
    if "h" in FIGURES[metric] and any(each.origin.names_only for each in data):
        raise InputError("Names-only data has no H, so tune with --metric t1 or acc.")
    if metric == "mean":
        grids = [grid.changed(calibrate=True) for grid in grids]
    searches = [Search(own, planner, metric) for own in _grids_by_method(grids, planner)]
    # The methods take turns, so a search that is stopped has still treated them alike.
    for number in range(trials + 1):
        log.info("Trial %d of %d.", number, trials)
        proposed = [search.propose() for search in searches]
        outcomes = execute([run for trial in proposed for run in trial.runs], how)
        records = {outcome.run.id: outcome.record for outcome in outcomes if outcome.record}
        for search, trial in zip(searches, proposed, strict=True):
            search.add(trial, records)
            search.save(how.out, finished=number == trials)
    return searches


def _trial_runs(grid: Grid, planner: Planner) -> list[Run]:
    parts = []
    for dataset in grid.dataset:
        part = grid.changed(dataset=(dataset,), eval_every=0, calibrate=bool(grid.calibrate))
        names_only = planner.dataset(part, dataset).origin.names_only
        parts.append(part.changed(split="test" if names_only else "val"))
    return planner.plan(*parts)


def _grids_by_method(grids: Sequence[Grid], planner: Planner) -> list[list[Grid]]:
    """For each method, the grids that have it, less the other methods and their settings."""
    by_method: dict[str, list[Grid]] = {}
    for grid in grids:
        for name, run in {run.method.name: run for run in _trial_runs(grid, planner)}.items():
            keys = setting_keys(*filter(None, (run.method, run.prior)))
            own = {key: value for key, value in grid.set.items() if key in keys}
            alone = grid.model_copy(update={"method": (run.spec.method,), "set": own})
            by_method.setdefault(name, []).append(alone)
    return list(by_method.values())


def _mean_figure(records: Sequence[Record], name: str) -> float:
    figures = [getattr(record.last, name) for record in records]
    if None in figures:
        raise InputError(f"The data has no labelled rows that give {name.upper()} to tune by.")
    return fmean(figures)


def _flags(grid: Grid, runs: Sequence[Run]) -> dict[str, Any]:
    """The flags that repeat `runs` on the test classes."""
    flags = grid.model_dump(mode="json", exclude_defaults=True, exclude={"split", "eval_every"})
    flags["preset"] = runs[0].spec.preset
    # Scoped, so that another method that joins the grid keeps its own settings.
    flags["set"] = {
        key if "." in key else f"{run.method.name}.{key}": value
        for run in runs
        for key, value in run.spec.set.items()
    }
    return flags


def _scoped_settings(run: Run) -> dict[str, Any]:
    plugins = ((run.method, run.settings), (run.prior, run.prior_settings))
    return {f"{p.name}.{name}": value for p, settings in plugins if p for name, value in settings}


def _search_space(run: Run, fixed: set[str]) -> Iterator[tuple[str, SettingChoices | Range]]:
    other_ranges = {} if run.split.n_seen else run.method.names_only_search
    for plugin in filter(None, (run.method, run.prior)):
        for name, field in plugin.Settings.model_fields.items():
            key, notes = f"{plugin.name}.{name}", field.json_schema_extra or {}
            if other_ranges and plugin is run.method:
                notes = {"range": other_ranges[name]} if name in other_ranges else {}
            if name in fixed or key in fixed:
                continue
            if "choices" in notes:
                # Neither --set nor a grid file can say None.
                choices = [choice for choice in notes["choices"] if choice is not None]
                yield key, SettingChoices(choices)
            elif "range" in notes:
                is_real = float in (field.annotation, *get_args(field.annotation))
                low, high = notes["range"]
                yield key, Range(low, high, whole_numbers=not is_real)
