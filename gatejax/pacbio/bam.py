"""Reading BAM files, with every failure turned into one line that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pysam

from gatejax.errors import GatejaxError


def require_file(path: Path) -> None:
    """Also keeps htslib from taking the name for a URL."""
    if not path.exists():
        raise GatejaxError(f"{path}: no such file")
    if path.is_dir():
        raise GatejaxError(f"{path}: is a folder, not a file")


@contextmanager
def open_bam(path: Path) -> Iterator[pysam.AlignmentFile]:
    require_file(path)
    # htslib would print its own lines about what the exceptions below report.
    verbosity = pysam.set_verbosity(0)
    try:
        try:
            bam = pysam.AlignmentFile(str(path.absolute()), "rb", check_sq=False)
        except (OSError, ValueError, NotImplementedError) as error:
            cause = getattr(error, "strerror", None) or error
            raise GatejaxError(f"{path}: not a whole, readable BAM file ({cause})") from error
        try:
            if not (bam.is_bam or bam.is_sam):  # Some tools write SAM text under a .bam name.
                raise GatejaxError(f"{path}: not a BAM file, but {bam.description}")
            yield bam
        finally:
            with suppress(OSError):  # Closing repeats any error met in reading.
                bam.close()
    finally:
        pysam.set_verbosity(verbosity)


def records_of(bam: pysam.AlignmentFile, path: Path) -> Iterator[pysam.AlignedSegment]:
    try:
        yield from bam.fetch(until_eof=True)
    except OSError as error:
        raise GatejaxError(f"{path}: the file is truncated or corrupt") from error


def header_lines(bam: pysam.AlignmentFile) -> list[str]:
    """The header without its @SQ lines. As text, since `to_dict` refuses some real headers."""
    return [line for line in str(bam.header).splitlines() if line and not line.startswith("@SQ")]
