"""Standard output and error that may fail without stopping the work."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any


class Outlet:
    """Stands in for a stream, and notes a failure to write instead of raising it."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.failure: OSError | None = None

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self._attempt(self._stream.writelines, lines)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def finish(self) -> None:
        self.flush()
        if self.failure:  # or Python would try what is left again as it exits, and report that
            with Path(os.devnull).open("w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())

    def _attempt(self, action: Any, *args: Any) -> None:
        try:
            action(*args)
        except OSError as error:
            self.failure = error

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def outliving_the_terminal() -> Iterator[Outlet]:
    """Printing cannot fail, and hanging up ends nothing. Yields standard output."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # class names are any text, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with ExitStack() as stack:
        out, err = (
            Outlet(stream or stack.enter_context(Path(os.devnull).open("w", errors="ignore")))
            for stream in (sys.stdout, sys.stderr)  # each is None if it was closed
        )
        stack.callback(err.finish)
        stack.callback(out.finish)
        with ignoring("SIGHUP"), redirect_stdout(out), redirect_stderr(err):
            yield out


@contextmanager
def ignoring(name: str) -> Iterator[None]:
    """Ignore a signal, as will every process that is started meanwhile."""
    number = getattr(signal, name, None)  # Windows has no SIGHUP
    with ExitStack() as stack:
        if number and threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN))
        yield
