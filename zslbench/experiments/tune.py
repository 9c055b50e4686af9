"""Search the ranges that plugins declare, on validation classes, with one budget for all.

Names-only data has no validation classes, so its test labels serve, and the result names it.
The search keeps no state. Its sampler is seeded and its runs are cached, so after a kill the same
command replays the finished trials from their records and goes on.
"""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, NamedTuple, get_args

import tomli_w

from zslbench.errors import InputError, unknown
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
MOST_LOST = 1.5
"""The points that the chosen trial may lose to the untuned one on any block."""


class Trial(NamedTuple):
    values: dict[str, Any]
    """The searched settings, as PLUGIN.NAME."""
    blocks: list[list[Run]]
    """The runs of each grid."""
    figures: Sequence[dict[str, float]] = ()
    """Each block's means. There are none if the values were refused or a run failed."""

    @property
    def runs(self) -> list[Run]:
        return [run for block in self.blocks for run in block]

    @property
    def block_scores(self) -> list[float]:
        return [fmean(block.values()) for block in self.figures]

    @property
    def score(self) -> float:
        return fmean(self.block_scores or [0])


class Search:
    """One method's trials. The first has the grids' own settings."""

    def __init__(
        self, grids: Sequence[Grid], planner: Planner, metric: Metric, only: Collection[str] = ()
    ) -> None:
        self._grids, self._planner, self.metric = grids, planner, metric
        self.trials: list[Trial] = []
        untuned = Trial({}, self._plan({}))
        self.first = untuned.runs[0]
        if len({run.prior for run in untuned.runs}) > 1:
            raise InputError("Tune with one prior at a time.")
        fixed = {key for grid in grids for key in grid.set}
        if len(grids) > 1 and not only:  # a number in a rule's place would not suit other data
            fixed |= {key for run in untuned.runs for key in _set_by_rule(run)}
        self._space = _shared_space(untuned.runs, fixed, only)
        origins = [run.data.origin for run in untuned.runs]
        self.development = {data.name: data.features_hash for data in origins if data.names_only}
        judges = {"development labels" if d.names_only else "validation classes" for d in origins}
        self.judged_on = " and ".join(sorted(judges))
        if self.development:
            tuned_on = {key.partition(".")[0]: self.development for key in self._space}
            self._grids = [grid.changed(tuned_on=tuned_on) for grid in grids]
        try:
            self._grid_text(untuned).encode()
        except UnicodeError:
            raise InputError(
                "The result is a TOML file, which cannot name a file or folder whose name is not "
                "UTF-8. Rename it, or give a link to it."
            ) from None

    def propose(self) -> Trial:
        """The next trial, which has no figures yet."""
        if not self.trials:
            untuned = Trial({}, self._plan({}))
            # A preset may differ among the data sets, whose order must not matter.
            start = _values_in(min(untuned.runs, key=lambda run: run.id))
            return untuned._replace(values={key: start[key] for key in self._space})
        highest = _highest(self.trials)
        tried = [trial.values for trial in self.trials]
        values = next_values(self._space, tried, highest.values if highest else {})
        try:
            return Trial(values, self._plan(values))
        except InputError as error:
            log.warning("Trial %d is refused: %s", len(self.trials), error)
            return Trial(values, [])

    def add(self, trial: Trial, records: Mapping[str, Record]) -> None:
        """`records` has the finished runs, by their ids."""
        if all(run.id in records for run in trial.runs):
            blocks = [[records[run.id] for run in block] for block in trial.blocks]
            trial = trial._replace(figures=[_means(block, self.metric) for block in blocks])
        self.trials.append(trial)

    @property
    def best(self) -> Trial | None:
        return _highest([trial for trial in self.trials if self._suits_each_block(trial)])

    def _suits_each_block(self, trial: Trial) -> bool:
        scores = zip(trial.block_scores, self.trials[0].block_scores, strict=False)
        return all(own >= untuned - MOST_LOST for own, untuned in scores)

    def save(self, folder: Path) -> None:
        """Write the log, and `grid_file`, which runs the best trial on the test classes.

        It replaces only what this search would have written with as many trials or fewer. Beside
        any other files, its names get a number.
        """
        log_text = to_csv(list(self._log_rows()))
        own_grids = {self._grid_text(trial).encode() for trial in self.trials if trial.figures}
        name = self.first.id.rsplit("-", 2)[0]  # the data set, the method and the prior
        for number in count(1):
            stem = name if number == 1 else f"{name}-{number}"
            files = log_file, self.grid_file = folder / f"{stem}.csv", folder / f"{stem}.toml"
            old_log, old_grid = (file.read_bytes() if file.is_file() else b"" for file in files)
            if log_text.encode().startswith(old_log) and old_grid in {b"", *own_grids}:
                break
        write_text(log_file, log_text)
        if self.best:
            write_text(self.grid_file, self._grid_text(self.best))

    def _log_rows(self) -> Iterator[dict[str, Any]]:
        names = FIGURES[self.metric]
        for number, trial in enumerate(self.trials):
            figures: dict[str, Any] = dict.fromkeys(["score", *names])
            if len(self._grids) > 1:
                figures |= {f"block {at + 1}": None for at in range(len(self._grids))}
            if trial.figures:
                means = [fmean(block[name] for block in trial.figures) for name in names]
                scores = [f"{x:.3f}" for x in (trial.score, *means, *trial.block_scores)]
                figures = dict(zip(figures, scores, strict=False))
            yield {"trial": number, **figures, **trial.values}

    def _grid_text(self, trial: Trial) -> str:
        blocks = [_flags(grid, runs) for grid, runs in zip(self._grids, trial.blocks, strict=True)]
        shared = {k: v for k, v in blocks[0].items() if all(b.get(k) == v for b in blocks)}
        if len(blocks) > 1:
            shared["grid"] = [{k: v for k, v in b.items() if k not in shared} for b in blocks]
        score = f"{self.metric} {trial.score:.1f}"
        return f"# From zslbench tune: {score} on {self.judged_on}.\n{tomli_w.dumps(shared)}"

    def _plan(self, values: dict[str, Any]) -> list[list[Run]]:
        grids = [grid.changed(set=grid.set | values) for grid in self._grids]
        return [_trial_runs(grid, self._planner, self.metric) for grid in grids]


def tune(
    grids: Sequence[Grid], how: Execution, trials: int, metric: Metric, only: Collection[str] = ()
) -> list[Search]:
    """For each method, the grids' own settings and then `trials` others, saved in `how.out`.

    `only` names the settings to search, if that is not all that declare a range.
    """
    if any(grid.sweep for grid in grids):
        raise InputError("A search chooses the settings itself, so leave out the sweep.")
    if metric == "mean":
        grids = [grid.changed(calibrate=grid.calibrate is not False) for grid in grids]
    planner = Planner(how)
    by_method: dict[str, list[Grid]] = {}
    ranged: dict[str, str] = {}
    for grid in grids:
        for run in {run.method: run for run in _trial_runs(grid, planner, metric)}.values():
            ranged |= {key: key.partition(".")[2] for key, _ in _ranges(run)}
            keys = setting_keys(*filter(None, (run.method, run.prior)))
            own = {key: value for key, value in grid.set.items() if key in keys}
            alone = grid.changed(method=(run.spec.method,), set=own)
            by_method.setdefault(run.method.name, []).append(alone)
    for name in set(only) - {*ranged, *ranged.values()}:
        raise unknown("setting with a range", name, ranged.values())
    searches = [Search(own, planner, metric, only) for own in by_method.values()]
    # The methods take turns, so a search that is stopped has still treated them alike.
    for number in range(trials + 1):
        log.info("Trial %d of %d.", number, trials)
        proposed = [search.propose() for search in searches]
        runs = [run for trial in proposed for run in trial.runs]
        outcomes = zip(runs, execute(runs, how), strict=True)
        records = {run.id: outcome.record for run, outcome in outcomes if outcome.record}
        for search, trial in zip(searches, proposed, strict=True):
            search.add(trial, records)
    for search in searches:
        search.save(how.out)
    return searches


def _trial_runs(grid: Grid, planner: Planner, metric: Metric) -> list[Run]:
    """H is judged as the final run will be calibrated, which the other figures do not depend on."""
    needs_h = "h" in FIGURES[metric]
    grid = grid.changed(eval_every=0, calibrate=grid.calibrate if needs_h else False)
    parts = []
    for dataset in grid.dataset:
        names_only = planner.dataset(grid, dataset).origin.names_only
        if names_only and needs_h:
            raise InputError("Names-only data has no H, so tune with --metric t1 or acc.")
        parts.append(grid.changed(dataset=(dataset,), split="test" if names_only else "val"))
    return planner.plan(*parts)


def _highest(trials: Sequence[Trial]) -> Trial | None:
    """A tie goes to the earlier, so the untuned settings stand unless beaten."""
    return max((each for each in trials if each.figures), key=lambda t: t.score, default=None)


def _means(records: Sequence[Record], metric: Metric) -> dict[str, float]:
    figures = {name: [getattr(each.last, name) for each in records] for name in FIGURES[metric]}
    if any(None in values for values in figures.values()):
        raise InputError(f"The data has no labelled rows that give --metric {metric} a figure.")
    return {name: fmean(values) for name, values in figures.items()}


def _flags(grid: Grid, runs: Sequence[Run]) -> dict[str, Any]:
    """The flags that repeat `runs` on the test classes."""
    flags = grid.model_dump(mode="json", exclude_defaults=True, exclude={"split", "eval_every"})
    if len({run.spec.preset for run in runs}) == 1:
        flags["preset"] = runs[0].spec.preset
    # Scoped, so that another method that joins the grid keeps its own settings.
    flags["set"] = {
        key if "." in key else f"{run.method.name}.{key}": value
        for run in runs
        for key, value in run.spec.set.items()
    }
    return flags


def _values_in(run: Run) -> dict[str, Any]:
    plugins = ((run.method, run.settings), (run.prior, run.prior_settings))
    return {f"{p.name}.{name}": value for p, settings in plugins if p for name, value in settings}


def _set_by_rule(run: Run) -> list[str]:
    """The settings that have a range of numbers, and a value such as `auto`."""
    values = _values_in(run)
    return [k for k, kind in _ranges(run) if isinstance(kind, Range) and isinstance(values[k], str)]


def _shared_space(
    runs: Sequence[Run], fixed: Collection[str], only: Collection[str]
) -> dict[str, SettingChoices | Range]:
    def is_searched(key: str) -> bool:
        spellings = {key, key.partition(".")[2]}
        return spellings.isdisjoint(fixed) and not (only and spellings.isdisjoint(only))

    space, *others = ({k: kind for k, kind in _ranges(run) if is_searched(k)} for run in runs)
    method = runs[0].method.name
    if any(other != space for other in others):
        raise InputError(
            f"{method} declares other ranges for names-only data than for data with seen classes, "
            "so tune it on each kind apart."
        )
    if not space:
        raise InputError(
            f"{method} has nothing to tune: none of the settings that --set and --search leave "
            "free declares a range, as in setting(..., search=(low, high))."
        )
    return space


def _ranges(run: Run) -> Iterator[tuple[str, SettingChoices | Range]]:
    other_ranges = {} if run.split.n_seen else run.method.names_only_search
    for plugin in filter(None, (run.method, run.prior)):
        for name, field in plugin.Settings.model_fields.items():
            key, notes = f"{plugin.name}.{name}", field.json_schema_extra or {}
            if other_ranges and plugin is run.method:
                notes = {"range": other_ranges[name]} if name in other_ranges else {}
            if "choices" in notes:
                # Neither --set nor a grid file can say None.
                choices = [choice for choice in notes["choices"] if choice is not None]
                yield key, SettingChoices(choices)
            elif "range" in notes:
                is_real = float in (field.annotation, *get_args(field.annotation))
                low, high = notes["range"]
                yield key, Range(low, high, whole_numbers=not is_real)
