"""The records that describe one ZMW: its subreads, its draft, and the passes that align the one to the other."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from jaxtyping import Float, Int32, Int64, UInt8

from gatejax.dna.sequences import Bases
from gatejax.io.tags import Tag
from gatejax.kernels.compiled import compiled, unsigned

# Pulse widths or inter-pulse durations: PacBio's 8-bit CodecV1 code plus one, so that 0 can mean "not measured".
Levels: TypeAlias = UInt8[np.ndarray, "_length"]

MATCH, INSERT, DELETE = 0, 1, 2
MOVE, LENGTH = 0, 1  # The columns of a CIGAR.
START, END = 0, 1  # The columns of any array of half-open ranges.
ADAPTER = "ATCTCTCTCAACAACAACAACGGAGGAGGAGGAAAAGAGAGAGAT"  # The SMRTbell hairpin.
# Bits of `Subread.flanks`. An adapter is bad where the subreads turn round, but its sequence is not there.
ADAPTER_BEFORE, ADAPTER_AFTER, BAD_ADAPTER_BEFORE, BAD_ADAPTER_AFTER = 1, 2, 4, 8
END_SLACK = 20  # Bases that a pass may lack, and still reach an adapter.
MAX_DRAFT_LENGTH = 200_000
FULL_PASS = 0.9  # The fraction of the draft that a pass must cover to count as a full one.
_NOTHING = np.empty(0, np.uint8)


@dataclass(frozen=True)
class Subread:
    """A subread's bases and kinetics, in the order in which the instrument read them."""

    bases: Bases
    pw: Levels
    ip: Levels
    start: int = 0  # Where it starts in the polymerase read, or 0 if that is not known.
    flanks: int | None = None  # The adapters that lie either side of it, as bits; None if that is not known.

    def __getitem__(self, part: slice) -> "Subread":
        """Returns a stretch of the subread, whose `flanks` keeps only the adapters that it still reaches."""
        (first, last, _), flanks = part.indices(len(self.bases)), self.flanks
        if flanks and first > END_SLACK:
            flanks &= ~(ADAPTER_BEFORE | BAD_ADAPTER_BEFORE)
        if flanks and last < len(self.bases) - END_SLACK:
            flanks &= ~(ADAPTER_AFTER | BAD_ADAPTER_AFTER)
        return Subread(self.bases[part], self.pw[part], self.ip[part], self.start + first, flanks)

    @property
    def between_adapters(self) -> bool:
        """Whether an adapter is known to lie on both sides of the subread."""
        return bool(self.flanks and self.flanks & ADAPTER_BEFORE and self.flanks & ADAPTER_AFTER)


def joined_stretches(stretches: Iterable[tuple[Subread, int, int]]) -> Subread:
    """Returns stretches of subreads, each given with its start and end, laid end to end in new arrays."""
    parts = [(_NOTHING, _NOTHING, _NOTHING)]
    parts += [
        (subread.bases[start:end], subread.pw[start:end], subread.ip[start:end]) for subread, start, end in stretches
    ]
    bases, pw, ip = map(np.concatenate, zip(*parts, strict=True))
    return Subread(bases, pw, ip)


@dataclass(frozen=True)
class Pass:
    """A subread aligned to the strand that it was read from: the draft, or its reverse complement."""

    subread: Subread
    reverse: bool
    start: int  # The first aligned base of that strand.
    offset: int  # The first aligned base of the subread.
    cigar: Int32[np.ndarray, "runs 2"]  # Rows of (MATCH, INSERT or DELETE; length). MATCH includes mismatches.
    span: int = field(init=False)  # The number of draft bases that the pass covers.
    size: int = field(init=False)  # The number of subread bases that it takes.
    gaps: int = field(init=False)  # The number of bases that it inserts or deletes.

    def __post_init__(self) -> None:
        matched, inserted, deleted = _move_totals(self.cigar)
        vars(self).update(span=matched + deleted, size=matched + inserted, gaps=inserted + deleted)

    @property
    def piece(self) -> Subread:
        """The part of the subread that is aligned."""
        return self.subread[self.offset : self.offset + self.size]

    def cursors(self, places: Int64[np.ndarray, "places"], length: int) -> Float[np.ndarray, "places"]:
        """Returns the subread position that aligns to each of the `places` on a draft of `length` bases.

        It is NaN where the pass does not reach. At an insertion, it is the position after it.
        """
        return _cursors(
            self.cigar, length - self.start if self.reverse else self.start, self.offset, self.reverse, places
        )

    def flipped(self) -> "Pass":
        """Returns the same alignment as a pass of the draft's reverse complement."""
        return replace(self, reverse=not self.reverse)


@compiled
def _move_totals(cigar: Int32[np.ndarray, "runs 2"]) -> tuple[int, int, int]:
    """Returns how many bases a CIGAR matches, inserts and deletes."""
    matched = inserted = deleted = 0
    for run in range(len(cigar)):
        move, length = cigar[run, MOVE], cigar[run, LENGTH]
        matched += length * (move == MATCH)
        inserted += length * (move == INSERT)
        deleted += length * (move == DELETE)
    return matched, inserted, deleted


@compiled
def _cursors(
    cigar: Int32[np.ndarray, "runs 2"], origin: int, offset: int, reverse: bool, places: Int64[np.ndarray, "places"]
) -> Float[np.ndarray, "places"]:
    """Does the work of `Pass.cursors`, for a pass whose first base lies at `origin` on the draft."""
    cursors, run, column, base = np.empty(len(places)), 0, 0, offset
    for number in range(len(places)):
        at = len(places) - 1 - number if reverse else number
        wanted = origin - places[at] if reverse else places[at] - origin
        if wanted < column:  # Places are mostly in order.
            run, column, base = 0, 0, offset
        move = DELETE
        while run < len(cigar):
            move, length = cigar[unsigned(run), MOVE], cigar[unsigned(run), LENGTH]
            if column + length * (move != INSERT) > wanted:
                break
            run, column, base = run + 1, column + length * (move != INSERT), base + length * (move != DELETE)
        is_reached = wanted >= 0 and (run < len(cigar) or wanted == column)
        cursors[at] = base + (wanted - column) * (move == MATCH) if is_reached else np.nan
    return cursors


def subreads_of(passes: Sequence[Pass]) -> list[Subread]:
    """Returns the subreads that the passes come from, each once, however many passes it holds."""
    return list({id(pass_.subread): pass_.subread for pass_ in passes}.values())


@dataclass(frozen=True)
class Draft:
    """A ZMW's consensus before polishing, with the BAM tags that its read inherits."""

    name: str
    sequence: str
    qualities: UInt8[np.ndarray, "length"] | None = None
    tags: list[Tag] = field(default_factory=list)

    def tag(self, name: str, default: Any = None) -> Any:
        """Returns the value of the tag with this name, or `default` if the draft has none."""
        return next((value for key, value, _ in self.tags if key == name), default)


@dataclass(frozen=True)
class Molecule:
    """A draft and its subreads: all that one read is polished from."""

    draft: Draft
    passes: list[Pass] = field(default_factory=list)
    unaligned: list[Subread] = field(default_factory=list)  # Subreads that are still to be aligned to the draft.
    sn: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)  # The signal-to-noise ratios of A, C, G and T.
    single_strand: bool = False  # Only passes that read the draft's own strand count.
    barcodes: list[Tag] = field(default_factory=list)  # The subreads' barcode tags, for a draft that has none.
    fit: Any = None  # The `ErrorModel` that drafting fitted to these passes, for polishing to go on from.


@dataclass(frozen=True)
class Undrafted:
    """The subreads of one ZMW as the instrument leaves them, with no draft yet."""

    name: str  # movie/zmw
    subreads: list[Subread]  # In the order read.
    sn: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)  # The signal-to-noise ratios of A, C, G and T.
    tags: list[Tag] = field(default_factory=list)  # For its read to inherit. The read group is still the subreads'.
    closed: tuple[bool, bool] = (False, False)  # Whether the first subread, and the last, lay between two adapters.
