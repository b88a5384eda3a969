"""The journal, which records each input's result as it comes, so that a run that was killed can be resumed.

The file is a line that identifies the run, and then entries: a length, and that much compressed JSON. It ends at the
first entry that is not whole.
"""

import base64
import json
import os
import struct
import time
import zlib
from array import array
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from gatejax.errors import GatejaxError
from gatejax.io.atomic import WriteError, take_lock
from gatejax.io.descriptions import differences

Entry: TypeAlias = Any  # JSON, which may also hold flat arrays. Tuples come back as lists.
Fresh: TypeAlias = Callable[[int], Generator[Entry, None, None]]
Review: TypeAlias = Callable[[int, Entry], Entry]
_START = b"gatejax journal "
_LENGTH = struct.Struct("<I")
_LONGEST_HEADER = 1 << 16
_SECONDS_BETWEEN_SYNCS = 30  # Only the loss of the machine itself can lose what is not yet synced.


def journal_path(output: Path) -> Path:
    """Returns the path of the journal that lies beside an output."""
    return output.with_name(output.name + ".journal")


class Journal:
    """An open journal file. `is_begun` says whether an earlier start of the same run wrote to it."""

    def __init__(self, path: Path, file: BinaryIO, identity: dict[str, Any], resume: bool) -> None:
        self._file, self._resume, self._synced = file, resume, time.monotonic()
        self._header = _START + json.dumps(identity).encode() + b"\n"
        self.kept = 0  # Entries of this run in the file.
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

    def continued(self, fresh: Fresh, review: Review = lambda _, entry: entry) -> Generator[Entry, None, None]:
        """Yields every entry of the run: when resuming, those that were recorded, and then new ones, which it records.

        `fresh(n)` computes the entries after the first n. `review(number, entry)` is called for each recorded entry,
        and returns the one to yield in its place.

        Without `resume` every entry is computed. What an earlier start of the same run recorded is kept meanwhile, and
        another run's journal is kept until there is an entry to replace it, so that a slip on the command line loses
        nothing.
        """
        end = self._file.tell() if self.is_begun else 0
        while self.is_begun and (entry := self._read()) is not None:
            self.kept, end = self.kept + 1, self._file.tell()
            if self._resume:
                yield review(self.kept - 1, entry)
        done = self.kept if self._resume else 0
        with closing(fresh(done)) as entries:
            for number, entry in enumerate(entries, done):
                if number == self.kept:
                    end = self._write(entry, end)
                yield entry

    def _read(self) -> Entry | None:
        """Returns the next entry, or None at the end of the file or at an entry that is not whole."""
        with suppress(struct.error, zlib.error):
            (length,) = _LENGTH.unpack(self._file.read(_LENGTH.size))
            return json.loads(zlib.decompress(self._file.read(length)), object_hook=_unpacked)
        return None

    def _write(self, entry: Entry, end: int) -> int:
        """Writes an entry at offset `end`, in place of whatever follows, and returns the new end."""
        packed = zlib.compress(json.dumps(entry, default=_packed).encode(), 1)
        if self._file.seek(0, os.SEEK_END) != end:
            self._file.truncate(self._file.seek(end))
        self.kept += 1  # First, since a signal may come as soon as the bytes are out.
        self._file.write((b"" if end else self._header) + _LENGTH.pack(len(packed)) + packed)
        self._file.flush()
        if not end or time.monotonic() - self._synced > _SECONDS_BETWEEN_SYNCS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()
        return self._file.tell()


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
    return is_signal or isinstance(error, MemoryError | WriteError)


def _packed(value: Any) -> Any:
    """Returns a NumPy scalar or a flat array in a form that JSON can hold."""
    if isinstance(value, np.generic):
        return value.item()
    kind = {"array": value.typecode} if isinstance(value, array) else {"dtype": value.dtype.str}
    return kind | {"bytes": base64.b64encode(value.tobytes()).decode()}


def _unpacked(value: dict[str, Any]) -> Any:
    """Returns the array that `_packed` stored in a JSON object, or any other object as it is."""
    if "bytes" not in value:
        return value
    content = base64.b64decode(value["bytes"])
    return array(value["array"], content) if "array" in value else np.frombuffer(content, value["dtype"])
