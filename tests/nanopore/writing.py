"""Writes given reads in each format of signal."""

import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby

import h5py
import numpy as np
import pod5
import pyslow5

from experiments.common.plain_signal import plain_signal
from gatejax.nanopore.signal.levels import shipped_levels

FORMATS = ("fast5", "pod5", "slow5", "blow5")
R9 = {"run_id": "nine", "flow_cell_product_code": "FLO-MIN106"}
R10 = {"run_id": "ten", "flow_cell_product_code": "FLO-MIN114"}
# An order that MinKNOW no longer uses, so that only the file's own enumeration gives the right names.
END_REASONS = ["unknown", "partial", "mux_change", "unblock_mux_change", "signal_positive", "signal_negative"]
ACQUIRED = datetime(2021, 3, 4, 5, 6, 7, tzinfo=UTC)


@dataclass
class Read:
    name: str
    raw: np.ndarray
    tags: dict = field(default_factory=lambda: R9)
    rate: int = 4000
    digitisation: float = 8192.0
    end_reason: str = "signal_positive"


def reads_of(raws, seed=0, **fields):
    rng = np.random.default_rng(seed)
    return [Read(str(uuid.UUID(bytes=rng.bytes(16), version=4)), raw, **fields) for raw in raws]


def simulated(count, length=200, seed=0, levels=None, **fields):
    rng, levels = np.random.default_rng(seed), levels or shipped_levels()
    raws = [plain_signal(rng.integers(4, size=length, dtype=np.uint8), levels, rng) for _ in range(count)]
    return sorted(reads_of(raws, seed, **fields), key=lambda read: read.name)  # As FAST5 gives them.


def write(path, reads, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    {".fast5": _fast5, ".pod5": _pod5, ".slow5": _slow5, ".blow5": _slow5}[path.suffix](path, reads, **options)
    return path


def _fast5(path, reads):
    kind = h5py.enum_dtype({name: code for code, name in enumerate(END_REASONS)}, "u1")
    with h5py.File(path, "w") as file:
        for read in reads:
            group = file.create_group(f"read_{read.name}")
            group.create_dataset("Raw/Signal", data=read.raw, compression="gzip")
            group["Raw"].attrs.update(read_id=read.name, start_time=8000)
            group["Raw"].attrs.create("end_reason", END_REASONS.index(read.end_reason), dtype=kind)
            channel = {"offset": 10.0, "range": 1400.0, "digitisation": read.digitisation, "sampling_rate": read.rate}
            group.create_group("channel_id").attrs.update(channel)
            group.create_group("tracking_id").attrs.update(read.tags)


def _pod5(path, reads, acquired=ACQUIRED):
    texts = (
        "experiment_name", "flow_cell_id", "flow_cell_product_code", "protocol_name", "protocol_run_id", "sample_id",
        "sequencing_kit", "sequencer_position", "sequencer_position_type", "software", "system_name", "system_type",
    )  # fmt: skip
    with pod5.Writer(path) as file:
        for read in reads:
            run = pod5.RunInfo(
                acquisition_id=f"{read.tags.get('run_id', '')}{read.rate}" * ("run_id" in read.tags),
                acquisition_start_time=acquired, protocol_start_time=acquired, adc_max=4095, adc_min=-4096,
                context_tags={}, tracking_id=read.tags, sample_rate=read.rate, **dict.fromkeys(texts, ""),
            )  # fmt: skip
            scale = 1400 / read.digitisation if read.digitisation else np.nan
            end = pod5.EndReason.from_reason_with_default_forced(pod5.EndReasonEnum[read.end_reason.upper()])
            pore, calibration = pod5.Pore(1, 1, "not_set"), pod5.Calibration(10, scale)
            file.add_read(pod5.Read(uuid.UUID(read.name), pore, calibration, 0, 8000, 200, end, run, signal=read.raw))


def _slow5(path, reads):
    file, groups = pyslow5.Open(str(path), "w"), [tags for tags, _ in groupby(read.tags for read in reads)]
    for number, tags in enumerate(groups):
        file.write_header({"asic_id": "1"} | tags, read_group=number, end_reason_labels=END_REASONS)
    for read in reads:
        record = {
            "read_id": read.name, "read_group": groups.index(read.tags), "digitisation": read.digitisation,
            "offset": 10.0, "range": 1400.0, "sampling_rate": float(read.rate), "len_raw_signal": len(read.raw),
            "signal": read.raw,
        }  # fmt: skip
        others = {"channel_number": "1", "median_before": 200.0, "read_number": 0, "start_mux": 1, "start_time": 8000}
        file.write_record(record, others | {"end_reason": END_REASONS.index(read.end_reason)})
    file.close()
