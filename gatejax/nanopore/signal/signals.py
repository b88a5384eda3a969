"""The records that hold one read's raw signal, and what is known of its run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int16

from gatejax.nanopore.signal.chemistry import UNKNOWN_PORE, Chemistry, identify

UNKNOWN_END = "unknown"


@dataclass(frozen=True)
class RunInfo:
    """What a signal file says of the run that a read came from. Any text may be empty."""

    run_id: str
    start_time: str  # As the file has it: ISO 8601, or seconds since 1970.
    flow_cell: str
    device: str
    sample: str
    chemistry: Chemistry

    @classmethod
    def of(cls, tags: Mapping[str, str], sample_rate: float) -> "RunInfo":
        """Returns the run that MinKNOW's context tags and tracking ID describe. Every format keeps those."""
        names = "run_id", "exp_start_time", "flow_cell_id", "device_id", "sample_id"
        run_id, start_time, flow_cell, device, sample = (tags.get(name, "") for name in names)
        # POD5 counts a read's start from this. Converters write the epoch for a time that they could not read.
        if (acquired := tags.get("acquisition_start_time")) and not acquired.startswith("1970-01-01"):
            start_time = acquired
        return cls(run_id, start_time, flow_cell, device, sample, identify(tags, sample_rate))


@dataclass(frozen=True, eq=False)
class Signal:
    """One read's raw samples, with its calibration and its place in the run.

    In picoamperes, the current is `(raw + offset) * scale`. Both are NaN if the file has no valid calibration.
    """

    name: str
    raw: Int16[np.ndarray, "samples"]
    offset: float
    scale: float
    run: RunInfo
    file: str = ""
    channel: int = 0
    mux: int = 0
    number: int = 0
    start: int = 0  # In samples since the run began.
    end_reason: str = UNKNOWN_END  # By MinKNOW's name.
    damage: str = ""  # Why the read could not be read, if so. It then has no samples.

    @classmethod
    def damaged(cls, name: str, file: str, error: Exception) -> "Signal":
        """Returns what stands in for a read that could not be read, so that it is counted."""
        run = RunInfo("", "", "", "", "", Chemistry(UNKNOWN_PORE, "DNA", 0))
        return cls(name, np.zeros(0, np.int16), math.nan, math.nan, run, file, damage=cause_of(error))

    def __post_init__(self) -> None:
        if not (math.isfinite(self.offset) and 0 < self.scale < math.inf):
            object.__setattr__(self, "offset", math.nan)
            object.__setattr__(self, "scale", math.nan)
        if self.raw.ndim != 1:
            raise ValueError("it has no row of samples")
        if not (0 <= self.channel < 2**31 and 0 <= self.mux < 2**31):
            raise ValueError("it has no valid channel")


def count_size(span: float, digitisation: float) -> float:
    """Returns one count in picoamperes, from a channel's range and digitisation. NaN if there is none."""
    return span / digitisation if digitisation else math.nan


def cause_of(error: Exception) -> str:
    """Returns a library's error as one line."""
    return " ".join(str(error).split()) or type(error).__name__
