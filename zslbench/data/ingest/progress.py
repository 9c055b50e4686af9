"""Progress bars on stderr."""

from rich.console import Console
from rich.progress import Progress, ProgressColumn


def progress_bar(count: ProgressColumn) -> Progress:
    return Progress(*Progress.get_default_columns(), count, console=Console(stderr=True))
