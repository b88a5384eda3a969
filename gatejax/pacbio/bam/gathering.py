"""Gathers the BAM records of one ZMW into the types that `gatejax.consensus` takes."""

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
MAX_SUBREAD_LENGTH, MAX_SUBREADS, MAX_ZMW_BASES = 1_000_000, 25_000, 5_000_000


class Held(NamedTuple):
    """The records of one ZMW. One that is over a limit keeps only their number, and `excess` is its outcome."""

    records: list[pysam.AlignedSegment]
    subreads: int
    excess: Outcome | None
    any_mapped: bool
    bases: int
    references: dict[str, int] | None = None  # The length of each draft that they are aligned to, by the header.


def hold(group: Iterable[pysam.AlignedSegment], keep: Callable[[pysam.AlignedSegment], bool]) -> Held:
    """Collects those of a ZMW's records that `keep` accepts. Past a limit it returns none, but still counts them."""
    records, count, bases, longest, any_mapped = [], 0, 0, 0, False
    for record in group:
        any_mapped |= record.is_mapped
        if keep(record):
            length = record.query_length
            count, bases, longest = count + 1, bases + length, length if length > longest else longest
            if count <= MAX_SUBREADS and bases <= MAX_ZMW_BASES:
                records.append(record)
    excess = Outcome.TOO_LONG if longest > MAX_SUBREAD_LENGTH else Outcome.TOO_MANY if len(records) < count else None
    return Held([] if excess else records, count, excess, any_mapped, bases)


class Drafted:
    """The records of a ZMW that has drafts. Its Kinnex segments share the work of cutting them out."""

    def __init__(self, drafts: Sequence[Draft], records: Sequence[pysam.AlignedSegment]) -> None:
        self._drafts, self._records = drafts, records
        self._cuts: dict[str, dict[str, list[Subread]]] = {}  # By strand: each has its own array.

    def molecule(self, draft: Draft) -> Molecule | ZmwResult:
        """Returns one of the ZMW's drafts with its subreads, or the reason that it cannot be polished.

        A Kinnex segment's alignments are ignored, since they may be of a similar segment.
        """
        records = self._records
        if len(draft.sequence) > MAX_DRAFT_LENGTH:
            return ZmwResult(draft.name, Outcome.TOO_LONG, subreads=len(records))
        pieces = self._pieces(draft) if segment_range(draft.name) else []
        aligned = (
            [] if pieces else [record for record in records if record.is_mapped and record.reference_name == draft.name]
        )
        try:
            passes = [pass_of(record, len(draft.sequence)) for record in aligned]
        except ValueError as error:
            return ZmwResult(draft.name, Outcome.MALFORMED, str(error), subreads=len(records))
        unaligned = pieces if pieces or aligned else [subread for _, subread in _in_order(records)]
        return Molecule(draft, passes, unaligned, sn_of(records[0]), bool(strand_of(draft.name)), _barcodes(records))

    def _pieces(self, segment: Draft) -> list[Subread]:
        """Returns the stretches of the subreads that hold a Kinnex segment."""
        if (strand := strand_of(segment.name)) not in self._cuts:
            drafts = [draft for draft in self._drafts if strand_of(draft.name) == strand]
            self._cuts[strand] = cut_segments(drafts, [subread for _, subread in _in_order(self._records)])
        return self._cuts[strand].get(segment.name, [])


def undrafted(name: str, records: Sequence[pysam.AlignedSegment], group: str) -> Undrafted:
    """Returns a ZMW that has no draft yet, from its records. `group` is the read group of its subreads."""
    ordered = _in_order(records)
    subreads, first = [subread for _, subread in ordered], ordered[0][0] if ordered else records[0]
    closed = (subreads[0].between_adapters, subreads[-1].between_adapters) if subreads else (False, False)
    tags = [("RG", group, "Z"), *_barcodes(records)]
    return Undrafted(name, subreads, sn_of(first), tags, closed)


def _in_order(records: Sequence[pysam.AlignedSegment]) -> list[tuple[pysam.AlignedSegment, Subread]]:
    """Returns the subreads in the order read, whatever the file's. One that an aligner wrote twice counts once."""
    pairs = ((record, subread_of(record)) for record in records if not record.is_supplementary)
    unique = {(subread.start, subread.bases.tobytes()): (record, subread) for record, subread in pairs}
    return [unique[start, bases] for start, bases in sorted(unique) if bases]


def _barcodes(records: Sequence[pysam.AlignedSegment]) -> list[Tag]:
    """Returns a ZMW's `bc` and `bq` tags, from the first subread that has them: one that touches no barcode may not."""
    for record in records:
        if (pair := tag_of(record, "bc", array)) is not None:
            quality = tag_of(record, "bq", int)
            return [("bc", pair, None), *([] if quality is None else [("bq", quality, "i")])]
    return []
