"""Reads FASTA and FASTQ, plain or gzipped."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam
from jaxtyping import UInt8

from gatejax.errors import GatejaxError
from gatejax.io.bam import quiet_htslib

_PASSES = re.compile(r"\bnp:i:(\d{1,9})\b")
_MOST_QUALITY = 93


class TextRecord(NamedTuple):
    """One record of a FASTA or FASTQ file."""

    name: str
    sequence: str  # In capitals.
    qualities: UInt8[np.ndarray, "length"] | None
    passes: int | None  # From `np:i:` in its comment.


def read_fastx(
    path: Path,
    has_qualities: bool,
    may_be_empty: bool = False,
    name_of: Callable[[str, str], str] = lambda name, _: name,
) -> Iterator[TextRecord]:
    """Yields the file's records. `name_of` names each, given the first word of its header and the rest.

    With `may_be_empty` a record may have no bases, but the first only if another follows: a file whose lines end in CR
    alone reads as one empty record.
    """
    empty = None
    try:
        with quiet_htslib(), pysam.FastxFile(str(path.absolute()), persist=False) as records:
            for number, record in enumerate(records):
                sequence, scores = ("".join((text or "").split()) for text in (record.sequence, record.quality))
                empty = record.name or "" if not sequence and not (may_be_empty and number) else None
                if empty is not None and not may_be_empty:
                    break
                if has_qualities and len(scores) != len(sequence):
                    raise ValueError(f"{record.name} has no qualities, or too few")
                qualities = np.frombuffer(scores.encode(), np.uint8) - 33 if scores else None
                if qualities is not None and qualities.max() > _MOST_QUALITY:
                    raise ValueError(f"the qualities of {record.name} are not Phred+33")
                try:
                    comment = record.comment or ""
                except UnicodeDecodeError as error:  # Descriptions come in any encoding.
                    comment = error.object.decode(errors="replace")
                name, passes = name_of(record.name or "", comment), _PASSES.search(comment)
                yield TextRecord(name, sequence.upper(), qualities, int(passes[1]) if passes else None)
        if empty is not None:
            raise ValueError(f"{empty} has no bases: the file is cut short, or its lines end in CR alone")
    except (OSError, ValueError) as error:
        raise GatejaxError(f"{path}: not a whole FASTA or FASTQ file ({error})") from error
