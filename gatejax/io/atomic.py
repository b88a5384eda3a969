"""Writes output so that it appears under its name only when it is whole."""

import fcntl
import glob
import os
import secrets
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from gatejax.errors import GatejaxError


class WriteError(GatejaxError):
    """A write that the system failed, as on a full disk. The same command can succeed later."""


def refuse_overwriting(output: Path, inputs: Iterable[Path]) -> None:
    """Refuses an output that is the same file as one of the inputs."""
    for path in inputs:
        if os.path.exists(output) and os.path.exists(path) and output.samefile(path):
            raise GatejaxError(f"{output}: the output is also an input")


def claim_folder(folder: Path, names: Iterable[str]) -> None:
    """Makes the folder, and refuses one that already holds a file of any of these names."""
    for name in names:
        if (folder / name).exists():
            raise GatejaxError(f"{folder / name}: already exists; choose another folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise GatejaxError(f"{folder}: cannot write: {error.strerror}") from error


def take_lock(file: IO[Any], what: object) -> None:
    """Locks a file until it is closed or the process dies, and refuses one that another run has locked.

    Some shared disks have no locks, and go without. `what` names the output in the message.
    """
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        raise GatejaxError(f"{what}: another run is writing it") from error
    except OSError:
        pass


def remove_partials(path: Path) -> None:
    """Removes the partial files of `path` that a killed run left. No other run may be writing `path`."""
    target = Path(os.path.realpath(path))
    with suppress(OSError):
        for partial in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.partial"):
            remove_partials(partial)
            partial.unlink()


@contextmanager
def atomic_path(path: Path, owner: Path | None = None) -> Iterator[Path]:
    """Yields an empty file beside `path`, which replaces it if the block succeeds, and is removed if not.

    An OSError in the block is taken for a failure to write, so readers must report their own. `owner` is an output
    that this run has locked. The file is then named for it, and replaces one that a killed run left.
    """
    target = Path(os.path.realpath(path))  # Through a link, so that the data goes where the user pointed it.
    token = f"{zlib.crc32(os.fsencode(owner.absolute())):08x}" if owner else secrets.token_hex(4)
    partial = target.with_name(f".{target.name[:200]}.{token}.partial")
    try:
        if target.exists() and not target.is_file():
            raise GatejaxError(f"{path}: cannot write: it is not a regular file")
        if owner:
            partial.unlink(missing_ok=True)
        partial.touch(exist_ok=False)
        try:
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError(f"{path}: cannot write: {error.strerror or error}") from error
