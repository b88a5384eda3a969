"""Writes a gzip file as a series of members, so that several threads can compress it."""

import gzip
import io
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, BinaryIO

LEVEL = 4  # For reads, zlib's default of 6 takes a third longer, and saves 1%.
_MEMBER_BYTES = 1 << 20


@contextmanager
def open_gzip(file: BinaryIO, threads: int) -> Iterator[io.BufferedIOBase]:
    """Yields a stream that is gzipped into a file. The bytes are the same for any number of threads."""
    with ThreadPoolExecutor(threads, thread_name_prefix="gatejax-gzip") as pool:
        members = _Members(file, pool, 2 * (threads - 1))
        yield members
        members.finish()


class _Members(io.BufferedIOBase):
    """Compresses what it is given in a pool, with at most `ahead` members unwritten."""

    def __init__(self, file: BinaryIO, pool: ThreadPoolExecutor, ahead: int) -> None:
        self._file, self._pool, self._ahead = file, pool, ahead
        self._held, self._pending = bytearray(), deque[Future[bytes]]()

    def writable(self) -> bool:
        return True

    def write(self, content: Any, /) -> int:
        if len(self._held) >= _MEMBER_BYTES:
            self._compress(self._ahead)
        self._held += content
        return len(content)

    def finish(self) -> None:
        """Writes the last member, which is empty in an empty file."""
        self._compress(0)

    def _compress(self, ahead: int) -> None:
        self._pending.append(self._pool.submit(gzip.compress, self._held, LEVEL, mtime=0))
        self._held = bytearray()
        while len(self._pending) > ahead:
            self._file.write(self._pending.popleft().result())
