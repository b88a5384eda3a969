"""Makes files in the temporary folder, so that a lack of room there gives a one-line error."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from gatejax.io.atomic import WriteError


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yields a new folder in the temporary folder, and removes it when the block ends."""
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
        raise no_room(contents, error.strerror or error) from error


def no_room(contents: str, cause: object) -> WriteError:
    """Returns the error for a temporary folder that cannot hold `contents`."""
    return WriteError(f"cannot keep {contents} in the temporary folder ({cause}); set TMPDIR to one with room")
