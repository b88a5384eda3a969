"""Opens the reads that are to be scored, from FASTQ, FASTA, BAM or Python objects."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pysam
from jaxtyping import UInt8

from gatejax.errors import GatejaxError
from gatejax.io.bam import open_bam, qualities_of, records_of, tag_of
from gatejax.io.fastx import read_fastx
from gatejax.io.kinds import kind_of_reads

# What PacBio's tools and Albacore add to the name of a molecule.
_DECORATION = re.compile(r"(?<=\d)/(ccs|truth|deepconsensus)(?=/|$)|_Basecall_.*")
_STRAND = re.compile(r"/(fwd|rev)(?=/|$)")


class Stored(NamedTuple):
    """An alignment that a BAM file holds."""

    contig: str
    start: int
    reverse: bool
    cigar: str
    differences: int | None  # Its NM tag.
    is_split: bool = False  # Its SA tag tells of a supplementary alignment.


class Query(NamedTuple):
    """A read to be scored, in the direction in which it was sequenced."""

    name: str
    sequence: str
    qualities: UInt8[np.ndarray, "length"] | None = None
    passes: int | None = None
    rq: float | None = None
    stored: Stored | None = None
    has_primary: bool = True  # A BAM that was cut to a region may hold only a supplementary part of a read.


class Queries(NamedTuple):
    """A set of reads to be scored."""

    name: str  # For messages.
    reads: Iterable[Query]
    contigs: dict[str, int] | None = None  # The lengths in an aligned BAM's header.


def molecule_key(name: str) -> str:
    """Returns a name without what tools add to it, so that a molecule's reads and its truth share one key."""
    return _DECORATION.sub("", name)


def other_strand_key(key: str) -> str:
    """Returns a by-strand read's key with `/fwd` and `/rev` exchanged, and any other key as it is."""
    return _STRAND.sub(lambda found: "/rev" if found[1] == "fwd" else "/fwd", key)


def unstranded_key(key: str) -> str:
    """Returns a key without its `/fwd` or `/rev`."""
    return _STRAND.sub("", key)


@contextmanager
def open_queries(source: Path | Iterable[Any], role: str) -> Iterator[Queries]:
    """Opens the reads to score: a file, or objects with a `name` and a `sequence`.

    Objects have no path, so messages name them by their `role`: "the reads" or "the baseline".
    """
    if not isinstance(source, Path):
        yield Queries(f"the {role}", map(_from_object, source))
    elif (kind := kind_of_reads(source)) == "BAM":
        with open_bam(source) as bam:
            aligned = bam.nreferences and any(record.is_mapped for record in records_of(bam, source))
        with open_bam(source) as bam:
            contigs = dict(zip(bam.references, bam.lengths, strict=True)) if aligned else None
            yield Queries(str(source), _from_bam(bam, source), contigs)
    else:
        yield Queries(
            str(source), (Query(*record) for record in read_fastx(source, kind == "FASTQ", may_be_empty=True))
        )


def _from_object(read: Any) -> Query:
    qualities = getattr(read, "qualities", None)
    if not (isinstance(getattr(read, "name", None), str) and isinstance(getattr(read, "sequence", None), str)):
        raise GatejaxError(f"a read needs a `name` and a `sequence`, which a {type(read).__name__} lacks")
    if isinstance(qualities, str):
        qualities = np.frombuffer(qualities.encode(), np.uint8) - 33
    if qualities is not None and len(qualities := np.asarray(qualities, np.uint8)) != len(read.sequence):
        raise GatejaxError(f"{read.name!r} has {len(read.sequence)} bases and {len(qualities)} qualities")
    return Query(read.name, read.sequence, qualities, getattr(read, "passes", None), getattr(read, "rq", None))


def _from_bam(bam: pysam.AlignmentFile, path: Path) -> Iterator[Query]:
    """Yields each primary or unmapped record, and then an empty read for each that has only supplementary ones."""
    whole: dict[str, bool] = {}
    try:
        for record in records_of(bam, path):
            if record.is_supplementary:
                whole.setdefault(record.query_name or "", False)
            elif not record.is_secondary:
                query = _from_record(record)
                whole |= {query.name: True} if bam.nreferences else {}
                yield query
    except UnicodeDecodeError as error:
        raise GatejaxError(f"{path}: has a name or a tag that is not UTF-8") from error
    yield from (Query(name, "", has_primary=False) for name, found in whole.items() if not found)


def _from_record(record: pysam.AlignedSegment) -> Query:
    stored = None
    if record.is_mapped and (cigar := record.cigarstring):
        place = record.reference_name or "", record.reference_start, record.is_reverse
        stored = Stored(*place, cigar, tag_of(record, "NM", int), record.has_tag("SA"))
    tags = tag_of(record, "np", int), tag_of(record, "rq", float)
    return Query(record.query_name or "", record.get_forward_sequence() or "", qualities_of(record), *tags, stored)
