"""Tables and files in the temporary folder, where a lack of room gives a one-line error."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from gatejax.io.atomic import WriteError


@contextmanager
def scratch_database(contents: str) -> Iterator[sqlite3.Connection]:
    """Yields a private database, which spills to the temporary folder and leaves no file behind."""
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            yield database
    except sqlite3.OperationalError as error:
        raise _no_room(contents, error) from error


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with writing_scratch("a folder"):
        folder = TemporaryDirectory(prefix="gatejax-")
    with folder as name:
        yield Path(name)


@contextmanager
def writing_scratch(contents: str) -> Iterator[None]:
    """Blames the temporary folder for any OSError in the block."""
    try:
        yield
    except OSError as error:
        raise _no_room(contents, error.strerror or error) from error


def _no_room(contents: str, cause: object) -> WriteError:
    return WriteError(f"cannot keep {contents} in the temporary folder ({cause}); set TMPDIR to one with room")
