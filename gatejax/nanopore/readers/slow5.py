"""SLOW5 and BLOW5."""

import logging
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import pyslow5

from gatejax.nanopore.signals import RunInfo, Signal

_PROBE = "import sys, pyslow5; pyslow5.Open(sys.argv[1], 'r').close()"


class _Raise(logging.Filter):
    """pyslow5 only logs a record that it cannot read, and goes on as if the file had ended."""

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            raise ValueError(record.getMessage())
        return False  # It warns of every header field that has no value.


logging.getLogger("pyslow5").addFilter(_Raise())


def read_slow5(path: Path, wanted: Callable[[str], bool]) -> Iterator[Signal]:
    runs: dict[tuple[int, float], RunInfo] = {}
    # A bad header crashes the process that opens it, so another process tries first.
    if subprocess.run([sys.executable, "-P", "-c", _PROBE, path], capture_output=True).returncode:
        raise ValueError("its header cannot be read")
    with closing(pyslow5.Open(str(path), "r")) as file:
        for read in (one for one in file.seq_reads(aux="all") if wanted(one["read_id"])):
            if (key := (read["read_group"], read["sampling_rate"])) not in runs:
                tags = file.get_all_headers(read_group=key[0])
                runs[key] = RunInfo.of({name: value for name, value in tags.items() if value}, key[1])
            yield Signal(
                read["read_id"], read["signal"], read["offset"], read["range"] / read["digitisation"], runs[key],
                path.name,
                *(int(read.get(name) or 0) for name in ("channel_number", "start_mux", "read_number", "start_time")),
            )  # fmt: skip
