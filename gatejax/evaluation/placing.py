"""Finds where a read lies on the reference: by mapping, by name, or as a BAM file has it.

Each way is a `Placer`, which is safe to share between threads.
"""

import re
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeAlias

import numpy as np

from gatejax.dna.mapping import Mapper
from gatejax.dna.sequences import UNKNOWN, Bases, decode, encode, reverse_complement
from gatejax.errors import GatejaxError
from gatejax.evaluation.concordance import (
    DELETION,
    INSERTION,
    LENGTH,
    OPERATION,
    SAME,
    SKIP,
    Cigar,
    global_cigar,
    oriented,
    parse_cigar,
)
from gatejax.evaluation.queries import Queries, Query, molecule_key, other_strand_key, unstranded_key
from gatejax.evaluation.reference import BASE, Reference
from gatejax.kernels.compiled import compiled

PRESETS = ("map-hifi", "map-ont", "map-pb", "lr:hq")
LONGEST_BY_NAME = 500_000
_SOFT_CLIP, _HARD_CLIP, _PADDING = b"SHP"
_PACBIO = re.compile(r"[^/]+/\d+/(\d+_\d+$)?")
_CHANCE = 0.5  # More mismatches than any aligner leaves, and fewer than unrelated sequence has.


class Status(StrEnum):
    """Whether a read was scored or, if not, why."""

    SCORED = "scored"
    UNMAPPED = "unmapped"
    OVERHANGING = "overhanging"
    ELSEWHERE = "off_the_reference"
    EXCLUDED = "outside_the_regions"
    NO_PRIMARY = "only_supplementary"
    EMPTY = "no_bases"
    REPEATED = "repeated_name"


class Placement(NamedTuple):
    """A read's alignment: `read[first:last]`, or its reverse complement, lies on `contig[start:end]`."""

    contig: str
    start: int
    end: int
    reverse: bool
    first: int
    last: int
    cigar: Cigar
    hard_clipped: tuple[int, int] = (0, 0)  # Before the read's first base, and after its last.
    is_split: bool = False  # Another part of the read has an alignment of its own.


Placer: TypeAlias = Callable[[Query], Placement | Status]


def preset_for(name: str) -> str:
    """Returns the minimap2 preset that a read's name suggests.

    `map-ont` is the default, since it also suits accurate reads that have lost their names.
    """
    found = _PACBIO.match(name)
    return "map-ont" if not found else "map-pb" if found[1] else "map-hifi"


def by_mapping(reference: Reference, preset: str, threads: int) -> Placer:
    """Returns a placer that maps each read with minimap2, and takes its best alignment."""
    names = list(reference.contigs)
    try:
        with TemporaryDirectory() as folder:  # A clean copy, so that minimap2 sees the very bases that are scored.
            with (path := Path(folder) / "reference.fasta").open("w") as file:
                file.writelines(f">{n}\n{decode(reference.contigs[name] & BASE)}\n" for n, name in enumerate(names))
            mapper = Mapper(path, preset, threads)
    except OSError as error:
        raise GatejaxError(f"cannot index the reference in the temporary folder ({error}); set TMPDIR") from error

    def place(query: Query) -> Placement | Status:
        if not (hits := mapper.hits(query.sequence)):
            return Status.UNMAPPED
        best = hits[0]
        where = names[int(best.contig)], best.start, best.end, best.reverse
        return Placement(*where, best.first, best.last, parse_cigar(best.cigar), is_split=len(hits) > 1)

    return place


def by_name(reference: Reference) -> Placer:
    """Returns a placer that aligns each read end to end to the contig that is named for its molecule.

    It takes the alignment of least edit distance, on either strand.
    """
    names = {molecule_key(name): name for name in reference.contigs}
    if len(names) < len(reference.contigs):
        raise GatejaxError(f"{reference.name}: has two sequences for one molecule")

    def place(query: Query) -> Placement | Status:
        key = molecule_key(query.name)
        if (name := names.get(key) or names.get(unstranded_key(key))) is None:
            return Status.UNMAPPED
        found = _end_to_end(query, name, reference)
        # Which strand is `/fwd` is each tool's own choice. A read runs the same way as its own strand's truth.
        if isinstance(found, Placement) and found.reverse and (other := names.get(other_strand_key(key), name)) != name:
            swapped = _end_to_end(query, other, reference)
            return swapped if isinstance(swapped, Placement) and not swapped.reverse else found
        return found

    return place


def _end_to_end(query: Query, name: str, reference: Reference) -> Placement | Status:
    """Aligns a read globally to the nearer strand of one contig."""
    if max(len(reference.contigs[name]), len(query.sequence)) > LONGEST_BY_NAME:
        raise GatejaxError(f"{name!r} is too long to align by name: the limit is {LONGEST_BY_NAME:,} bases")
    if not (truth := decode(reference.contigs[name] & BASE)):
        return Status.UNMAPPED
    read = decode(encode(query.sequence))
    strand = oriented(truth, read)  # Aligned in the read's own direction, so that its strand changes nothing.
    cigar = global_cigar(read, strand)[:: 1 if strand == truth else -1]
    return Placement(name, 0, len(truth), strand != truth, 0, len(read), cigar)


def as_stored(reference: Reference, queries: Queries) -> Placer:
    """Returns a placer that takes each read's alignment from its BAM record, and checks it against the reference.

    A contig may be only the start of the one that the reads were aligned to.
    """

    def foreign(cause: str) -> GatejaxError:
        return GatejaxError(
            f"{queries.name}: was aligned to another reference than {reference.name}: {cause}; "
            "give that one, or map the reads again with --realign"
        )

    header = queries.contigs or {}
    if not (shared := [name for name in reference.contigs if name in header]):
        raise foreign(f"its first contig is {next(iter(header))!r}, and the reference's {reference.first!r}")
    for name in shared:
        if len(reference.contigs[name]) > header[name]:
            raise foreign(f"its {name!r} has {header[name]:,} bases, not {len(reference.contigs[name]):,}")

    def place(query: Query) -> Placement | Status:
        if (stored := query.stored) is None:
            return Status.UNMAPPED
        if (contig := reference.contigs.get(stored.contig)) is None or stored.start >= len(contig):
            return Status.ELSEWHERE
        cigar, (before, after), (left, right), in_read, in_truth = _unclipped(parse_cigar(stored.cigar))
        end, stop = len(query.sequence) - right, stored.start + in_truth
        if in_read != end - left or not in_read or not 0 <= stored.start < stop:
            raise GatejaxError(f"{queries.name}: the alignment of {query.name!r} does not fit its sequence")
        if stop > len(contig):
            return Status.OVERHANGING
        read = reverse_complement(encode(query.sequence)) if stored.reverse else encode(query.sequence)
        differences = -1 if stored.differences is None else stored.differences
        if _contradicts(cigar, read[left:end], contig[stored.start : stop] & BASE, differences):
            raise foreign(f"{query.name!r} differs from it where its alignment says that it matches")
        first, last = (right, len(read) - left) if stored.reverse else (left, end)
        hard = (after, before) if stored.reverse else (before, after)
        return Placement(stored.contig, stored.start, stop, stored.reverse, first, last, cigar, hard, stored.is_split)

    return place


@compiled
def _unclipped(cigar: Cigar) -> tuple[Cigar, tuple[int, int], tuple[int, int], int, int]:
    """Returns a cigar with no clips or padding, its hard and soft clips, and its lengths in the read and the truth."""
    kept, count = np.empty_like(cigar), 0
    before = after = left = right = in_read = in_truth = 0
    is_first = True
    for row in range(len(cigar)):
        operation, length = cigar[row, OPERATION], cigar[row, LENGTH]
        if operation == _HARD_CLIP:
            before, after = length if row == 0 else before, length if row == len(cigar) - 1 else 0
        elif operation != _PADDING:
            right = length if operation == _SOFT_CLIP else 0
            left, is_first = right if is_first else left, False
            if operation != _SOFT_CLIP:
                kept[count, OPERATION], kept[count, LENGTH] = operation, length
                count += 1
                in_read += length * (operation != DELETION and operation != SKIP)
                in_truth += length * (operation != INSERTION)
    return kept[:count], (before, after), (left, right), in_read, in_truth


@compiled
def _contradicts(cigar: Cigar, read: Bases, truth: Bases, differences: int) -> bool:
    """Returns whether an = is a mismatch, there are more differences than NM, or the bases agree only by chance."""
    in_read = in_truth = aligned = mismatches = gaps = 0
    for operation, length in cigar:
        if operation in (INSERTION, DELETION):
            gaps += length
        elif operation != SKIP:
            aligned += length
            for step in range(length):
                called, true = read[in_read + step], truth[in_truth + step]
                if called != true and called != UNKNOWN and true != UNKNOWN:
                    if operation == SAME:
                        return True
                    mismatches += 1
        in_read += length * (operation != DELETION and operation != SKIP)
        in_truth += length * (operation != INSERTION)
    return 0 <= differences < mismatches + gaps or mismatches > _CHANCE * aligned + 5
