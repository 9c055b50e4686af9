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
    flags = run_flags(run) | {"dataset": run.data.name, "set": dict(sorted(run.overrides.items()))}
    flags |= run.model_dump(include={"name", "eval_every", "device", "precision", "threads"})
    is_needed = {
        "prior": run.transductive,
        "calibrate": not run.data.names_only,
        "draws": run.draws > 1,
        **dict.fromkeys(["features", "semantics"], not run.data.synthetic),
        **{name: flags[name] for name in ("set", "shots", "refine")},
    }
    return {name: x for name, x in flags.items() if x is not None and is_needed.get(name, True)}


def _fits_a_flag(value: Any) -> bool:
    """`--set` trims text, and takes `null` for text where a setting may be either."""
    return value == value.strip() if isinstance(value, str) else value is not None
