"""The shell command that repeats a run."""

import shlex
from typing import Any

from zslbench.records import Record
from zslbench.report.compare.groups import as_text
from zslbench.report.compare.protocol import run_flags


def repeat_command(run: Record) -> list[str]:
    """In pieces to join with spaces, so that a line need never break inside a flag."""
    flags = flags_of(run)
    if not all(map(_fits_a_flag, run.overrides.values())):
        arguments = ", ".join(f"{name}={value!r}" for name, value in flags.items())
        return ["python -c", shlex.quote(f"import zslbench; zslbench.run({arguments})")]
    pieces = ["zslbench run"]
    for name, value in flags.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "set":
            pieces += [shlex.join([flag, f"{k}={as_text(v)}"]) for k, v in value.items()]
        elif isinstance(value, bool):
            pieces.append(flag if value else f"--no-{name}")
        else:
            pieces.append(shlex.join([flag, as_text(value)]))
    return pieces


def flags_of(run: Record) -> dict[str, Any]:
    """Those of `run` that repeat it, apart from the paths of its plugins and data."""
    data = run.data
    flags = {
        "method": run.method,
        "name": run.name,
        "prior": run.prior if run.transductive else None,
        "dataset": data.name,
        "features": None if data.synthetic else data.features,
        "semantics": None if data.synthetic else data.semantics,
        "preset": run.preset,
        "set": dict(sorted(run.overrides.items())) or None,
        "split": run.split,
        "pool": run.pool,
        "skew": str(run.skew).removesuffix(".0"),
        "seeds": run.seed,
        **{name: value or None for name, value in run_flags(run).items()},
        "calibrate": None if data.names_only else run.offset is not None,
        "draws": run.draws if run.draws > 1 else None,
        "eval_every": run.eval_every,
        "device": run.device,
        "precision": run.precision,
        "threads": run.threads,
    }
    return {name: value for name, value in flags.items() if value is not None}


def _fits_a_flag(value: Any) -> bool:
    """`--set` trims text, and takes `null` for text where a setting may be either."""
    return value == value.strip() if isinstance(value, str) else value is not None
