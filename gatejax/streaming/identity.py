"""What decides a run's reads, so that a resumed run and the chunks of a merge can be checked against each other."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_BUDGET, _BLOCK = 1 << 25, 1 << 12  # Bytes to read in all, and at each place.


def checksum_of_files(paths: Sequence[Path], with_names: bool = False) -> str:
    """Of their sizes and of blocks spread evenly through each, since they may be terabytes.

    Neither folders nor times count: a job that moves to another machine may get its inputs copied there.
    """
    digest, blocks = hashlib.blake2b(digest_size=8), max(_BUDGET // _BLOCK // len(paths), 1)
    for path in paths:
        digest.update(os.fsencode(path.name) if with_names else b"")
        with suppress(OSError):  # Its reader will name it.
            digest.update(b"/%d/" % (size := path.stat().st_size))
            if size:
                # A large file is read in fewer, longer pieces: a seek costs more than they do.
                pieces = 1 if size <= blocks * _BLOCK else min(blocks, 64)
                length = blocks * _BLOCK // pieces
                with path.open("rb") as file:
                    for piece in range(pieces):
                        file.seek(max(size - length, 0) * piece // max(pieces - 1, 1))
                        digest.update(file.read(length))
    return digest.hexdigest()
