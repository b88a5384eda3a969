"""Reading BAM, CRAM and SAM files, with every failure turned into one line that names the file."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pysam
from jaxtyping import UInt8

from gatejax.errors import GatejaxError
from gatejax.io.cram import local_references
from gatejax.io.kinds import is_cram, kind_of, open_bytes


@contextmanager
def quiet_htslib() -> Iterator[None]:
    """It would print its own lines about what exceptions report."""
    verbosity = pysam.set_verbosity(0)
    try:
        yield
    finally:
        pysam.set_verbosity(verbosity)


@contextmanager
def open_bam(path: Path) -> Iterator[pysam.AlignmentFile]:
    if (kind := kind_of(path)) != "BAM":
        raise GatejaxError(f"{path}: not a BAM file, but {kind}")
    with quiet_htslib(), local_references() if is_cram(path) else nullcontext():
        try:
            bam = pysam.AlignmentFile(str(path.absolute()), "rb", check_sq=False)  # Absolute, so never a URL.
        except (OSError, ValueError, NotImplementedError) as error:
            cause = getattr(error, "strerror", None) or error
            raise GatejaxError(f"{path}: not a whole, readable BAM file ({cause})") from error
        try:
            yield bam
        finally:
            with suppress(OSError):  # Closing repeats any error met in reading.
                bam.close()


def records_of(bam: pysam.AlignmentFile, path: Path) -> Iterator[pysam.AlignedSegment]:
    try:
        yield from _unaligned_sam(bam.header, path) if bam.is_sam and not bam.nreferences else bam.fetch(until_eof=True)
    except (OSError, EOFError, zlib.error) as error:
        if bam.is_cram and bam.nreferences:
            raise GatejaxError(
                f"{path}: the reference of this CRAM is not on this machine, or the file is corrupt; "
                "gatejax downloads none, so make a BAM of it (samtools view -b -T reference.fasta)"
            ) from error
        raise GatejaxError(f"{path}: the file is truncated or corrupt") from error


def _unaligned_sam(header: pysam.AlignmentHeader, path: Path) -> Iterator[pysam.AlignedSegment]:
    """The records of SAM text that has no @SQ lines, less their alignments, which htslib refuses without those."""
    with open_bytes(path) as file:
        for number, line in enumerate(file, 1):
            if line.startswith(b"@") or not line.strip():
                continue
            try:
                name, flag, _, _, _, _, _, _, _, rest = line.decode().rstrip().split("\t", 9)
                text = f"{name}\t{int(flag) | pysam.FUNMAP}\t*\t0\t255\t*\t*\t0\t0\t{rest}"
                yield pysam.AlignedSegment.fromstring(text, header)
            except ValueError as error:
                raise GatejaxError(f"{path}: line {number:,} is not a whole SAM record") from error


def tag_of(record: pysam.AlignedSegment, name: str, kind: type) -> Any:
    """None if the tag is absent, or of another type."""
    value = record.get_tag(name) if record.has_tag(name) else None
    return value if isinstance(value, kind) else None


def qualities_of(record: pysam.AlignedSegment) -> UInt8[np.ndarray, "length"] | None:
    """In the direction in which it was read. pysam's own method fails on a reversed read that has none."""
    qualities = record.query_qualities
    return None if qualities is None else np.array(qualities, np.uint8)[:: -1 if record.is_reverse else 1]


def header_lines(bam: pysam.AlignmentFile) -> list[str]:
    """The header without its @SQ lines, which may be millions. As text, since `to_dict` refuses some real headers."""
    return re.findall(r"^@(?!SQ).*", str(bam.header), re.MULTILINE)
