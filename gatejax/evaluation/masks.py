"""Marks on a reference what lies outside a BED file's regions, and what a VCF file says differs in the sample."""

import re
from collections import Counter
from itertools import takewhile
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from gatejax.dna.sequences import UNKNOWN, Bases, encode
from gatejax.errors import GatejaxError
from gatejax.evaluation.reference import BASE, MASKED, OUTSIDE, Reference
from gatejax.io.tables import lines_of, rows_of
from gatejax.kernels.compiled import compiled

_NUMBER = re.compile(r"[0-9]{1,18}")
_PLAIN_ALLELE = re.compile(r"[ACGTN]+")
_NO_VARIANT = frozenset([".", "*", "<*>", "<NON_REF>"])
_END = re.compile(r"(?:^|;)END=([0-9]{1,18})")
_LENGTH = re.compile(r"(?:^|;)SVLEN=-?([0-9]{1,18})")
_LONGEST_PART, _BREAKPOINT_SLACK = 12, 20
_REFERENCE_GENOTYPE = re.compile(r"0([/|]0)*(:|$)")
MASKED_RECORDS, FILTERED, NOT_CARRIED, ELSEWHERE = "masked", "filtered", "not_in_the_sample", "off_the_reference"


def restrict(reference: Reference, bed: Path) -> dict[str, int]:
    """Marks all of a reference that lies outside a BED file's regions.

    Returns the number of bases left to score, and of rows on other contigs.
    """
    elsewhere = 0
    for bases in reference.contigs.values():
        bases |= OUTSIDE
    for number, (contig, start, end, *_) in rows_of(bed, 3, ("start", "chromstart")):
        if not (_NUMBER.fullmatch(start) and _NUMBER.fullmatch(end) and int(start) <= int(end)):
            raise GatejaxError(f"{bed}: line {number} is not a contig, a start and an end")
        elsewhere += contig not in reference.contigs
        if contig in reference.contigs:
            reference.contigs[contig][int(start) : int(end)] &= BASE | MASKED
    if not (left := sum(len(bases) - int(np.count_nonzero(bases & OUTSIDE)) for bases in reference.contigs.values())):
        raise GatejaxError(f"{bed}: has no region on {reference.name}, whose first contig is {reference.first!r}")
    return {"bases": left, ELSEWHERE: elsewhere}


def mask_variants(reference: Reference, vcf: Path) -> dict[str, int]:
    """Masks a VCF file's variants on a reference, and returns how many of its records had each outcome."""
    outcomes, has_header = Counter(dict.fromkeys([MASKED_RECORDS, FILTERED, NOT_CARRIED, ELSEWHERE], 0)), False
    for number, line in lines_of(vcf):
        has_header |= line.startswith("#CHROM")
        if line.strip() and not line.startswith("#"):
            try:
                outcomes[_mask_record(reference, [cell.strip() for cell in line.rstrip().split("\t")])] += 1
            except ValueError as error:
                raise GatejaxError(f"{vcf}: line {number} {error}") from error
    if not has_header:
        raise GatejaxError(f"{vcf}: is not a VCF file: it has no #CHROM line")
    if outcomes[ELSEWHERE] == outcomes.total() > 0:
        raise GatejaxError(f"{vcf}: has no record on {reference.name}, whose first contig is {reference.first!r}")
    return dict(outcomes)


def _mask_record(reference: Reference, cells: list[str]) -> str:
    """Masks one VCF record, if it applies, and returns its outcome."""
    if len(cells) < 8 or not _NUMBER.fullmatch(cells[1]):
        raise ValueError("is not a VCF record, with eight columns between tabs")
    contig, position, _, ref, alternatives, _, filters, info = cells[:8]
    bases, start, ref = reference.contigs.get(contig), int(position) - 1, ref.upper()
    if bases is None or not 0 <= start < len(bases):
        return ELSEWHERE
    alleles = [allele for allele in alternatives.upper().split(",") if allele not in _NO_VARIANT]
    genotypes = cells[9:] if cells[8:9] and cells[8].startswith("GT") else []
    if not alleles or (genotypes and all(map(_REFERENCE_GENOTYPE.match, genotypes))):
        return NOT_CARRIED
    if filters.upper() not in ("PASS", "."):  # It may be these very reads' errors.
        return FILTERED
    if _differs(bases, start, encode(ref)):
        raise ValueError(f"has a REF that {reference.name} lacks at {contig}:{position}; is it for another reference?")
    for allele in alleles:
        if _PLAIN_ALLELE.fullmatch(allele):
            _mask_allele(bases, start, ref, allele)
        else:  # A structural variant, by name.
            end, length = (int(found[1]) if (found := key.search(info)) else 0 for key in (_END, _LENGTH))
            last = max(end, start + len(ref) + (0 if allele.startswith("<INS") else length))
            bases[max(start - _BREAKPOINT_SLACK, 0) : last + _BREAKPOINT_SLACK] |= MASKED
    return MASKED_RECORDS


def _mask_allele(bases: UInt8[np.ndarray, "length"], start: int, ref: str, allele: str) -> None:
    """Masks the bases that an allele changes and, for an indel, every place where an aligner might put it."""
    before = _shared(ref, allele)
    after = _shared(ref[before:][::-1], allele[before:][::-1])
    lost, gained = ref[before : len(ref) - after], allele[before : len(allele) - after]
    first, last = min(start + before, len(bases)), min(start + before + len(lost), len(bases))
    if max(len(lost), len(gained)) > 1 or len(lost) != len(gained):
        # An aligner may make a gap of either end of either allele, and put it anywhere in a repeat beside it.
        sizes = range(1, _LONGEST_PART + 1) if lost and gained else ()
        parts = {
            lost,
            gained,
            *(part for changed in (lost, gained) for size in sizes for part in (changed[:size], changed[-size:])),
        }
        reaches = [_reach(bases, first, last, encode(part)) for part in parts if part]
        first, last = min(left for left, _ in reaches), max(right for _, right in reaches)
    bases[first:last] |= MASKED


def _shared(first: str, second: str) -> int:
    """Returns the length of the common prefix of two strings."""
    return sum(takewhile(bool, map(str.__eq__, first, second)))


@compiled
def _differs(bases: UInt8[np.ndarray, "length"], start: int, ref: Bases) -> bool:
    """Returns whether a record's REF contradicts the reference. An unknown base contradicts nothing."""
    for offset in range(min(len(ref), len(bases) - start)):
        base = bases[start + offset] & BASE
        if base != ref[offset] and base != UNKNOWN and ref[offset] != UNKNOWN:
            return True
    return False


@compiled
def _reach(bases: UInt8[np.ndarray, "length"], first: int, last: int, indel: Bases) -> tuple[int, int]:
    """Returns the range that covers the whole of an indel's repeat, and a base on each side."""
    left = right = 0
    while first - left > 0 and bases[first - left - 1] & BASE == indel[len(indel) - 1 - left % len(indel)]:
        left += 1
    while last + right < len(bases) and bases[last + right] & BASE == indel[right % len(indel)]:
        right += 1
    return max(first - left - 1, 0), last + right + 1
