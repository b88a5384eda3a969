"""Says why a file of signal cannot be read, from its first and last bytes."""

import os
from contextlib import suppress
from pathlib import Path

from gatejax.errors import GatejaxError
from gatejax.nanopore.signal.signals import cause_of

_POD5 = b"\x8bPOD\r\n\x1a\n"
# What a whole file starts and ends with. HDF5 has no last mark, but records its length.
_MARKS = {
    ".pod5": (_POD5, _POD5),
    ".fast5": (b"\x89HDF\r\n\x1a\n", b""),
    ".blow5": (b"BLOW5\1", b"5WOLB"),
    ".slow5": (b"#slow5_version", b"\n"),
}
SUFFIXES = tuple(_MARKS)
_HDF5_HEADER = 96
_GLIMPSE = 128


class DamagedFileError(GatejaxError):
    """The error for one file of signal that cannot be read to its end."""


def is_cut_short(path: Path) -> bool:
    """Returns whether the file starts as its format does, and lacks that format's end."""
    (first, last), (start, end) = _MARKS[path.suffix.lower()], _ends(path)
    is_too_short = len(start) < (_HDF5_HEADER if not last else len(first + last))
    return start.startswith(first[: len(start)]) and (is_too_short or not end.endswith(last))


def diagnosis(path: Path, error: Exception) -> str:
    """Returns what is wrong with a file whose reader raised `error`, and what to do, worded to follow its name."""
    suffix = path.suffix.lower()
    with suppress(OSError):
        start, _ = _ends(path)
        if not start:
            return "is damaged: it is empty"
        if is_cut_short(path) or "truncated file" in str(error):  # HDF5's words.
            recover = ", or if its writer was interrupted, try `pod5 recover`" if suffix == ".pod5" else ""
            return f"is damaged: it is cut short, or still being written; copy it again{recover}"
        for other, (first, _) in _MARKS.items():
            if other != suffix and start.startswith(first):
                return f"is {other[1:].upper()}, so its name must end in {other}"
        if start.startswith(b"\x1f\x8b"):
            return f"is gzipped, so its name must end in {suffix}.gz"
        if suffix == ".slow5" and b"\r\n" in start:
            return "has Windows line ends, which SLOW5 does not allow; run dos2unix on it"
    return f"is damaged or unreadable ({cause_of(error)})"


def _ends(path: Path) -> tuple[bytes, bytes]:
    with path.open("rb") as file:
        start = file.read(_GLIMPSE)
        file.seek(max(file.seek(0, os.SEEK_END) - _GLIMPSE, 0))
        return start, file.read()
