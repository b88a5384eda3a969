"""Gathers the BAM records of one molecule into gatejax's own types."""

from array import array
from collections.abc import Sequence

import pysam

from gatejax.pacbio.headers import strand_of
from gatejax.pacbio.molecule import MAX_DRAFT_LENGTH, Draft, Molecule, Tag, Undrafted
from gatejax.pacbio.outcomes import Fate, Outcome
from gatejax.pacbio.records import pass_of, sn_of, subread_of, tag_of

_BOTH_ADAPTERS = 3  # Bits of `cx`.


def with_draft(draft: Draft, records: Sequence[pysam.AlignedSegment]) -> Molecule | Fate:
    if len(draft.sequence) > MAX_DRAFT_LENGTH:
        return Fate(draft.name, Outcome.TOO_LONG, subreads=len(records))
    aligned = [record for record in records if not record.is_unmapped and record.reference_name == draft.name]
    try:
        passes = [pass_of(record, len(draft.sequence)) for record in aligned]
    except ValueError as error:
        return Fate(draft.name, Outcome.MALFORMED, str(error), subreads=len(records))
    unaligned = [] if aligned else [subread_of(record) for record in records if not record.is_supplementary]
    return Molecule(draft, passes, unaligned, sn_of(records[0]), bool(strand_of(draft.name)), _barcodes(records))


def undrafted(name: str, records: Sequence[pysam.AlignedSegment]) -> Undrafted:
    """In the order read, whatever the file's. A subread that an aligner wrote twice counts once."""
    unique = {(_start(record), record.get_forward_sequence() or ""): record for record in records}
    ordered = [unique[key] for key in sorted(unique) if key[1]] or list(records[:1])
    first, last = ((tag_of(ordered[at], "cx", int) or 0) & _BOTH_ADAPTERS == _BOTH_ADAPTERS for at in (0, -1))
    tags = [("RG", tag_of(ordered[0], "RG", str) or "", "Z"), *_barcodes(ordered)]
    return Undrafted(name, [subread_of(record) for record in ordered], sn_of(ordered[0]), tags, (first, last))


def _start(record: pysam.AlignedSegment) -> int:
    return int((record.query_name or "").split("/")[2].partition("_")[0])


def _barcodes(records: Sequence[pysam.AlignedSegment]) -> list[Tag]:
    """Barcodes are called for a whole molecule, but a subread that touches none may lack the tags."""
    for record in records:
        if (pair := tag_of(record, "bc", array)) is not None:
            quality = tag_of(record, "bq", int)
            return [("bc", pair, None), *([] if quality is None else [("bq", quality, "i")])]
    return []
