"""Writes reads as unaligned BAM, FASTQ or FASTA."""

import io
import sys
from array import array
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pysam
from jaxtyping import UInt8

from gatejax.errors import GatejaxError
from gatejax.io.atomic import atomic_path
from gatejax.io.bam import quiet_htslib
from gatejax.io.gzip_members import LEVEL, open_gzip
from gatejax.io.tags import Tag

STANDARD_OUTPUT = "-"
_SUFFIXES = {".fastq": "FASTQ", ".fq": "FASTQ", ".fasta": "FASTA", ".fa": "FASTA"}


class Record(NamedTuple):
    """A read as it is written to a file, in any of the formats."""

    name: str
    sequence: str
    qualities: UInt8[np.ndarray, "length"]
    comment: str  # For a FASTQ or FASTA header, in SAM's tag syntax, for `samtools import -T` and `minimap2 -y`.
    tags: list[Tag]  # For BAM.


Write: TypeAlias = Callable[[Record], object]
# Opens the output. It takes a function that returns the BAM header, and calls that again at the end, in case a new
# read group has turned up.
Open: TypeAlias = Callable[[Callable[[], str]], AbstractContextManager[Write]]
BamPath: TypeAlias = Callable[[Path], AbstractContextManager[Path]]  # As `atomic_path`, perhaps with an index.


def is_bam(path: Path) -> bool:
    """Returns whether a file's name ends in .bam."""
    return path.name.lower().endswith(".bam")


def escaped(text: str) -> str:
    """Returns the text with tabs, line ends and the like spelt out, so that it cannot add a field or a line."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def header_line(kind: str, fields: dict[str, str]) -> str:
    """Returns a line of a SAM header, such as one of kind "@RG", with its values escaped."""
    return "\t".join([kind, *(escaped(f"{key}:{value}") for key, value in fields.items())])


def format_of(path: Path) -> str:
    """Returns "BAM", "FASTQ" or "FASTA" by an output's name, and refuses any other name."""
    if is_bam(path):
        return "BAM"
    name = path.name.lower().removesuffix(".gz")
    if not (kind := next((kind for suffix, kind in _SUFFIXES.items() if name.endswith(suffix)), None)):
        raise GatejaxError(f"{path}: the output must end in .bam, or in .fastq, .fq, .fasta or .fa with or without .gz")
    return kind


@contextmanager
def reserve_reads(path: Path, bam_path: BamPath = atomic_path, threads: int = 1) -> Iterator[Open]:
    """Checks an output's name, claims its file, and yields the function that opens it.

    The two steps are apart so that a bad output is refused before the work that the header may need. All but one
    of the `threads` compress.
    """
    if str(path) == STANDARD_OUTPUT:
        yield lambda _: _standard_output()
    elif (kind := format_of(path)) == "BAM":
        with bam_path(path) as partial:
            yield lambda header: _bam(partial, header, threads)
    else:
        with atomic_path(path) as partial:
            yield lambda _: _text(partial, path, _fastq if kind == "FASTQ" else _fasta, threads)


def _fastq(read: Record) -> str:
    return f"@{read.name} {read.comment}\n{read.sequence}\n+\n{(read.qualities + 33).tobytes().decode()}\n"


def _fasta(read: Record) -> str:
    return f">{read.name} {read.comment}\n{read.sequence}\n"


@contextmanager
def _standard_output() -> Iterator[Write]:
    try:
        yield lambda read: sys.stdout.write(_fastq(read))
        sys.stdout.flush()
    except OSError as error:
        raise GatejaxError(f"standard output: cannot write: {error.strerror}") from error


@contextmanager
def open_text(partial: Path, final: Path, threads: int = 1) -> Iterator[io.BufferedIOBase]:
    """Opens the file `partial` for writing bytes, gzipped if its `final` name ends in .gz."""
    with ExitStack() as files:
        plain = files.enter_context(partial.open("wb"))
        yield files.enter_context(open_gzip(plain, threads)) if final.name.lower().endswith(".gz") else plain


@contextmanager
def _text(partial: Path, final: Path, format_read: Callable[[Record], str], threads: int) -> Iterator[Write]:
    with open_text(partial, final, threads) as out:
        yield lambda read: out.write(format_read(read).encode())


@contextmanager
def _bam(path: Path, header: Callable[[], str], threads: int) -> Iterator[Write]:
    """Yields a function that writes a read to a BAM. If the header has changed by the end, the file is rewritten."""
    with create_bam(path, first := header(), threads) as out:

        def write(read: Record) -> None:
            record = pysam.AlignedSegment(out.header)
            record.query_name, record.flag, record.mapping_quality = read.name, pysam.FUNMAP, 255
            record.query_sequence = read.sequence
            record.query_qualities = array("B", read.qualities.tobytes())
            for name, value, kind in read.tags:
                record.set_tag(name, value, kind)  # type: ignore[arg-type]
            out.write(record)

        yield write
    if (last := header()) != first:
        with (
            atomic_path(path) as copy,
            pysam.AlignmentFile(str(path), check_sq=False, threads=threads) as old,
            create_bam(copy, last, threads) as new,
        ):
            for record in old.fetch(until_eof=True):
                new.write(record)


@contextmanager
def create_bam(path: Path, header: str, threads: int = 1) -> Iterator[pysam.AlignmentFile]:
    """Opens a new BAM file with this header text, so that a failure to write it says why."""
    with quiet_htslib():
        parsed, level = pysam.AlignmentHeader.from_text(header), [f"level={LEVEL}"]
        bam = pysam.AlignmentFile(str(path.absolute()), "wb", header=parsed, threads=threads, format_options=level)
        try:
            with bam:  # pysam says only that a write failed. Closing then fails too, and says why.
                yield bam
        except OSError as error:
            if threads > 1:  # The cause is known only to the thread that met it.
                raise OSError("the disk is full, or has failed") from error
            raise
