"""Search the ranges that plugins declare, on validation classes.

The search keeps no state. Its sampler is seeded and its runs are cached, so after a kill the same
command replays the finished trials from their records and goes on.
"""

import json
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, NamedTuple, get_args

from zslbench.errors import InputError, RunError
from zslbench.runner.execution.executors import execute
from zslbench.runner.planning.grid import Execution, Grid
from zslbench.runner.planning.planner import Planner, Run

log = logging.getLogger("zslbench")

Metric = Literal["t1", "h"]


class Trial(NamedTuple):
    values: dict[str, Any]
    """What the search chose, by the names that `--set` takes."""
    runs: list[Run]
    score: float | None
    """The mean over the runs, or None if the values were refused or a run failed."""


def search(grid: Grid, how: Execution, trials: int, metric: Metric) -> list[Trial]:
    """The grid's own settings, then `trials` others."""
    try:
        import optuna
    except ImportError:
        raise InputError("zslbench tune needs Optuna: pip install optuna") from None
    if len(grid.method) > 1 or len(grid.prior) > 1:
        raise InputError("Tune one method, with one prior, at a time.")
    grid, planner = grid.model_copy(update={"split": "val"}), Planner()
    untuned = planner.plan(grid)
    space = dict(_search_space(untuned[0], grid.set, optuna.distributions))
    if not space:
        raise InputError(
            f"{untuned[0].method.name} has nothing to tune: none of the settings that --set leaves "
            "free declares a range, as in setting(..., search=(low, high))."
        )

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    done = [Trial({}, untuned, _score(untuned, how, metric))]
    for number in range(1, trials + 1):
        asked = study.ask(space)
        values = {key: _rounded(value, space[key]) for key, value in asked.params.items()}
        log.info("Trial %d of %d.", number, trials)
        try:
            runs = planner.plan(grid.model_copy(update={"set": {**grid.set, **values}}))
        except InputError as error:
            log.warning("Trial %d is refused: %s", number, error)
            runs = []
        score = _score(runs, how, metric) if runs else None
        # A failure counts as the worst score, so that the sampler learns to stay away.
        study.tell(asked, score or 0)
        done.append(Trial(values, runs, score))
    return done


def best_trial(trials: list[Trial]) -> Trial:
    """A tie goes to the earlier, so the untuned settings stand unless beaten."""
    scored = [trial for trial in trials if trial.score is not None]
    if not scored:
        raise RunError("Every trial failed.")
    return max(scored, key=lambda trial: trial.score or 0)


def write_grid(grid: Grid, trial: Trial, metric: Metric, folder: Path) -> Path:
    """A file for `zslbench run --grid`, which scores the trial's settings on the test classes."""
    run = trial.runs[0]
    flags = grid.model_dump(mode="json", exclude_defaults=True, exclude={"set", "eval_every"})
    flags["preset"] = run.grid.preset
    settings = {name: value for each in trial.runs for name, value in each.grid.set.items()}
    lines = [
        f"# From zslbench tune: {metric.upper()} {trial.score:.1f} on validation classes.",
        *(f"{name} = {_toml(value)}" for name, value in flags.items()),
        "\n[set]",
        *(f"{_toml(name)} = {_toml(value)}" for name, value in settings.items()),
    ]
    data_method_prior = run.id.rsplit("-", 2)[0]
    path = folder / f"{data_method_prior}.toml"
    try:
        path.write_text("\n".join(lines) + "\n", "utf-8")
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}.") from None
    return path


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


def _rounded(value: Any, distribution: Any) -> Any:
    """Three digits, for people who copy the result."""
    if not isinstance(value, float) or hasattr(distribution, "choices"):
        return value
    digits = float(f"{value:.3g}")
    return digits if distribution.low <= digits <= distribution.high else value


def _score(runs: list[Run], how: Execution, metric: Metric) -> float | None:
    records = [outcome.record for outcome in execute(runs, how)]
    scores = [getattr(record.last, metric) for record in records if record]
    if None in scores:
        raise InputError(f"The validation split has no rows that give {metric.upper()}.")
    return fmean(scores) if len(scores) == len(runs) else None


def _toml(value: Any) -> str:
    """With = for :, JSON's values are TOML's."""
    return json.dumps(value, ensure_ascii=False, separators=(", ", " = "))
