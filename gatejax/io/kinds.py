"""Tells what kind of file an input is, and whether it is whole, by its first and last bytes."""

import codecs
import gzip
import io
import os
import re
import stat
import zlib
from pathlib import Path
from typing import Literal

from gatejax.errors import GatejaxError

Kind = Literal["BAM", "FASTA", "FASTQ", "XML", "empty"]

# The empty block that closes a BGZF file (SAM specification, 4.1.2). Every block's header has its bytes 12 to 15.
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_GZIP = _BGZF_END[:2]
_CRAM_END = b"\xe0EOF"  # In the empty container that closes a CRAM file.
_TAIL = 38  # The length of that container.
# A line of a header, or the first fields of a record: name, flag, reference, position and mapping quality.
_SAM = re.compile(rb"@(HD|SQ|RG|PG|CO)\t|(?![>@])[!-~]+\t\d+\t[!-~]+\t\d+\t\d+\t")


def kind_of(path: Path) -> Kind:
    """Returns a file's kind by its content, and refuses one that is truncated, a pipe or of an unknown kind.

    SAM text and CRAM count as BAM, since htslib reads all three alike.
    """
    try:
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            raise GatejaxError(f"{path}: is a folder, not a file")
        if not stat.S_ISREG(mode):
            raise GatejaxError(f"{path}: must be a file, not a pipe, in which a cut could go unseen")
        with path.open("rb") as file:
            raw = file.read(len(_BGZF_END))
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL, 0))
            end = file.read()
    except OSError as error:
        raise GatejaxError(f"{path}: {(error.strerror or str(error)).lower()}") from error
    is_bgzf = raw[:4] == _BGZF_END[:4] and raw[12:16] == _BGZF_END[12:16]
    if (is_bgzf and not end.endswith(_BGZF_END)) or (is_cram(path) and _CRAM_END not in end):
        raise GatejaxError(f"{path}: the file is truncated")
    start = _first_text(path)
    if _SAM.match(start) and not raw.startswith(_GZIP) and not end.endswith(b"\n"):
        raise GatejaxError(f"{path}: the file is truncated")
    if start.startswith(b"BAM\1") or is_cram(path) or _SAM.match(start):
        return "BAM"
    if start.startswith((b"<", "<".encode("utf-16"))):
        return "XML"
    kinds: dict[bytes, Kind] = {b">": "FASTA", b"@": "FASTQ", b"": "empty"}
    if start[:1] not in kinds or (not start and path.suffix.lower() in (".bam", ".cram", ".xml")):
        raise GatejaxError(f"{path}: not a BAM file, nor CRAM, SAM, FASTA or FASTQ in UTF-8")
    return kinds[start[:1]]


def kind_of_reads(path: Path) -> Kind:
    """Returns the kind of a file that must hold reads, and so refuses XML."""
    if (kind := kind_of(path)) == "XML":
        raise GatejaxError(f"{path}: is XML, not reads; for a PacBio dataset, give the BAM file that it names")
    return kind


def is_cram(path: Path) -> bool:
    """Returns whether the file starts as a CRAM file does."""
    return _starts_with(path, (b"CRAM\2", b"CRAM\3", b"CRAM\4"))


def open_bytes(path: Path) -> io.BufferedIOBase:
    """Opens a file's content for reading, and unzips it if it is gzipped."""
    return gzip.open(path) if _starts_with(path, _GZIP) else path.open("rb")


def _starts_with(path: Path, magic: bytes | tuple[bytes, ...]) -> bool:
    with path.open("rb") as file:
        return file.read(8).startswith(magic)


def _first_text(path: Path) -> bytes:
    """Returns the start of a file's unzipped content, without any byte order mark or leading blanks."""
    try:
        with open_bytes(path) as file:
            return file.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()
    except (OSError, EOFError, zlib.error) as error:
        raise GatejaxError(f"{path}: the file is truncated or corrupt") from error
