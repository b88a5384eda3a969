"""Turns a read's raw counts into what the network reads: its moving stretches, end to end, shifted and scaled."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from jaxtyping import Float32, Int16, Int64

from gatejax.nanopore.signal.stalls import moving_stretches

# Raise this when a change alters what a trained network reads. Models and datasets record it.
FEATURES_VERSION = 2
LIMIT = 5.0  # Spikes are clipped here.
_MAD_TO_SD = 1.4826
_LOW_DECILE, _HIGH_DECILE = -1.44, 1.38  # Of R9.4.1 signal, on the scale of its levels.


class Scaling(StrEnum):
    """How a model's or a dataset's signal is scaled."""

    MED_MAD = "med_mad"  # By its median and MAD, which move with its base composition.
    QUANTILE = "quantile"  # By its 10th and 90th percentiles.
    LEVELS = "levels"  # As QUANTILE at first, and then so that it fits the R9.4.1 levels of its own bases.

    @classmethod
    def of(cls, features: dict[str, object]) -> "Scaling":
        """Returns the scaling that stored features name. Version 1 had only one."""
        return cls.MED_MAD if features["version"] == 1 else cls(str(features["scaling"]))


@dataclass(frozen=True)
class Scaled:
    """A read's signal without its stalls. The network reads `(counts - centre) / spread`."""

    counts: Int16[np.ndarray, "samples"]
    stretches: Int64[np.ndarray, "stretch 2"]  # Where the counts lie in the raw signal.
    scaling: Scaling
    centre: float
    spread: float
    is_noise: bool = False  # No strand seems to move anywhere, so nothing was cut out.

    def values(self, start: int = 0, end: int | None = None) -> Float32[np.ndarray, "length"]:
        """Returns `start:end` of what the network reads."""
        return np.clip((self.counts[start:end] - np.float32(self.centre)) / np.float32(self.spread), -LIMIT, LIMIT)

    def fitted(self, slope: float, intercept: float) -> "Scaled":
        """Returns the signal on the scale of the levels, given that its values are `slope * level + intercept`."""
        centre, spread = self.centre + intercept * self.spread, slope * self.spread
        return replace(self, scaling=Scaling.LEVELS, centre=centre, spread=spread)

    @property
    def joins(self) -> Int64[np.ndarray, "stretch-1"]:
        """The samples before which a stall was cut out."""
        return np.diff(self.stretches)[:-1, 0].cumsum()

    def in_raw(self, samples: Int64[np.ndarray, "length"]) -> Int64[np.ndarray, "length"]:
        """Returns where samples lie in the raw signal."""
        shifts = self.stretches[:, 0] - np.append(0, self.joins)
        return samples + shifts[self.joins.searchsorted(samples, "right")]


def scale(raw: Int16[np.ndarray, "samples"], scaling: Scaling) -> Scaled | None:
    """Cuts out the stalls and scales the rest, as far as that needs no bases. None if it is constant.

    The values come from the counts alone, which every format stores exactly.
    """
    if is_noise := not len(stretches := moving_stretches(raw)):
        stretches = np.array([[0, len(raw)]])
    counts = np.concatenate([raw[start:end] for start, end in stretches])
    if scaling == Scaling.MED_MAD:
        centre = float(np.median(counts))
        spread = _MAD_TO_SD * float(np.median(np.abs(counts - np.float32(centre))))
    else:
        scaling, (low, high) = Scaling.QUANTILE, np.percentile(counts.astype(np.float32), [10, 90]).tolist()
        spread = (high - low) / (_HIGH_DECILE - _LOW_DECILE)
        centre = low - _LOW_DECILE * spread
    return Scaled(counts, stretches, scaling, centre, spread, is_noise) if spread else None
