"""Cuts a read whose sequence is known into labelled segments of signal."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from jaxtyping import Float16, Float32, Int64, UInt8

from gatejax.dna.sequences import Bases
from gatejax.nanopore.signal.scaling import Scaling

SEGMENT = 3600  # Samples. Training crops its chunks from these, so that it can move and stretch them.
NO_SPLIT = 255
MOST_BASES = SEGMENT // 6  # In a segment.


class Dropped(StrEnum):
    """Why a read gave no labelled segment."""

    NO_SIGNAL = "empty, constant or too short"
    TOO_LONG = "too long"
    NO_CALL = "no call"
    UNMAPPED = "not mapped to the reference"
    LOST = "no stretch fits its levels"


class Segments(NamedTuple):
    """Stretches of signal of one length, with the true base marked at the middle of each base's samples."""

    signal: Float16[np.ndarray, "segments sample"]  # Scaled as its dataset says.
    bases: UInt8[np.ndarray, "segments sample"]  # A, C, G, T as 1 to 4, each at its middle sample; 0 elsewhere.

    @classmethod
    def joined(cls, parts: Iterable["Segments"]) -> "Segments":
        """Returns the rows of all the parts."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class LabelledRead:
    """The labelled segments of one read, with the start and the split of each."""

    name: str
    chemistry: str
    segments: Segments
    starts: list[int]
    splits: list[int]
    unused: int  # How many more segments the signal had room for.


Task = Callable[[], LabelledRead | Dropped]


@dataclass(frozen=True)
class SignalSource:
    """The reads to prepare. Each is a task, so that labelling it can run on any thread."""

    tasks: Iterable[Task]
    origin: str  # The same for every chunk of the same inputs.
    split: str
    scaling: Scaling
    total: int = 0


def cut_segments(
    name: str,
    chemistry: str,
    signal: Float32[np.ndarray, "samples"],
    bases: Bases,
    edges: Int64[np.ndarray, "bases+1"],
    splits: UInt8[np.ndarray, "bases"],
) -> LabelledRead | Dropped:
    """Cuts a read's signal into segments that each lie within one split, given the edges of its bases.

    Bases of NO_SPLIT are not to be learnt from, and lie in no segment.
    """
    marks, used = np.zeros(len(signal), np.uint8), splits != NO_SPLIT
    marks[np.minimum((edges[:-1] + edges[1:])[used] // 2, len(signal) - 1)] = bases[used] + 1
    changes = [0, *(np.flatnonzero(np.diff(splits)) + 1), len(splits)]
    found = []
    for first, last in zip(changes[:-1], changes[1:], strict=True):  # noqa: RUF007
        # Segments overlap a little, rather than leave out the end of a stretch.
        room = int(edges[last] - edges[first]) - SEGMENT
        for start in (
            np.linspace(0, room, round(room / SEGMENT + 0.1) + 1, dtype=int) if room >= 0 and used[first] else ()
        ):
            count = np.count_nonzero(marks[edges[first] + start :][:SEGMENT])
            if SEGMENT / 50 <= count <= MOST_BASES:
                found.append((int(edges[first] + start), int(splits[first])))
    if not found:
        return Dropped.LOST
    starts, segment_splits = (list(column) for column in zip(*found, strict=True))
    rows = np.array(starts)[:, None] + np.arange(SEGMENT)
    segments = Segments(signal[rows].astype(np.float16), marks[rows])
    return LabelledRead(name, chemistry, segments, starts, segment_splits, max(len(signal) // SEGMENT - len(starts), 0))
