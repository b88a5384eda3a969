"""Reads drafts, such as ccs reads, from BAM, FASTA or FASTQ."""

from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import TypeAlias, cast

import pysam

from gatejax.consensus.molecule import Draft
from gatejax.errors import GatejaxError
from gatejax.io.bam import header_lines, open_bam, qualities_of, records_of
from gatejax.io.fastx import read_fastx
from gatejax.io.kinds import kind_of, kind_of_reads
from gatejax.io.tags import Tag
from gatejax.pacbio.bam.records import SUBREAD_NAME, zmw_name
from gatejax.pacbio.bam.text_reads import check_read, instrument_name

Records: TypeAlias = Callable[[pysam.AlignmentFile, Path], Iterator[pysam.AlignedSegment]]


def draft_header(path: Path) -> list[str]:
    """Returns the header lines of a file of drafts. FASTA and FASTQ have none."""
    if kind_of(path) != "BAM":
        return []
    with open_bam(path) as bam:
        return header_lines(bam)


def read_drafts(
    path: Path, records: Records = records_of, by_first_word: bool = False, threads: int = 1
) -> Generator[Draft, None, None]:
    """Yields the file's drafts.

    `records` may choose among those of a BAM. In FASTA and FASTQ, a draft takes the instrument's name from its header,
    or `by_first_word` the name that an aligner knows it by.
    """
    file_kind = kind_of_reads(path)
    drafts = (
        _from_bam(path, records, threads)
        if file_kind == "BAM"
        else _from_text(path, file_kind == "FASTQ", by_first_word)
    )
    for draft in drafts:
        check_read(path, draft.name, draft.sequence)
        if SUBREAD_NAME.fullmatch(draft.name):
            raise GatejaxError(f"{path}: holds subreads ({draft.name}), not ccs reads; are the two inputs swapped?")
        for name, kind in [("np", int), ("qs", int), ("rq", int | float), ("RG", str)]:
            if not isinstance(draft.tag(name), kind | None):
                raise GatejaxError(f"{path}: the {name} tag of {draft.name} has the wrong type")
        yield draft


def sequences_by_zmw(path: Path) -> dict[str, str]:
    """Returns every sequence of a small file of reads or truths, by its ZMW's name."""
    return {zmw_name(draft.name): draft.sequence for draft in read_drafts(path)}


def _from_bam(path: Path, records: Records, threads: int) -> Iterator[Draft]:
    with open_bam(path, threads) as bam:
        for record in records(bam, path):
            if record.is_secondary or record.is_supplementary:
                continue
            # pysam takes an array's type from the array itself, and reads an unsigned 32-bit value as signed.
            tags: list[Tag] = [
                (name, cast(int, value) % 2**32 if kind == "I" else value, None if kind.startswith("B") else kind)
                for name, value, kind in record.get_tags(with_value_type=True)
            ]
            sequence = record.get_forward_sequence() or ""
            yield Draft(record.query_name or "", sequence, qualities_of(record), tags)


def _from_text(path: Path, has_qualities: bool, by_first_word: bool) -> Iterator[Draft]:
    reads = (
        read_fastx(path, has_qualities) if by_first_word else read_fastx(path, has_qualities, name_of=instrument_name)
    )
    for name, sequence, qualities, passes in reads:
        yield Draft(name, sequence, qualities, [] if passes is None else [("np", passes, "i")])
