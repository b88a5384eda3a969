"""Runs scrappie, the basecaller's peer, on any signal. It needs Debian's `scrappie`, with `libopenblas0`."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np

from gatejax.evaluation.queries import Query
from gatejax.nanopore.signal.signals import Signal


def write_single_reads(folder: Path, signals: Iterable[Signal]) -> Path:
    """Writes each signal as a FAST5 file of one read, named by its number, with gzip. scrappie reads nothing else."""
    folder.mkdir()
    for number, signal in enumerate(signals):
        with h5py.File(folder / f"{number}.fast5", "w") as file:
            file.attrs["file_version"] = 2.0
            read = file.create_group("Raw/Reads/Read_0")
            read.create_dataset("Signal", data=signal.raw, compression="gzip", compression_opts=1)
            read.attrs.update(read_id=np.bytes_(f"read-{number}"), read_number=number, start_time=0, start_mux=1)
            channel = {"digitisation": 1.0, "offset": signal.offset, "range": signal.scale, "sampling_rate": 4000.0}
            file.create_group("UniqueGlobalKey/channel_id").attrs.update(channel, channel_number=np.bytes_("1"))
            file.create_group("UniqueGlobalKey/tracking_id").attrs["flow_cell_product_code"] = np.bytes_("FLO-MIN106")
    return folder


def scrappie_calls(signals: list[Signal]) -> list[Query]:
    """Returns the calls of `scrappie raw`, under the signals' names."""
    alone = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # It has threads of its own.
    with TemporaryDirectory() as name:
        folder = write_single_reads(Path(name) / "signal", signals)
        lines = subprocess.run(
            ["scrappie", "raw", folder], capture_output=True, text=True, check=True, env=alone
        ).stdout.split("\n")
    numbers = (int(Path(header[1:].split()[0]).stem.removeprefix("read-")) for header in lines[:-1:2])
    return [Query(signals[number].name, sequence) for number, sequence in zip(numbers, lines[1::2], strict=True)]
