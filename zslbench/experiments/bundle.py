"""`zslbench pack --bundle`: all that a reviewer needs, apart from the data, to repeat some runs."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli_w

from zslbench.errors import InputError
from zslbench.experiments.pack import chosen_records, write_pack
from zslbench.records import NO_PRIOR, PACK_ENDING, Record, latest_code
from zslbench.registry import PROJECT, load_registry
from zslbench.report.compare.groups import as_text, bucket
from zslbench.report.page.command import flags_of
from zslbench.runner.execution.kept_code import CODE_FOLDER, REQUIREMENTS
from zslbench.support.files import check_empty, write_text

README = """\
# Runs of zslbench, and all that is needed to repeat them

`{records}` has the runs' records, `code/` has any plugins as they ran, and
`{requirements}` has the libraries' versions. The first command below prints the tables from the
records. The second, run in this folder, trains every run again and prints the tables anew.

```sh
zslbench table {records}
zslbench run --grid grid.toml --data-root DATA && zslbench table
```

`DATA` is the folder that holds these data sets, which are not included: {datasets}.
The figures repeat exactly on the same kind of processor, which was: {hardware}.
"""


def write_bundle(
    sources: Sequence[Path], folder: Path, split: str | None = None, rows: Sequence[str] = ()
) -> int:
    """Of the latest code, as in a table. Returns the number of runs."""
    check_empty(folder)
    runs = latest_code(chosen_records(sources, split, rows))
    own = [run for run in runs if not run.external]
    if not own:
        raise InputError("Other code made all these answers, so zslbench cannot repeat them.")
    code = _kept_code(own, sources)

    for name, kept in code.items():
        shutil.copytree(kept, folder / "code" / name, ignore=shutil.ignore_patterns(REQUIREMENTS))
    write_pack(folder / PACK_ENDING, runs)
    write_text(folder / "grid.toml", tomli_w.dumps(_grid(own, code)))
    write_text(folder / REQUIREMENTS, _requirements(own, code))
    facts = {
        "datasets": ", ".join(sorted({run.data.name for run in own})),
        "hardware": ", ".join(sorted({run.hardware for run in own})),
    }
    readme = README.format(records=PACK_ENDING, requirements=REQUIREMENTS, **facts)
    write_text(folder / "README.md", readme)
    return len(runs)


def _kept_code(runs: Sequence[Record], sources: Sequence[Path]) -> dict[str, Path]:
    """The folder that `run` kept of each plugin that is not built in, by its hash."""
    kept: dict[str, Path] = {}
    pattern = f"{CODE_FOLDER}/*"
    for source in sources:  # which may be one run's folder, or a pack, in the results folder
        kept |= {each.name: each for each in (*source.parent.glob(pattern), *source.rglob(pattern))}
    installed, needed = load_registry().sources, {}
    for run in runs:
        for kind in ("method", "prior") if run.prior != NO_PRIOR else ("method",):
            name, code = getattr(run, kind), run.code.get(kind, "")
            if code in kept:
                needed[code] = kept[code]
            elif installed.get((kind, name)) != PROJECT:
                raise InputError(
                    f"The source of {name} was not kept with {run.id}. Repeat its command with the "
                    "plugin in a file, or leave its row out with --method."
                )
    return needed


def _grid(runs: Sequence[Record], code: dict[str, Path]) -> dict[str, Any]:
    """A block for each row of a table and data set, with its seeds."""
    blocks = []
    for same in bucket(runs, lambda run: repr(_block(run, code))).values():
        blocks.append(_block(same[0], code) | {"seeds": sorted({run.seed for run in same})})
    # Sums are rounded in an order that depends on the threads, which a grid has one number of.
    threads = {run.threads for run in runs if not run.failure}
    return {"threads": max(threads, default=1), "grid": blocks}


def _block(run: Record, code: dict[str, Path]) -> dict[str, Any]:
    flags = {name: x for name, x in flags_of(run).items() if name not in ("seeds", "threads")}
    # TOML has no null, but `--set` reads a list or a table from its JSON.
    flags["set"] = {name: as_text(value) for name, value in flags.get("set", {}).items()}
    flags["plugin"] = [f"code/{name}" for name in run.code.values() if name in code]
    flags["tuned_on"] = {run.method: run.tuned_on} if run.tuned_on else {}
    return {name: value for name, value in flags.items() if value not in ([], {})}


def _requirements(runs: Sequence[Record], code: dict[str, Path]) -> str:
    pins = {f"{name}=={number}" for run in runs for name, number in run.versions.items()}
    for folder in code.values():
        pins.update((folder / REQUIREMENTS).read_text("utf-8").split())
    # pip can install neither these two, nor a build such as +cpu, from PyPI.
    lines = {re.sub(rf"^(?=(python|{PROJECT})==)", "# ", pin).partition("+")[0] for pin in pins}
    return "\n".join(sorted(lines)) + "\n"
