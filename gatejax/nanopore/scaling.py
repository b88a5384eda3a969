"""From raw counts to what the network reads."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int16

# Raise this when a change alters what a trained network reads. Models and datasets record it.
FEATURES_VERSION = 1
MAD_TO_SD = 1.4826
LIMIT = 5.0  # Spikes are clipped here.
_BLOCK = 100
_STALL_SPREAD = 0.35  # Of a usual block's.
_STALL_CURRENT = 15.0  # The most that it is in picoamperes, or beside enough noise a strand would pass for a stall.
_LONGEST_LEAD = 3  # Blocks of open pore and capture that may come before the stall, or interrupt it.


class Scaled(NamedTuple):
    """`values` are `(raw[start:] - centre) / spread`."""

    values: Float32[np.ndarray, "samples"]
    start: int
    centre: float
    spread: float


def scale(raw: Int16[np.ndarray, "samples"], unit: float) -> Scaled | None:
    """Trims the stall, and scales by the median and the MAD. None if most of the signal has one value.

    `unit` is a count in picoamperes. The values come from the counts alone, which every format stores exactly.
    """
    start = stall_end(raw, unit)
    values = raw[start:].astype(np.float32)
    centre = float(np.median(values))
    values -= centre
    if not (spread := MAD_TO_SD * float(np.median(np.abs(values)))):
        return None
    return Scaled(np.clip(values / np.float32(spread), -LIMIT, LIMIT), start, centre, spread)


def stall_end(raw: Int16[np.ndarray, "samples"], unit: float) -> int:
    """Where the strand starts to move. Until its motor is freed, the current is nearly level."""
    blocks = raw[: min(len(raw) // _BLOCK, 2000) * _BLOCK].reshape(-1, _BLOCK).astype(np.float32)
    if len(blocks) < 2 * _LONGEST_LEAD:
        return 0
    spreads = np.ptp(np.percentile(blocks, [10, 90], axis=1), axis=0)
    end = 0
    for block in np.flatnonzero(spreads < min(_STALL_SPREAD * np.percentile(spreads, 75), _STALL_CURRENT / unit)):
        if block - end > _LONGEST_LEAD:
            break
        end = int(block) + 1
    return end * _BLOCK
