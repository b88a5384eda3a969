"""SLOW5 and BLOW5."""

import logging
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pyslow5

from gatejax.nanopore.signals import RunInfo, Signal

logging.getLogger("pyslow5").disabled = True  # It warns of every header field that has no value.


def read_slow5(path: Path) -> Iterator[Signal]:
    runs: dict[tuple[int, float], RunInfo] = {}
    with closing(pyslow5.Open(str(path), "r")) as file:
        for read in file.seq_reads(aux="all"):
            if (key := (read["read_group"], read["sampling_rate"])) not in runs:
                tags = file.get_all_headers(read_group=key[0])
                runs[key] = RunInfo.of({name: value for name, value in tags.items() if value}, key[1])
            yield Signal(
                read["read_id"], read["signal"], read["offset"], read["range"] / read["digitisation"], runs[key],
                path.name,
                *(int(read.get(name) or 0) for name in ("channel_number", "start_mux", "read_number", "start_time")),
            )  # fmt: skip
