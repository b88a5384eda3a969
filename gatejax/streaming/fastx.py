"""Reads FASTA and FASTQ, plain or gzipped."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam
from jaxtyping import UInt8

from gatejax.errors import GatejaxError

_PASSES = re.compile(r"\bnp:i:(\d{1,9})\b")
_MOST_QUALITY = 93


class TextRecord(NamedTuple):
    name: str
    sequence: str  # In capitals.
    qualities: UInt8[np.ndarray, "length"] | None
    passes: int | None  # From `np:i:` in its comment.


def read_fastx(path: Path, has_qualities: bool, may_be_empty: bool = False) -> Iterator[TextRecord]:
    """The last record may never be empty, since a file that is cut short can end so."""
    verbosity, empty = pysam.set_verbosity(0), None
    try:
        with pysam.FastxFile(str(path.absolute())) as records:
            for record in records:
                sequence, scores = ("".join((text or "").split()) for text in (record.sequence, record.quality))
                if (empty := None if sequence else record.name or "") is not None and not may_be_empty:
                    break
                if has_qualities and len(scores) != len(sequence):
                    raise ValueError(f"{record.name} has no qualities, or too few")
                qualities = np.frombuffer(scores.encode(), np.uint8) - 33 if scores else None
                if qualities is not None and qualities.max() > _MOST_QUALITY:
                    raise ValueError(f"the qualities of {record.name} are not Phred+33")
                passes = _PASSES.search(record.comment or "")
                yield TextRecord(record.name or "", sequence.upper(), qualities, int(passes[1]) if passes else None)
        if empty is not None:
            raise ValueError(f"{empty} has no bases: the file is cut short, or its lines end in CR alone")
    except (OSError, ValueError) as error:
        raise GatejaxError(f"{path}: not a whole FASTA or FASTQ file ({error})") from error
    finally:
        pysam.set_verbosity(verbosity)
