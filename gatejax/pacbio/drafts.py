"""Drafts, read from BAM, FASTA or FASTQ."""

import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import cast

import numpy as np
import pysam

from gatejax.errors import GatejaxError
from gatejax.pacbio.bam import header_lines, open_bam, records_of
from gatejax.pacbio.files import kind_of
from gatejax.pacbio.molecule import Draft, Tag
from gatejax.pacbio.records import SUBREAD_NAME, molecule_name

_DNA = re.compile(r"[ACGTNRYKMSWBDHV]*")
_READ_NAME = re.compile(r"[!-?A-~]{1,254}")  # What SAM allows.
_PASSES = re.compile(r"\bnp:i:(\d{1,9})\b")


def draft_header(path: Path) -> list[str]:
    if kind_of(path) != "BAM":
        return []
    with open_bam(path) as bam:
        return header_lines(bam)


def read_drafts(path: Path) -> Generator[Draft, None, None]:
    file_kind = kind_of(path)
    if file_kind == "XML":
        raise GatejaxError(f"{path}: is XML, not reads; for a PacBio dataset, give the BAM file that it names")
    for draft in _from_bam(path) if file_kind == "BAM" else _from_text(path, file_kind == "FASTQ"):
        if not _READ_NAME.fullmatch(draft.name):
            raise GatejaxError(f"{path}: {draft.name[:60]!r} is not a valid read name")
        if SUBREAD_NAME.fullmatch(draft.name):
            raise GatejaxError(f"{path}: holds subreads ({draft.name}), not ccs reads; are the two inputs swapped?")
        if not _DNA.fullmatch(draft.sequence):
            raise GatejaxError(f"{path}: the sequence of {draft.name} is not DNA")
        for name, kind in [("np", int), ("qs", int), ("rq", int | float), ("RG", str)]:
            if not isinstance(draft.tag(name), kind | None):
                raise GatejaxError(f"{path}: the {name} tag of {draft.name} has the wrong type")
        yield draft


def sequences_by_molecule(path: Path) -> dict[str, str]:
    """A small file of reads or truths, whole."""
    return {molecule_name(draft.name): draft.sequence for draft in read_drafts(path)}


def _from_bam(path: Path) -> Iterator[Draft]:
    with open_bam(path) as bam:
        for record in records_of(bam, path):
            if record.is_secondary or record.is_supplementary:
                continue
            qualities = record.get_forward_qualities()
            # pysam takes an array's type from the array itself, and reads an unsigned 32-bit value as signed.
            tags: list[Tag] = [
                (name, cast(int, value) % 2**32 if kind == "I" else value, None if kind.startswith("B") else kind)
                for name, value, kind in record.get_tags(with_value_type=True)
            ]
            sequence = record.get_forward_sequence() or ""
            yield Draft(
                record.query_name or "", sequence, None if qualities is None else np.array(qualities, np.uint8), tags
            )


def _from_text(path: Path, has_qualities: bool) -> Iterator[Draft]:
    verbosity = pysam.set_verbosity(0)
    try:
        with pysam.FastxFile(str(path.absolute())) as records:
            for record in records:
                sequence, scores = ("".join((text or "").split()) for text in (record.sequence, record.quality))
                if not sequence:
                    raise ValueError(f"{record.name} has no bases: the file is cut short, or its lines end in CR alone")
                if has_qualities and len(scores) != len(sequence):
                    raise ValueError(f"{record.name} has no qualities, or too few")
                qualities = np.frombuffer(scores.encode(), np.uint8) - 33 if scores else None
                tags: list[Tag] = [("np", int(count), "i") for count in _PASSES.findall(record.comment or "")[:1]]
                yield Draft(record.name or "", sequence.upper(), qualities, tags)
    except (OSError, ValueError) as error:
        raise GatejaxError(f"{path}: not a whole FASTA or FASTQ file ({error})") from error
    finally:
        pysam.set_verbosity(verbosity)
