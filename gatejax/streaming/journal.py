"""The journal, which records each input's result as it comes, so that a run that was killed can be resumed.

The file is a line that identifies the run, and then entries. Each has two lengths and a checksum, JSON of the first
length, and the bytes of its arrays. The file ends at the first entry that is not whole.
"""

import io
import json
import math
import os
import struct
import time
import zlib
from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from gatejax.errors import GatejaxError
from gatejax.io.atomic import WriteError, take_lock
from gatejax.io.descriptions import differences
from gatejax.streaming.workers import WorkerError

Entry: TypeAlias = Any  # JSON, which may also hold bytes and flat arrays. Tuples come back as lists.
_START = b"gatejax journal "
_FRAME = struct.Struct("<III")
_LONGEST_HEADER = 1 << 16
_SECONDS_BETWEEN_FLUSHES = 0.02  # So that small entries share a write.
_SECONDS_BETWEEN_SYNCS = 30  # Only the loss of the machine itself can lose what is not yet synced.


def journal_path(output: Path) -> Path:
    """Returns the path of the journal that lies beside an output."""
    return output.with_name(output.name + ".journal")


class Journal:
    """An open journal file. `is_begun` says whether an earlier start of the same run wrote to it."""

    def __init__(self, path: Path, file: BinaryIO, identity: dict[str, Any], resume: bool) -> None:
        self._file, self._resume = file, resume
        self._flushed = self._synced = -math.inf
        self._arrays: list[bytes] = []  # Those of the entry that is being written.
        self._encoder = json.JSONEncoder(default=partial(_packed, self._arrays), separators=(",", ":"))
        self._header = _START + json.dumps(identity).encode() + b"\n"
        self.kept = 0  # Entries of this run in the file.
        self.done = 0  # Entries that this start has resumed or recorded.
        self._end: int | None = 0  # Where the kept entries end, until whatever follows them has been cut off.
        line = file.readline(_LONGEST_HEADER)
        try:
            if not _START.startswith(line[: len(_START)]):
                raise ValueError
            changes = differences(json.loads(line[len(_START) :]), identity) if line.endswith(b"\n") else None
        except (ValueError, TypeError) as error:
            raise GatejaxError(f"{path}: is in the way, and is not a journal of gatejax's") from error
        if changes and resume:
            raise changed(path, changes)
        self.is_begun = changes == []

    def resumed(self) -> Iterator[Entry]:
        """Yields the entries that were recorded, if the run is resuming. It must be exhausted before `record`."""
        self._end = self._file.tell() if self.is_begun else 0
        while self.is_begun and (entry := self._read()) is not None:
            self.kept, self._end = self.kept + 1, self._file.tell()
            if self._resume:
                self.done += 1
                yield entry

    def record(self, entry: Entry) -> None:
        """Records the run's next entry.

        Without `resume` every entry is computed. What an earlier start of the same run recorded is kept meanwhile, and
        another run's journal is kept until there is an entry to replace it, so that a slip on the command line loses
        nothing.
        """
        self.done += 1
        if self.done <= self.kept:
            return
        if self._end is not None:
            self._file.truncate(self._file.seek(self._end))
            self._file.write(b"" if self._end else self._header)
            self._end = None
        self._write(entry)

    def flush(self) -> None:
        """Writes out the last entries, so that a kill cannot lose them."""
        self._file.flush()

    def _read(self) -> Entry | None:
        """Returns the next entry, or None at the end of the file or at an entry that is not whole."""
        with suppress(struct.error, ValueError):
            text_length, arrays_length, checksum = _FRAME.unpack(self._file.read(_FRAME.size))
            if self._file.tell() + text_length + arrays_length <= os.fstat(self._file.fileno()).st_size:
                content = self._file.read(text_length + arrays_length)
                if zlib.crc32(content) == checksum:
                    arrays = io.BytesIO(content)
                    return json.loads(arrays.read(text_length), object_hook=partial(_unpacked, arrays))
        return None

    def _write(self, entry: Entry) -> None:
        """Appends an entry."""
        self._arrays.clear()
        text = self._encoder.encode(entry).encode()
        content = b"".join([text, *self._arrays])
        self.kept += 1  # First, since a signal may come as soon as the bytes are out.
        self._file.write(_FRAME.pack(len(text), len(content) - len(text), zlib.crc32(content)) + content)
        if (now := time.monotonic()) - self._flushed > _SECONDS_BETWEEN_FLUSHES:
            self._file.flush()
            self._flushed = now
            if now - self._synced > _SECONDS_BETWEEN_SYNCS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()


def changed(path: Path, changes: list[str]) -> GatejaxError:
    """Returns the error for a run that cannot be resumed because its inputs or settings have changed."""
    return GatejaxError(
        f"{path}: cannot be resumed: it was made with {'; '.join(changes)}. "
        "Give those, or leave out --resume to start again"
    )


@contextmanager
def open_journal(output: Path, identity: dict[str, Any], resume: bool) -> Iterator[Journal]:
    """Opens and locks an output's journal, which keeps any other run from that output until the block ends.

    The file is removed if the block succeeds, or if it is still empty.
    """
    path = journal_path(output)
    try:
        file = open(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+b")  # noqa: SIM115
    except OSError as error:
        raise GatejaxError(f"{output}: cannot write: {error.strerror}") from error
    try:
        take_lock(file, output)
        journal = Journal(path, file, identity, resume)
        try:
            yield journal
        except BaseException as error:
            if journal.kept and _can_resume_after(error):
                error.add_note(f"The work so far is kept in {path}, for --resume.")
            elif not journal.kept and not journal.is_begun and not path.stat().st_size:
                path.unlink()
            raise
        path.unlink(missing_ok=True)
    finally:
        with suppress(OSError):  # Closing repeats a failure to write.
            file.close()


def _can_resume_after(error: BaseException) -> bool:
    """Returns whether the same command can get further, as it can after a signal or a lack of memory or disk.

    Bad input or a bug would stop it at the same place, and input that was mended makes another run.
    """
    is_signal = not isinstance(error, Exception)
    return is_signal or isinstance(error, MemoryError | WriteError | WorkerError)


def _packed(arrays: list[bytes], value: Any) -> Any:
    """Returns a NumPy scalar as JSON can hold it. Bytes or a flat array go to `arrays`, and leave their description."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, bytes):
        arrays.append(value)
        return {"bytes": len(value)}
    arrays.append(content := value.tobytes())
    return {"bytes": len(content)} | (
        {"array": value.typecode} if isinstance(value, array) else {"dtype": value.dtype.str}
    )


def _unpacked(arrays: BinaryIO, value: dict[str, Any]) -> Any:
    """Returns what `_packed` described in a JSON object, from the next bytes of `arrays`, or any other object as is."""
    if "bytes" not in value:
        return value
    content = arrays.read(value["bytes"])
    if "array" in value:
        return array(value["array"], content)
    return np.frombuffer(content, value["dtype"]) if "dtype" in value else content
