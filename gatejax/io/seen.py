"""Tells which names have come before, in memory that does not grow with their number."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gatejax.io.scratch import scratch_database


@contextmanager
def first_visits() -> Iterator[Callable[[str], bool]]:
    """Yields a function that is true the first time that it gets a name. The names spill to the temporary folder."""
    with scratch_database("the names of the reads") as seen:
        seen.executescript("PRAGMA journal_mode = OFF; CREATE TABLE seen (name TEXT PRIMARY KEY) WITHOUT ROWID")
        yield lambda name: seen.execute("INSERT OR IGNORE INTO seen VALUES (?)", (name,)).rowcount > 0
