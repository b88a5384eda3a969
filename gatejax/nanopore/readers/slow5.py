"""Reads SLOW5 and BLOW5 files."""

import logging
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyslow5

from gatejax.io.scratch import scratch_folder, writing_scratch
from gatejax.nanopore.readers.damage import is_cut_short
from gatejax.nanopore.signal.signals import UNKNOWN_END, RunInfo, Signal, count_size

_PROBE = "import sys, pyslow5; pyslow5.Open(sys.argv[1], 'r').close()"
_ENUM = 11  # The type of an auxiliary field.
_OF_ONE_RECORD = ("SLOW5_ERR_RECPARSE", "SLOW5_ERR_PRESS")  # After these, slow5lib stands at the next record.


class _Raise(logging.Filter):
    """A log filter that raises pyslow5's errors. It would only log a bad record, and go on as if the file had ended."""

    def filter(self, record: logging.LogRecord) -> bool:
        """Raises ValueError for an error, and drops every other message."""
        if record.levelno >= logging.ERROR:
            raise ValueError(record.getMessage())
        return False  # It warns of every header field that has no value.


logging.getLogger("pyslow5").addFilter(_Raise())


def read_file(path: Path, wanted: Callable[[str], bool]) -> Iterator[Signal]:
    """Yields the signal of each read in a SLOW5 or BLOW5 file whose ID is wanted. A bad record has `damage`."""
    runs: dict[tuple[int, float], RunInfo] = {}
    with _opened(path) as file:
        end_reasons = dict(enumerate(file.get_aux_enum_labels("end_reason"))) if _has_end_reasons(file) else {}
        for number, read in enumerate(_records(file), 1):
            if isinstance(read, ValueError):
                if wanted(name := f"{path.name}:record_{number}"):
                    yield Signal.damaged(name, path.name, read)
            elif wanted(read["read_id"]):
                try:
                    yield _signal(path, read, _run(file, read, runs), end_reasons)
                except ValueError as error:
                    yield Signal.damaged(read["read_id"], path.name, error)
    if is_cut_short(path):  # slow5lib does not notice a cut in a line of text, or between two records.
        raise EOFError


def run_tags(path: Path) -> Iterator[dict[str, str]]:
    """Yields the tags of each run in a SLOW5 or BLOW5 file, without reading any signal."""
    with _opened(path) as file:
        yield from (_tags(file, group) for group in range(file.get_num_read_groups()))


@contextmanager
def _opened(path: Path) -> Iterator[pyslow5.Open]:
    with ExitStack() as stack:
        if path.suffix != path.suffix.lower():  # slow5lib tells the format by a suffix in lower case.
            link = stack.enter_context(scratch_folder()) / f"signal{path.suffix.lower()}"
            with writing_scratch(f"a link to {path}"):
                link.symlink_to(path.absolute())
            path = link
        if not _can_open(path, (status := path.stat()).st_size, status.st_ctime_ns):
            raise ValueError("its header cannot be read")
        yield stack.enter_context(closing(pyslow5.Open(str(path), "r")))


@lru_cache(maxsize=4)
def _can_open(path: Path, *_version: int) -> bool:
    """Returns whether a child process can open the file, since a bad header crashes the process that opens it."""
    return not subprocess.run([sys.executable, "-P", "-c", _PROBE, path], capture_output=True).returncode


def _records(file: pyslow5.Open) -> Iterator[dict[str, Any] | ValueError]:
    """Yields each record, or the reason that it cannot be read."""
    while True:
        try:
            yield from file.seq_reads(aux="all")
            return
        except ValueError as error:
            if not (isinstance(error, UnicodeError) or any(code in str(error) for code in _OF_ONE_RECORD)):
                raise
            yield error


def _has_end_reasons(file: pyslow5.Open) -> bool:
    return ("end_reason", _ENUM) in zip(file.get_aux_names(), file.get_aux_types(), strict=True)


def _tags(file: pyslow5.Open, group: int) -> dict[str, str]:
    return {name: value for name, value in file.get_all_headers(read_group=group).items() if value}


def _run(file: pyslow5.Open, read: dict[str, Any], runs: dict[tuple[int, float], RunInfo]) -> RunInfo:
    if (key := (read["read_group"], read["sampling_rate"])) not in runs:
        if key[0] >= file.get_num_read_groups():
            raise ValueError(f"the header has no read group {key[0]}")
        runs[key] = RunInfo.of(_tags(file, key[0]), key[1])
    return runs[key]


def _signal(path: Path, read: dict[str, Any], run: RunInfo, end_reasons: dict[int, str]) -> Signal:
    channel, mux, number, start = (
        int(read.get(name) or 0) for name in ("channel_number", "start_mux", "read_number", "start_time")
    )
    return Signal(
        read["read_id"], read["signal"], read["offset"], count_size(read["range"], read["digitisation"]), run,
        path.name, channel, mux, number, start, end_reasons.get(read.get("end_reason", -1), UNKNOWN_END),
    )  # fmt: skip
