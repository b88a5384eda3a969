"""Gathers the BAM records of one molecule into gatejax's own types."""

import threading
from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import pysam

from gatejax.consensus.molecule import MAX_DRAFT_LENGTH, Draft, Molecule, Subread, Undrafted
from gatejax.io.bam import tag_of
from gatejax.io.tags import Tag
from gatejax.pacbio.bam.headers import strand_of
from gatejax.pacbio.bam.records import pass_of, sn_of, subread_of
from gatejax.pacbio.outcomes import Outcome, ZmwResult
from gatejax.pacbio.segments import cut_segments, segment_range

# A polymerase reads at most about a million bases, adapters included.
MAX_SUBREAD_LENGTH, MAX_SUBREADS, MAX_MOLECULE_BASES = 1_000_000, 25_000, 5_000_000


class Held(NamedTuple):
    """A molecule's records. Past a limit, they are only counted."""

    records: list[pysam.AlignedSegment]
    subreads: int
    excess: Outcome | None
    any_mapped: bool


def hold(group: Iterable[pysam.AlignedSegment], keep: Callable[[pysam.AlignedSegment], bool]) -> Held:
    records, count, bases, longest, any_mapped = [], 0, 0, 0, False
    for record in group:
        any_mapped |= record.is_mapped
        if keep(record):
            count, bases, longest = count + 1, bases + record.query_length, max(longest, record.query_length)
            records += [record] * (count <= MAX_SUBREADS and bases <= MAX_MOLECULE_BASES)
    excess = Outcome.TOO_LONG if longest > MAX_SUBREAD_LENGTH else Outcome.TOO_MANY if len(records) < count else None
    return Held([] if excess else records, count, excess, any_mapped)


class Drafted:
    """The records of a ZMW that has drafts. Threads that polish its segments share the work of cutting them out."""

    def __init__(self, drafts: Sequence[Draft], records: Sequence[pysam.AlignedSegment]) -> None:
        self._drafts, self._records, self._lock = drafts, records, threading.Lock()
        self._cuts: dict[str, dict[str, list[Subread]]] = {}  # By strand: each has its own array.

    def molecule(self, draft: Draft) -> Molecule | ZmwResult:
        """One of the drafts, with its subreads. A segment's alignments are ignored: they may be of a similar one."""
        records = self._records
        if len(draft.sequence) > MAX_DRAFT_LENGTH:
            return ZmwResult(draft.name, Outcome.TOO_LONG, subreads=len(records))
        pieces = self._pieces(draft) if segment_range(draft.name) else []
        aligned = [] if pieces else [one for one in records if one.is_mapped and one.reference_name == draft.name]
        try:
            passes = [pass_of(record, len(draft.sequence)) for record in aligned]
        except ValueError as error:
            return ZmwResult(draft.name, Outcome.MALFORMED, str(error), subreads=len(records))
        unaligned = pieces if pieces or aligned else [subread for _, subread in _in_order(records)]
        return Molecule(draft, passes, unaligned, sn_of(records[0]), bool(strand_of(draft.name)), _barcodes(records))

    def _pieces(self, segment: Draft) -> list[Subread]:
        with self._lock:
            if (strand := strand_of(segment.name)) not in self._cuts:
                drafts = [draft for draft in self._drafts if strand_of(draft.name) == strand]
                self._cuts[strand] = cut_segments(drafts, [subread for _, subread in _in_order(self._records)])
            return self._cuts[strand].get(segment.name, [])


def undrafted(name: str, records: Sequence[pysam.AlignedSegment], group: str) -> Undrafted:
    """A ZMW that has no draft yet. `group` is the read group of its subreads."""
    ordered = _in_order(records)
    subreads, first = [one for _, one in ordered], ordered[0][0] if ordered else records[0]
    closed = (subreads[0].between_adapters, subreads[-1].between_adapters) if subreads else (False, False)
    tags = [("RG", group, "Z"), *_barcodes(records)]
    return Undrafted(name, subreads, sn_of(first), tags, closed)


def _in_order(records: Sequence[pysam.AlignedSegment]) -> list[tuple[pysam.AlignedSegment, Subread]]:
    """The subreads in the order read, whatever the file's. One that an aligner wrote twice counts once."""
    pairs = ((record, subread_of(record)) for record in records if not record.is_supplementary)
    unique = {(subread.start, subread.bases.tobytes()): (record, subread) for record, subread in pairs}
    return [unique[key] for key in sorted(unique) if key[1]]


def _barcodes(records: Sequence[pysam.AlignedSegment]) -> list[Tag]:
    """Barcodes are called for a whole molecule, but a subread that touches none may lack the tags."""
    for record in records:
        if (pair := tag_of(record, "bc", array)) is not None:
            quality = tag_of(record, "bq", int)
            return [("bc", pair, None), *([] if quality is None else [("bq", quality, "i")])]
    return []
