"""A molecule: its draft and the passes of the polymerase over it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from jaxtyping import Float, Int32, Int64, UInt8

from gatejax.dna.sequences import Bases
from gatejax.io.tags import Tag

# Pulse widths or inter-pulse durations: PacBio's 8-bit CodecV1 code plus one, so that 0 can mean "not measured".
Levels: TypeAlias = UInt8[np.ndarray, "_length"]

MATCH, INSERT, DELETE = 0, 1, 2
ADAPTER = "ATCTCTCTCAACAACAACAACGGAGGAGGAGGAAAAGAGAGAGAT"  # The SMRTbell hairpin.
# Bits of `Subread.flanks`. An adapter is bad where the subreads turn round, but its sequence is not there.
ADAPTER_BEFORE, ADAPTER_AFTER, BAD_ADAPTER_BEFORE, BAD_ADAPTER_AFTER = 1, 2, 4, 8
END_SLACK = 20  # Bases that a pass may lack, and still reach an adapter.
MAX_DRAFT_LENGTH = 200_000
FULL_PASS = 0.9  # The share of the draft that one covers.


@dataclass(frozen=True)
class Subread:
    """Bases and kinetics, in the order in which the instrument read them."""

    bases: Bases
    pw: Levels
    ip: Levels
    start: int = 0  # In the polymerase's whole read, if that is known.
    flanks: int | None = None  # The adapters that lie either side of it, as bits; None if that is not known.

    def __getitem__(self, part: slice) -> "Subread":
        """A stretch of the subread. Its `flanks` keeps the adapters that it still reaches."""
        (first, last, _), flanks = part.indices(len(self.bases)), self.flanks
        if flanks and first > END_SLACK:
            flanks &= ~(ADAPTER_BEFORE | BAD_ADAPTER_BEFORE)
        if flanks and last < len(self.bases) - END_SLACK:
            flanks &= ~(ADAPTER_AFTER | BAD_ADAPTER_AFTER)
        return Subread(self.bases[part], self.pw[part], self.ip[part], self.start + first, flanks)

    @property
    def between_adapters(self) -> bool:
        """Whether `flanks` says that an adapter lies on both sides."""
        return bool(self.flanks and self.flanks & ADAPTER_BEFORE and self.flanks & ADAPTER_AFTER)


@dataclass(frozen=True)
class Pass:
    """A subread aligned to the strand that it was read from: the draft, or its reverse complement."""

    subread: Subread
    reverse: bool
    start: int  # The first aligned base of that strand.
    offset: int  # The first aligned base of the subread.
    cigar: Int32[np.ndarray, "runs 2"]  # Rows of (MATCH, INSERT or DELETE; length). MATCH includes mismatches.

    @cached_property
    def span(self) -> int:
        """How many draft bases the pass covers."""
        return int(self.cigar[self.cigar[:, 0] != INSERT, 1].sum())

    @property
    def piece(self) -> Subread:
        """The aligned part of the subread."""
        return self.subread[self.offset : self.offset + int(self.cigar[self.cigar[:, 0] != DELETE, 1].sum())]

    def cursors(self, places: Int64[np.ndarray, "places"], length: int) -> Float[np.ndarray, "places"]:
        """Where the subread stands at each of these places on a draft of `length`; NaN where it does not reach."""
        moves, runs = np.concatenate([[[0, 0]], self.cigar]).T
        in_draft = self.start + np.cumsum(runs * (moves != INSERT))
        in_read = self.offset + np.cumsum(runs * (moves != DELETE))
        return np.interp(length - places if self.reverse else places, in_draft, in_read, np.nan, np.nan)

    def flipped(self) -> "Pass":
        """The same alignment, for the draft's reverse complement."""
        return replace(self, reverse=not self.reverse)


def subreads_of(passes: Sequence[Pass]) -> list[Subread]:
    """Each once, however many passes it holds."""
    return list({id(one.subread): one.subread for one in passes}.values())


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
    barcodes: list[Tag] = field(default_factory=list)  # The subreads', for a draft that has none.


@dataclass(frozen=True)
class Undrafted:
    """A molecule as the instrument leaves it."""

    name: str  # movie/hole
    subreads: list[Subread]  # In the order read.
    sn: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)
    tags: list[Tag] = field(default_factory=list)  # For its read to inherit. `RG` is the subreads' own.
    closed: tuple[bool, bool] = (False, False)  # Whether the first subread, and the last, lay between two adapters.
