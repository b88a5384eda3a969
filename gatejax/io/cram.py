"""Keeps htslib from downloading the reference of a CRAM file."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LOCK = threading.Lock()
_displaced: list[str] = []  # The user's REF_PATH, once for each CRAM that is open.


@contextmanager
def local_references() -> Iterator[None]:
    """Limits REF_PATH to local folders while any CRAM is open.

    htslib reads that variable whenever it lacks a reference, and it is the only place from which htslib takes a URL.
    Each entry is made an absolute path, which is never one.
    """
    if not os.environ.get("REF_PATH"):
        yield
        return
    with _LOCK:
        _displaced.append(_displaced[0] if _displaced else os.environ["REF_PATH"])
        os.environ["REF_PATH"] = ":".join(map(os.path.abspath, _displaced[0].split(":")))
    try:
        yield
    finally:
        with _LOCK:
            given = _displaced.pop()
            if not _displaced:
                os.environ["REF_PATH"] = given
