"""Writes reads as BAM, FASTQ or FASTA."""

import gzip
import sys
from array import array
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TypeAlias

import pysam

from gatejax.errors import GatejaxError
from gatejax.pacbio.bam import open_bam, records_of
from gatejax.pacbio.headers import GroupKey, fields_of, group_id, group_key
from gatejax.pacbio.pbi import indexed_bam_path
from gatejax.pacbio.reads import Read
from gatejax.streaming.atomic import atomic_path

Write: TypeAlias = Callable[[Read], object]
Header: TypeAlias = Callable[[set[GroupKey]], str]  # A BAM's header, with these read groups added.
Open: TypeAlias = Callable[[Header], AbstractContextManager[Write]]

STANDARD_OUTPUT = "-"


def is_bam(path: Path) -> bool:
    return path.name.lower().endswith(".bam")


@contextmanager
def reserve_output(path: Path) -> Iterator[Open]:
    """Checks the name and claims the file before any work, which the header may need, is done."""
    if str(path) == STANDARD_OUTPUT:
        yield lambda _: _standard_output()
        return
    name = path.name.lower()
    kind = name.removesuffix(".gz").rpartition(".")[2]
    if "." not in name or (kind not in _FORMATS and not is_bam(path)):
        raise GatejaxError(f"{path}: the output must end in .bam, or in .fastq, .fq, .fasta or .fa with or without .gz")
    with (indexed_bam_path if is_bam(path) else atomic_path)(path) as partial:
        yield (
            lambda header: (
                _bam(partial, header) if kind == "bam" else _text(partial, _FORMATS[kind], name.endswith(".gz"))
            )
        )


def _title(read: Read) -> str:
    """The comment is in SAM's tag syntax, which `samtools import -T` and `minimap2 -y` carry on."""
    return f"{read.name} np:i:{read.passes}\trq:f:{read.rq:.6f}"


def _fastq(read: Read) -> str:
    return f"@{_title(read)}\n{read.sequence}\n+\n{(read.qualities + 33).tobytes().decode()}\n"


def _fasta(read: Read) -> str:
    return f">{_title(read)}\n{read.sequence}\n"


_FORMATS = {"fastq": _fastq, "fq": _fastq, "fasta": _fasta, "fa": _fasta}


@contextmanager
def _standard_output() -> Iterator[Write]:
    try:
        yield lambda read: sys.stdout.write(_fastq(read))
        sys.stdout.flush()
    except OSError as error:
        raise GatejaxError(f"standard output: cannot write: {error.strerror}") from error


@contextmanager
def _text(path: Path, format_read: Callable[[Read], str], compress: bool) -> Iterator[Write]:
    with ExitStack() as files:
        plain = files.enter_context(path.open("wb"))
        out = files.enter_context(gzip.GzipFile("", "wb", 4, plain, mtime=0)) if compress else plain
        yield lambda read: out.write(format_read(read).encode())


@contextmanager
def _bam(path: Path, header: Header) -> Iterator[Write]:
    unexpected: set[GroupKey] = set()
    text = header(unexpected)
    known = {group.get("ID") for group in fields_of(text.splitlines(), "@RG")}
    with _create(path, text) as out:

        def write(read: Read) -> None:
            record = pysam.AlignedSegment(out.header)
            record.query_name, record.flag, record.mapping_quality = read.name, pysam.FUNMAP, 255
            record.query_sequence = read.sequence
            record.query_qualities = array("B", read.qualities.tobytes())
            for name, value, kind in [*read.tags, ("np", read.passes, "i"), ("rq", read.rq, "f")]:
                record.set_tag(name, value, kind)  # type: ignore[arg-type]
            if not record.has_tag("RG"):
                record.set_tag("RG", group_id(group_key(read.name)), "Z")
            if (group := str(record.get_tag("RG"))) not in known and group_id(
                key := group_key(read.name, group)
            ) == group:
                unexpected.add(key)
            out.write(record)

        yield write
    if unexpected:  # The input held a movie that its header did not name.
        with atomic_path(path) as second, open_bam(path) as first, _create(second, header(unexpected)) as out:
            for record in records_of(first, path):
                out.write(record)


def _create(path: Path, header: str) -> pysam.AlignmentFile:
    return pysam.AlignmentFile(str(path), "wb", header=pysam.AlignmentHeader.from_text(header))
