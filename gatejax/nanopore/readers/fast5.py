"""Reads FAST5 files, of one read or many, compressed by gzip or VBZ."""

from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
import numpy as np
import vbz_h5py_plugin  # noqa: F401  # Registers the filter.

from gatejax.nanopore.signal.signals import UNKNOWN_END, RunInfo, Signal, count_size

# For files whose enumeration was lost when they were compressed. MinKNOW has given 4 and 5 two meanings each.
_END_REASONS = {1: "partial", 2: "mux_change", 3: "unblock_mux_change", 6: "signal_negative"}


def read_file(path: Path, wanted: Callable[[str], bool]) -> Iterator[Signal]:
    """Yields the signal of each read in a FAST5 file whose ID is wanted. One that cannot be read has `damage`."""
    with h5py.File(path, "r", locking=False) as file:  # Shared disks often cannot lock.
        for raw, details in _reads(file):
            name = details.removeprefix("read_") if details.startswith("read_") else f"{path.name}:{raw}"
            try:
                attributes = _texts(file[raw])
                if wanted(name := attributes.get("read_id") or name):
                    yield _signal(name, path, file[raw], attributes, file[details])
            except (OSError, KeyError, ValueError, TypeError, OverflowError, RuntimeError) as error:
                if wanted(name):
                    yield Signal.damaged(name, path.name, error)


def run_tags(path: Path) -> Iterator[dict[str, str]]:
    """Yields the tags of each run in a FAST5 file, without reading any signal."""
    with h5py.File(path, "r", locking=False) as file:
        seen = set()
        for _, details in _reads(file):
            if not (run := (group := file[details]).attrs.get("run_id")) or run not in seen:
                seen.add(run)
                yield _tags(group)


def _reads(file: h5py.File) -> Iterator[tuple[str, str]]:
    """Returns the names of two groups for each read: that of its signal, and that of its channel and run."""
    if "UniqueGlobalKey" in file:
        if "Raw" not in file:
            raise ValueError("it holds events or calls, but no raw signal")
        return ((f"Raw/Reads/{raw}", "UniqueGlobalKey") for raw in file["Raw/Reads"])
    if len(file) and not any(name.startswith("read_") for name in file):
        raise ValueError("it is HDF5, but holds no reads")
    return ((f"{name}/Raw", name) for name in file if name.startswith("read_"))


def _texts(group: h5py.Group) -> dict[str, str]:
    """Returns the attributes of an HDF5 group as text."""
    return {
        key: value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        for key, value in group.attrs.items()
    }


def _tags(details: h5py.Group) -> dict[str, str]:
    tags = _texts(details)
    for name in ("context_tags", "tracking_id"):
        tags |= _texts(details[name]) if name in details else {}
    return tags


def _signal(name: str, path: Path, raw: h5py.Group, attributes: dict[str, str], details: h5py.Group) -> Signal:
    channel = _texts(details["channel_id"])
    offset, span, digitisation = (float(channel.get(key, "nan")) for key in ("offset", "range", "digitisation"))
    mux, number, start = (int(float(attributes.get(key, 0))) for key in ("start_mux", "read_number", "start_time"))
    return Signal(
        name, np.asarray(raw["Signal"], np.int16), offset, count_size(span, digitisation),
        RunInfo.of(_tags(details), float(channel["sampling_rate"])), path.name, int(channel.get("channel_number", 0)),
        mux, number, start, _end_reason(raw, attributes.get("end_reason", "")),
    )  # fmt: skip


def _end_reason(raw: h5py.Group, stored: str) -> str:
    """Returns the name of the reason that a read ended, which a file may store as a number."""
    if not stored.isdigit():
        return stored or UNKNOWN_END
    codes = h5py.check_enum_dtype(raw.attrs.get_id("end_reason").dtype)
    names = {code: name for name, code in codes.items()} if codes else _END_REASONS
    return names.get(int(stored), UNKNOWN_END)
