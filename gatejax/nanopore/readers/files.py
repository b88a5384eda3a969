"""Finds files of signal, and reads each by its format."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path

from gatejax.errors import GatejaxError
from gatejax.nanopore.signals import Signal

SUFFIXES = (".pod5", ".fast5", ".slow5", ".blow5")


class DamagedFileError(GatejaxError):
    """One file cannot be read to its end."""


def signal_files(inputs: Sequence[Path]) -> list[Path]:
    """Folders are searched to any depth, in the order of their names. A file that is reached twice counts once."""
    found: dict[Path, Path] = {}
    for path in inputs:
        if not os.path.exists(path):
            raise GatejaxError(f"{path}: no such file or directory")
        files = list(_under(path, set())) if path.is_dir() else [path] * (path.suffix.lower() in SUFFIXES)
        if not files:
            what = "holds no" if path.is_dir() else "is not a"
            raise GatejaxError(f"{path}: {what} file of signal, ending in {', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _under(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Hidden names are left out: macOS leaves a `._` file beside each that it copies."""
    visited.add(folder.resolve())
    try:
        entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "lost+found")))
    except OSError as error:
        raise GatejaxError(f"{folder}: cannot read: {error.strerror}") from error
    for path in entries:
        if path.is_dir():
            yield from _under(path, visited) if path.resolve() not in visited else ()
        elif path.suffix.lower() in SUFFIXES:
            yield path


def read_signals(path: Path, wanted: Callable[[str], bool] = lambda _: True) -> Generator[Signal, None, None]:
    """`wanted` chooses by ID."""
    reader = _reader(path.suffix.lower())
    try:
        yield from reader(path, wanted)
    except Exception as error:  # HDF5, Arrow and slow5lib each raise their own.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise DamagedFileError(f"{path}: is damaged or unreadable ({cause})") from error


def _reader(suffix: str) -> Callable[[Path, Callable[[str], bool]], Iterator[Signal]]:
    """Each format's library is slow to import, so only the one that is needed is."""
    try:
        if suffix == ".pod5":
            from gatejax.nanopore.readers.pod5 import read_pod5

            return read_pod5
        if suffix == ".fast5":
            from gatejax.nanopore.readers.fast5 import read_fast5

            return read_fast5
        from gatejax.nanopore.readers.slow5 import read_slow5
    except ModuleNotFoundError as error:
        raise GatejaxError(
            f"this needs {error.name}, of the nanopore extra: run pip install '.[nanopore]' in the clone"
        ) from error
    return read_slow5
