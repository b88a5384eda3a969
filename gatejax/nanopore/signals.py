"""One read's raw signal, and what is known of its run."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int16

from gatejax.nanopore.chemistry import Chemistry, identify


@dataclass(frozen=True)
class RunInfo:
    """Any text may be empty."""

    run_id: str
    start_time: str  # As the file has it: ISO 8601, or seconds since 1970.
    flow_cell: str
    device: str
    sample: str
    chemistry: Chemistry

    @classmethod
    def of(cls, tags: Mapping[str, str], sample_rate: float) -> "RunInfo":
        """From MinKNOW's context tags and tracking ID, which every format keeps."""
        names = "run_id", "exp_start_time", "flow_cell_id", "device_id", "sample_id"
        run_id, start_time, flow_cell, device, sample = (tags.get(name, "") for name in names)
        return cls(run_id, start_time, flow_cell, device, sample, identify(tags, sample_rate))


@dataclass(frozen=True, eq=False)
class Signal:
    """In picoamperes, the current is `(raw + offset) * scale`."""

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

    def __post_init__(self) -> None:
        if self.raw.ndim != 1 or not (np.isfinite([self.offset, self.scale]).all() and self.scale > 0):
            raise ValueError(f"read {self.name} has no row of samples, or no calibration")
        if not (0 <= self.channel < 2**31 and 0 <= self.mux < 2**31):
            raise ValueError(f"read {self.name} has no valid channel")
