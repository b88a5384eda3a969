"""Finds a folder for compiled code, also if the install and the home folder are read-only."""

import os
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

from llvmlite.binding import get_host_cpu_features, get_host_cpu_name


def processor_key() -> str:
    """Returns a name for this kind of processor, whose code may not run on another node that shares the cache."""
    return f"{zlib.crc32(f'{get_host_cpu_name()} {get_host_cpu_features().flatten()}'.encode()):08x}"


def cache_folder(name: str) -> Path | None:
    """Returns a folder in the user's cache or else in the temporary folder; None if neither can be written."""
    with suppress(OSError):
        return writable(Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "gatejax" / name)
    with suppress(OSError):
        private = Path(tempfile.gettempdir()) / f"gatejax-{os.getuid()}"
        private.mkdir(mode=0o700, exist_ok=True)
        # What is cached gets run, so nobody else may be able to put it there.
        if (status := private.lstat()).st_uid == os.getuid() and not status.st_mode & 0o077:
            return writable(private / name)
    return None


def writable(folder: Path) -> Path:
    """Makes the folder and returns it. Raises OSError if it cannot be written."""
    if not folder.is_absolute():  # A user with no home.
        raise FileNotFoundError(folder)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    return folder
