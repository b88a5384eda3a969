"""A molecule: its draft and the passes of the polymerase over it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Int32, UInt8

from gatejax.pacbio.kinetics import Levels
from gatejax.pacbio.sequences import Bases

MATCH, INSERT, DELETE = 0, 1, 2

Tag = tuple[str, Any, str | None]  # A BAM tag as pysam takes it: name, value, type.


@dataclass(frozen=True)
class Subread:
    """Bases and kinetics, in the order in which the instrument read them."""

    bases: Bases
    pw: Levels
    ip: Levels


@dataclass(frozen=True)
class Pass:
    """A subread aligned to the strand that it was read from: the draft, or its reverse complement."""

    subread: Subread
    reverse: bool
    start: int  # The first aligned base of that strand.
    offset: int  # The first aligned base of the subread.
    cigar: Int32[np.ndarray, "runs 2"]  # Rows of (MATCH, INSERT or DELETE; length). MATCH includes mismatches.

    @property
    def span(self) -> int:
        """How many draft bases the pass covers."""
        return int(self.cigar[self.cigar[:, 0] != INSERT, 1].sum())


@dataclass(frozen=True)
class Draft:
    name: str
    sequence: str
    qualities: UInt8[np.ndarray, "length"] | None = None
    tags: list[Tag] = field(default_factory=list)

    def tag(self, name: str, default: Any = None) -> Any:
        return next((value for key, value, _ in self.tags if key == name), default)


@dataclass(frozen=True)
class Molecule:
    """What one read is polished from. `unaligned` subreads are still to be aligned to the draft."""

    draft: Draft
    passes: list[Pass] = field(default_factory=list)
    unaligned: list[Subread] = field(default_factory=list)
    sn: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)
    single_strand: bool = False  # Only passes that read the draft's own strand count.
