"""Reads POD5 files."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pod5

from gatejax.nanopore.signal.signals import RunInfo, Signal


def read_file(path: Path, wanted: Callable[[str], bool]) -> Iterator[Signal]:
    """Yields the signal of each read in a POD5 file whose ID is wanted. One that cannot be read has `damage`."""
    runs: dict[tuple[str, str], RunInfo] = {}
    with pod5.Reader(path) as file:
        for batch in file.read_batches():
            # The column has MinKNOW's names, of which `read.end_reason` refuses any that is newer than the library.
            for read, end_reason in zip(batch.reads(), batch.columns.end_reason, strict=True):
                if wanted(name := str(read.read_id)):
                    try:
                        yield _signal(name, path, read, end_reason.as_py(), runs)
                    except Exception as error:  # Arrow, VBZ and pod5 each raise their own.
                        yield Signal.damaged(name, path.name, error)


def run_tags(path: Path) -> Iterator[dict[str, str]]:
    """Yields the tags of each run in a POD5 file, without reading any signal."""
    with pod5.Reader(path) as file:
        yield from map(_tags, file.run_info_table.read_all().to_pylist())


def _signal(
    name: str, path: Path, read: pod5.ReadRecord, end_reason: str, runs: dict[tuple[str, str], RunInfo]
) -> Signal:
    info, calibration, pore = read.run_info, read.calibration, read.pore
    if (key := (info.acquisition_id, pore.pore_type)) not in runs:
        runs[key] = RunInfo.of({"pore_type": pore.pore_type} | _tags(vars(info)), info.sample_rate)
    return Signal(
        name, read.signal, calibration.offset, calibration.scale, runs[key], path.name, pore.channel, pore.well,
        read.read_number, read.start_sample, end_reason,
    )  # fmt: skip


def _tags(info: Mapping[str, Any]) -> dict[str, str]:
    """Returns a row of the table of runs as the tags that the other formats have."""
    columns = {
        "run_id": info["acquisition_id"],
        "exp_script_name": info["protocol_name"],
        "flow_cell_product_code": info["flow_cell_product_code"],
        "flow_cell_id": info["flow_cell_id"],
        "sequencing_kit": info["sequencing_kit"],
        "device_id": info["sequencer_position"],
        "sample_id": info["sample_id"],
    }
    tags = {key: value for key, value in (dict(info["context_tags"]) | dict(info["tracking_id"])).items() if value}
    return columns | tags | {"acquisition_start_time": info["acquisition_start_time"].isoformat()}
