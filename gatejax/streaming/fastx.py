"""Reads FASTA and FASTQ, plain or gzipped."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam
from jaxtyping import UInt8

from gatejax.errors import GatejaxError
from gatejax.streaming.bam import quiet_htslib

_PASSES = re.compile(r"\bnp:i:(\d{1,9})\b")
_MOST_QUALITY = 93


class TextRecord(NamedTuple):
    name: str
    sequence: str  # In capitals.
    qualities: UInt8[np.ndarray, "length"] | None
    passes: int | None  # From `np:i:` in its comment.


def read_fastx(path: Path, has_qualities: bool, may_be_empty: bool = False) -> Iterator[TextRecord]:
    """The first record may be empty only if another follows: a file whose lines end in CR alone reads as one such."""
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
                passes = None
                with suppress(UnicodeDecodeError):  # Descriptions come in any encoding.
                    passes = _PASSES.search(record.comment or "")
                yield TextRecord(record.name or "", sequence.upper(), qualities, int(passes[1]) if passes else None)
        if empty is not None:
            raise ValueError(f"{empty} has no bases: the file is cut short, or its lines end in CR alone")
    except (OSError, ValueError) as error:
        raise GatejaxError(f"{path}: not a whole FASTA or FASTQ file ({error})") from error
