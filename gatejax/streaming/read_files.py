"""Writes reads as unaligned BAM, FASTQ or FASTA."""

import gzip
import sys
from array import array
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pysam
from jaxtyping import UInt8

from gatejax.errors import GatejaxError
from gatejax.streaming.atomic import atomic_path

STANDARD_OUTPUT = "-"

Tag = tuple[str, Any, str | None]  # A BAM tag as pysam takes it: name, value, type.


class Record(NamedTuple):
    name: str
    sequence: str
    qualities: UInt8[np.ndarray, "length"]
    comment: str  # For FASTQ and FASTA: in SAM's tag syntax, which `samtools import -T` and `minimap2 -y` carry on.
    tags: list[Tag]  # For BAM.


Write: TypeAlias = Callable[[Record], object]
# Takes a function that gives a BAM's header. It is asked again at the end, in case a read group has turned up.
Open: TypeAlias = Callable[[Callable[[], str]], AbstractContextManager[Write]]


def is_bam(path: Path) -> bool:
    return path.name.lower().endswith(".bam")


def escaped(text: str) -> str:
    """Tabs, line ends and the like are spelt out, so that the text cannot add a field or a line."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def header_line(kind: str, fields: dict[str, str]) -> str:
    return "\t".join([kind, *(escaped(f"{key}:{value}") for key, value in fields.items())])


@contextmanager
def reserve_reads(path: Path, bam_path: Callable[[Path], AbstractContextManager[Path]] = atomic_path) -> Iterator[Open]:
    """Checks the name and claims the file before any work, which the header may need, is done."""
    if str(path) == STANDARD_OUTPUT:
        yield lambda _: _standard_output()
        return
    name = path.name.lower()
    kind = name.removesuffix(".gz").rpartition(".")[2]
    if is_bam(path):
        with bam_path(path) as partial:
            yield lambda header: _bam(partial, header)
    elif "." in name and kind in _FORMATS:
        with atomic_path(path) as partial:
            yield lambda _: _text(partial, _FORMATS[kind], name.endswith(".gz"))
    else:
        raise GatejaxError(f"{path}: the output must end in .bam, or in .fastq, .fq, .fasta or .fa with or without .gz")


def _fastq(read: Record) -> str:
    return f"@{read.name} {read.comment}\n{read.sequence}\n+\n{(read.qualities + 33).tobytes().decode()}\n"


def _fasta(read: Record) -> str:
    return f">{read.name} {read.comment}\n{read.sequence}\n"


_FORMATS = {"fastq": _fastq, "fq": _fastq, "fasta": _fasta, "fa": _fasta}


@contextmanager
def _standard_output() -> Iterator[Write]:
    try:
        yield lambda read: sys.stdout.write(_fastq(read))
        sys.stdout.flush()
    except OSError as error:
        raise GatejaxError(f"standard output: cannot write: {error.strerror}") from error


@contextmanager
def _text(path: Path, format_read: Callable[[Record], str], compress: bool) -> Iterator[Write]:
    with ExitStack() as files:
        plain = files.enter_context(path.open("wb"))
        out = files.enter_context(gzip.GzipFile("", "wb", 4, plain, mtime=0)) if compress else plain
        yield lambda read: out.write(format_read(read).encode())


@contextmanager
def _bam(path: Path, header: Callable[[], str]) -> Iterator[Write]:
    with _create(path, first := header()) as out:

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
            pysam.AlignmentFile(str(path), check_sq=False) as old,
            _create(copy, last) as new,
        ):
            for record in old.fetch(until_eof=True):
                new.write(record)


def _create(path: Path, header: str) -> pysam.AlignmentFile:
    return pysam.AlignmentFile(str(path), "wb", header=pysam.AlignmentHeader.from_text(header))
