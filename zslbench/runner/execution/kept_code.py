"""A copy of each third-party plugin as it ran, so that a bundle outlives edits to the plugin."""

from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import packages_distributions, version
from pathlib import Path
from tempfile import TemporaryDirectory

from zslbench.runner.planning.run import Run
from zslbench.runner.planning.sources import has_no_file

CODE_FOLDER, REQUIREMENTS = ".code", "requirements.txt"


def keep_code(runs: Sequence[Run], out: Path) -> None:
    """Under the hash by which a record names the method's code, or the prior's."""
    plugins = {
        run.code.by_kind[kind]: (getattr(run, kind), sources)
        for run in runs
        for kind, sources in run.code.alone.items()
    }
    for code, (plugin, sources) in plugins.items():
        folder = out / CODE_FOLDER / code
        if sources.is_third_party and not folder.exists() and not has_no_file(plugin):
            with suppress(OSError):  # as when another process has just written it
                _write(folder, sources.copies | {Path(REQUIREMENTS): _pins(sources.libraries)})


def _write(folder: Path, files: dict[Path, bytes]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as temporary:
        staging = Path(temporary, "code")
        for path, content in files.items():
            (staging / path).parent.mkdir(parents=True, exist_ok=True)
            (staging / path).write_bytes(content)
        staging.rename(folder)


def _pins(libraries: set[str]) -> bytes:
    """Of those that a record does not name. Looking them up takes a second."""
    others = libraries - {"torch", "numpy", "pydantic"}
    distributions = packages_distributions() if others else {}
    names = {name for library in others for name in distributions.get(library, [])}
    return "".join(f"{name}=={version(name)}\n" for name in sorted(names)).encode()
