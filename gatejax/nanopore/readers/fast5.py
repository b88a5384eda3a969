"""FAST5: one read in a file, or many, compressed by gzip or VBZ."""

from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
import numpy as np
import vbz_h5py_plugin  # noqa: F401  # Registers the filter.

from gatejax.nanopore.signals import RunInfo, Signal


def read_fast5(path: Path, wanted: Callable[[str], bool]) -> Iterator[Signal]:
    with h5py.File(path, "r", locking=False) as file:  # Shared disks often cannot lock.
        if "UniqueGlobalKey" in file:
            if "Raw" not in file:
                raise ValueError("it holds events or calls, but no raw signal")
            reads = ((f"Raw/Reads/{raw}", "UniqueGlobalKey") for raw in file["Raw/Reads"])
        elif len(file) and not any(name.startswith("read_") for name in file):
            raise ValueError("it is HDF5, but holds no reads")
        else:
            reads = ((f"{name}/Raw", name) for name in file if name.startswith("read_"))
        failure = None
        for raw, details in reads:
            try:
                if wanted(_texts(file[raw])["read_id"]):
                    yield _signal(path, file[raw], file[details])
            except (OSError, KeyError, ValueError) as error:  # The file's other reads can still be read.
                failure = failure or error
        if failure:
            raise failure


def _texts(group: h5py.Group) -> dict[str, str]:
    return {
        key: value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        for key, value in group.attrs.items()
    }


def _signal(path: Path, raw: h5py.Group, details: h5py.Group) -> Signal:
    own, channel = _texts(raw), _texts(details["channel_id"])
    tags = _texts(details)
    for name in ("context_tags", "tracking_id"):
        tags |= _texts(details[name]) if name in details else {}
    return Signal(
        own["read_id"],
        np.asarray(raw["Signal"], np.int16),
        float(channel["offset"]),
        float(channel["range"]) / float(channel["digitisation"]),
        RunInfo.of(tags, float(channel["sampling_rate"])),
        path.name,
        int(channel.get("channel_number", 0)),
        *(int(float(own.get(name, 0))) for name in ("start_mux", "read_number", "start_time")),
    )
