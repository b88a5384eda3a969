"""Fingerprints of input files, by which a resumed run, or the chunks of one run or dataset, are checked to agree.

Inputs may be terabytes, so a fingerprint covers each file's size and a sample of its bytes. Neither folders nor times
count: a job that moves to another machine may get its inputs copied there. Journals, summaries and datasets store
these values, so neither function may change what it returns.
"""

import hashlib
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from gatejax.errors import GatejaxError

_RUN_BYTES, _BLOCK = 1 << 25, 1 << 12  # What a run reads of all its inputs together, and the least of each.
_MOST_PIECES = 64  # A large file is read in few, long pieces: a seek costs more than they do.
_DATASET_BYTES = 1 << 20  # What a dataset reads of each input.
_MOST_NAMED = 5


def checksum_of_files(paths: Sequence[Path], with_names: bool = False) -> str:
    """Returns the fingerprint that a run of `polish` or `basecall` records, from pieces spread through each file."""
    digest, blocks = hashlib.blake2b(digest_size=8), max(_RUN_BYTES // _BLOCK // len(paths), 1)
    for path in paths:
        digest.update(os.fsencode(path.name) if with_names else b"")
        with suppress(OSError):  # The file's reader will report it.
            for piece in _sample(path, b"/%d/", blocks * _BLOCK, min(blocks, _MOST_PIECES)):
                digest.update(piece)
    return digest.hexdigest()


def origin_of(paths: Sequence[Path]) -> str:
    """Returns the fingerprint that a dataset records: the files' names, and a checksum of their first megabytes."""
    checksum = 0
    for path in paths:
        try:
            for piece in _sample(path, b"%d", _DATASET_BYTES, 1):
                checksum = zlib.crc32(piece, checksum)
        except OSError as error:
            raise GatejaxError(f"{os.path.abspath(path)}: cannot read: {error.strerror or error}") from error
    names = ", ".join(path.name for path in paths[:_MOST_NAMED])
    others = f" and {len(paths) - _MOST_NAMED} more" if len(paths) > _MOST_NAMED else ""
    return f"{names}{others} (checksum {checksum:08x})"


def _sample(path: Path, size_format: bytes, budget: int, pieces: int) -> Iterator[bytes]:
    """Yields a file's size, then `budget` of its bytes in evenly spread pieces, or all of a file that is no larger."""
    yield size_format % (size := path.stat().st_size)
    if not size:
        return
    pieces = 1 if size <= budget else pieces
    length = budget // pieces
    with path.open("rb") as file:
        for piece in range(pieces):
            file.seek(max(size - length, 0) * piece // max(pieces - 1, 1))
            yield file.read(length)
