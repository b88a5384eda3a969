"""Reads PacBio reads from FASTA or FASTQ, as bam2fastq, SRA and ENA write them."""

import re
from collections.abc import Generator
from pathlib import Path

import pysam

from gatejax.errors import GatejaxError
from gatejax.io.fastx import read_fastx

# ENA appends /1, as for the first read of a pair.
_INSTRUMENT_NAME = re.compile(r"(?<!\S)([^/\s]+/\d{1,10}/(?:\d+_\d+|ccs(?:/fwd|/rev)?(?:/\d+_\d+)?))(?:/1)?(?!\S)")
_READ_NAME = re.compile(r"[!-?A-~]{1,254}")  # What SAM allows.
_DNA = b"ACGTNRYKMSWBDHV"


def instrument_name(name: str, comment: str = "") -> str:
    """Returns the name that the instrument or ccs gave a read, if it is the first or second word of its header.

    Otherwise it returns the first word.
    """
    found = _INSTRUMENT_NAME.search(" ".join([name, *comment.split(maxsplit=1)[:1]]))
    return found[1] if found else name


def check_read(path: Path, name: str, sequence: str) -> None:
    """Refuses a read that a BAM file could not hold."""
    if not _READ_NAME.fullmatch(name):
        raise GatejaxError(f"{path}: {name[:60]!r} is not a valid read name")
    if sequence.encode().translate(None, _DNA):
        raise GatejaxError(f"{path}: the sequence of {name} is not DNA")


def text_subreads(path: Path, has_qualities: bool) -> Generator[pysam.AlignedSegment, None, None]:
    """Yields each read of a FASTA or FASTQ file as an unaligned BAM record with no tags."""
    for read in read_fastx(path, has_qualities, may_be_empty=True, name_of=instrument_name):
        check_read(path, read.name, read.sequence)
        record = pysam.AlignedSegment()
        record.query_name, record.flag, record.query_sequence = read.name, pysam.FUNMAP, read.sequence
        yield record
