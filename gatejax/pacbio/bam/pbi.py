"""Reads and writes PacBio's BAM index (.pbi), version 4.0.0: a header, then one column for each field, in BGZF."""

import gzip
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pysam

from gatejax.errors import GatejaxError
from gatejax.io.atomic import atomic_path
from gatejax.io.bam import header_lines, open_bam, records_of, tag_of
from gatejax.pacbio.bam.headers import description_of, fields_of, group_id, group_key
from gatejax.pacbio.bam.records import zmw_number

_HEADER = struct.Struct("<4sIHI18x")  # Magic, version, sections, records.
_MAGIC, _VERSION = b"PBI\1", 0x040000
_BASIC = {
    "group": "<u4", "start": "<i4", "end": "<i4", "zmw": "<i4", "accuracy": "<f4", "context": "u1", "offset": "<i8",
}  # fmt: skip
_MAPPED = {
    "reference": "<i4", "reference_start": "<u4", "reference_end": "<u4", "aligned_start": "<u4", "aligned_end": "<u4",
    "reverse": "u1", "matches": "<u4", "mismatches": "<u4", "mapq": "u1", "insertions": "<u4", "deletions": "<u4",
}  # fmt: skip
_BARCODES = {"first_barcode": "<i2", "second_barcode": "<i2", "barcode_quality": "i1"}
_HAS_MAPPED, _HAS_BARCODES = 1, 4
_ROW = np.dtype([*(_BASIC | _MAPPED | _BARCODES).items()])
_BLOCK = 1 << 18  # Rows held at once.


def index_path(bam: Path) -> Path:
    """Returns the path of the .pbi that lies beside a BAM."""
    return bam.with_name(bam.name + ".pbi")


def stale_index(path: Path) -> GatejaxError:
    """Returns the error for a .pbi that does not describe its BAM."""
    return GatejaxError(f"{index_path(path)}: does not describe {path}; run pbindex again, or remove it")


def group_number(group: str) -> int | None:
    """Returns a read group's ID as the index holds it, without any barcodes, or None if it is not PacBio's kind."""
    return int(group[:8], 16) if re.match(r"[0-9a-fA-F]{8}", group) else None


def read_column(path: Path, name: str) -> Iterator[np.ndarray]:
    """Yields one column of the index's basic section, in blocks."""
    before = sum(np.dtype(_BASIC[other]).itemsize for other in [*_BASIC][: [*_BASIC].index(name)])
    kind = np.dtype(_BASIC[name])
    try:
        with gzip.open(path) as file:
            magic, _, _, count = _HEADER.unpack(file.read(_HEADER.size))
            if magic != _MAGIC:
                raise ValueError("it does not start as one")
            file.seek(_HEADER.size + before * count)
            for done in range(0, count, _BLOCK):
                rows = min(_BLOCK, count - done)
                yield np.frombuffer(file.read(rows * kind.itemsize), kind, rows)
    except (OSError, EOFError, ValueError, zlib.error, struct.error) as error:
        raise GatejaxError(f"{path}: not a whole PacBio index ({error}); run pbindex again, or remove it") from error


@contextmanager
def indexed_bam_path(path: Path, threads: int = 1) -> Iterator[Path]:
    """Yields a file to write a BAM to, as `atomic_path` does, and indexes it when the block ends.

    An older index never stands beside the new BAM.
    """
    with ExitStack() as afterwards, atomic_path(path) as partial:
        index = afterwards.enter_context(atomic_path(index_path(path)))
        yield partial
        write_index(partial, index, threads)
        index_path(path).resolve().unlink(missing_ok=True)


def write_index(source: Path, target: Path, threads: int = 1) -> None:
    """Writes the .pbi of a BAM. Rows wait in a temporary file, since each column is written whole before the next."""
    with open_bam(source, threads) as bam, TemporaryFile(dir=target.parent) as rows:
        groups = fields_of(header_lines(bam), "@RG")
        parts = {group.get("ID") for group in groups if description_of(group).get("READTYPE", "CCS") != "CCS"}
        offset, count, sections = bam.tell(), 0, 0
        for record in records_of(bam, source):
            basic, barcodes = _basic(record, tag_of(record, "RG", str) in parts, offset), _barcodes(record)
            _, start, end, *_ = basic
            rows.write(np.array((*basic, *_mapped(record, start, end), *barcodes), _ROW).tobytes())
            sections |= (0 if record.is_unmapped else _HAS_MAPPED) | (_HAS_BARCODES if max(barcodes) >= 0 else 0)
            offset, count = bam.tell(), count + 1
        columns = [
            *_BASIC,
            *(_MAPPED if sections & _HAS_MAPPED else ()),
            *(_BARCODES if sections & _HAS_BARCODES else ()),
        ]
        with pysam.BGZFile(str(target.absolute()), "wb", None) as out:
            out.write(_HEADER.pack(_MAGIC, _VERSION, sections, count))
            for name in columns:
                rows.seek(0)
                while block := rows.read(_BLOCK * _ROW.itemsize):
                    out.write(np.frombuffer(block, _ROW)[name].tobytes())


def _basic(record: pysam.AlignedSegment, is_part: bool, offset: int) -> tuple[Any, ...]:
    """Returns a record's row of the basic section.

    A ccs read always runs from 0 to its length. A subread or a segment (`is_part`) says where it lies in its whole.
    """
    name = record.query_name or ""
    group = group_number(tag_of(record, "RG", str) or "")
    start, end = (tag_of(record, tag, int) if is_part else None for tag in ("qs", "qe"))
    zmw = tag_of(record, "zm", int)
    return (
        int(group_id(group_key(name)), 16) if group is None else group,
        start or 0,
        record.query_length if end is None else end,
        zmw_number(name) or 0 if zmw is None else zmw,
        tag_of(record, "rq", float) or 0.0,
        (tag_of(record, "cx", int) or 0) & 255,
        offset,
    )


def _mapped(record: pysam.AlignedSegment, start: int, end: int) -> tuple[Any, ...]:
    """Returns a record's row of the mapped section. `start` and `end` are those of its basic row."""
    if record.is_unmapped:
        return -1, *[2**32 - 1] * 4, 0, 0, 0, record.mapping_quality, 0, 0
    clips = record.query_alignment_start, record.query_length - record.query_alignment_end
    before, after = clips[::-1] if record.is_reverse else clips
    bases, runs = record.get_cigar_stats()
    return (
        record.reference_id, record.reference_start, record.reference_end, start + before, end - after,
        record.is_reverse, bases[pysam.CEQUAL], bases[pysam.CDIFF], record.mapping_quality,
        runs[pysam.CINS], runs[pysam.CDEL],
    )  # fmt: skip


def _barcodes(record: pysam.AlignedSegment) -> tuple[int, ...]:
    """Returns a record's row of the barcode section, which is signed, and all -1 unless it has both `bc` and `bq`."""
    pair, quality = np.atleast_1d(tag_of(record, "bc", object)), tag_of(record, "bq", int)
    if len(pair) != 2 or quality is None:
        return -1, -1, -1
    return *pair.astype(np.int16).tolist(), np.array(quality).astype(np.int8).item()
