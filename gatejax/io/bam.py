"""Reads BAM, CRAM and SAM files, and turns every failure into one line that names the file."""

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
    """Silences htslib in the block, since it would print its own lines about what exceptions already report."""
    verbosity = pysam.set_verbosity(0)
    try:
        yield
    finally:
        pysam.set_verbosity(verbosity)


@contextmanager
def open_bam(path: Path, threads: int = 1) -> Iterator[pysam.AlignmentFile]:
    """Opens a BAM, CRAM or SAM file for reading, aligned or not. No reference is ever downloaded.

    All but one of the `threads` decompress.
    """
    if (kind := kind_of(path)) != "BAM":
        raise GatejaxError(f"{path}: not a BAM file, but {kind}")
    with quiet_htslib(), local_references() if is_cram(path) else nullcontext():
        try:
            # The path is absolute, so never a URL.
            bam = pysam.AlignmentFile(str(path.absolute()), "rb", check_sq=False, threads=threads)
        except (OSError, ValueError, NotImplementedError) as error:
            cause = getattr(error, "strerror", None) or error
            raise GatejaxError(f"{path}: not a whole, readable BAM file ({cause})") from error
        try:
            yield bam
        finally:
            with suppress(OSError):  # Closing repeats any error met in reading.
                bam.close()


def records_of(bam: pysam.AlignmentFile, path: Path) -> Iterator[pysam.AlignedSegment]:
    """Yields the records of an open file from its current position, with no need of an index."""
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
    """Yields the records of SAM text that has no @SQ lines as unaligned, since htslib refuses their alignments."""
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
    """Returns the value of a record's tag, or None if the tag is absent or is not of type `kind`."""
    value = record.get_tag(name) if record.has_tag(name) else None
    return value if isinstance(value, kind) else None


def qualities_of(record: pysam.AlignedSegment) -> UInt8[np.ndarray, "length"] | None:
    """Returns a record's base qualities in the direction in which it was read, or None if it has none.

    pysam's own method fails on a reversed read that has none.
    """
    qualities = record.query_qualities
    return None if qualities is None else np.array(qualities, np.uint8)[:: -1 if record.is_reverse else 1]


def header_lines(bam: pysam.AlignmentFile) -> list[str]:
    """Returns the header's lines except the @SQ lines, which may be millions.

    They stay text, since pysam's `to_dict` refuses some real headers.
    """
    return re.findall(r"^@(?!SQ).*", str(bam.header), re.MULTILINE)
