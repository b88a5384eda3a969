"""POD5."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pod5

from gatejax.nanopore.signals import RunInfo, Signal


def read_pod5(path: Path, wanted: Callable[[str], bool]) -> Iterator[Signal]:
    runs: dict[tuple[str, str], RunInfo] = {}
    with pod5.Reader(path) as file:
        for read in (one for one in file.reads() if wanted(str(one.read_id))):
            if (key := (read.run_info.acquisition_id, read.pore.pore_type)) not in runs:
                runs[key] = _run(read.run_info, read.pore.pore_type)
            calibration, pore = read.calibration, read.pore
            yield Signal(
                str(read.read_id), read.signal, calibration.offset, calibration.scale, runs[key], path.name,
                pore.channel, pore.well, read.read_number, read.start_sample,
            )  # fmt: skip


def _run(info: pod5.RunInfo, pore: str) -> RunInfo:
    own = {
        "pore_type": pore,
        "run_id": info.acquisition_id,
        "exp_start_time": info.acquisition_start_time.isoformat(),
        "exp_script_name": info.protocol_name,
        "flow_cell_product_code": info.flow_cell_product_code,
        "flow_cell_id": info.flow_cell_id,
        "sequencing_kit": info.sequencing_kit,
        "device_id": info.sequencer_position,
        "sample_id": info.sample_id,
    }
    tags = {**info.context_tags, **info.tracking_id}
    return RunInfo.of(own | {key: value for key, value in tags.items() if value}, info.sample_rate)
