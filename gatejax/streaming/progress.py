"""Shows progress on standard error: as a bar in a terminal, and as a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

_SECONDS_BETWEEN_LINES = 60


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with the number done and the total, which is 0 if unknown."""
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    # Reads may be going to standard output, which rich would otherwise capture.
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task, last_line = bar.add_task(title, total=None), time.monotonic()

    def log(done: int, total: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            of_total = f" of {total:,}" if total > 0 else ""
            print(f"{title}: {done:,}{of_total}", file=sys.stderr, flush=True)
            last_line = time.monotonic()

    if console.is_terminal:
        with bar:
            yield lambda done, total: bar.update(task, completed=done, total=total or None)
    else:
        yield log
