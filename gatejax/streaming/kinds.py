"""What kind of file an input is, and whether it is whole, by its first and last bytes."""

import codecs
import gzip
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
_SAM_HEADER = re.compile(rb"@(HD|SQ|RG|PG|CO)\t")


def kind_of(path: Path) -> Kind:
    """SAM text counts as BAM: some tools write it under that name."""
    try:
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            raise GatejaxError(f"{path}: is a folder, not a file")
        if not stat.S_ISREG(mode):
            raise GatejaxError(f"{path}: must be a file, not a pipe, in which a cut could go unseen")
        with path.open("rb") as file:
            raw = file.read(len(_BGZF_END))
            file.seek(max(file.seek(0, os.SEEK_END) - len(_BGZF_END), 0))
            end = file.read()
    except OSError as error:
        raise GatejaxError(f"{path}: {(error.strerror or str(error)).lower()}") from error
    is_bgzf = raw[:4] == _BGZF_END[:4] and raw[12:16] == _BGZF_END[12:16]
    if (is_bgzf and end != _BGZF_END) or (_SAM_HEADER.match(raw) and not end.endswith(b"\n")):
        raise GatejaxError(f"{path}: the file is truncated")
    start = _first_text(path, raw[:2] == _BGZF_END[:2])
    if start.startswith(b"BAM\1") or _SAM_HEADER.match(start):
        return "BAM"
    if start.startswith((b"<", "<".encode("utf-16"))):
        return "XML"
    kinds: dict[bytes, Kind] = {b">": "FASTA", b"@": "FASTQ", b"": "empty"}
    if start[:1] not in kinds or (not start and path.suffix.lower() == ".bam"):
        raise GatejaxError(f"{path}: not a BAM file, nor FASTA or FASTQ in UTF-8")
    return kinds[start[:1]]


def kind_of_reads(path: Path) -> Kind:
    if (kind := kind_of(path)) == "XML":
        raise GatejaxError(f"{path}: is XML, not reads; for a PacBio dataset, give the BAM file that it names")
    return kind


def _first_text(path: Path, compressed: bool) -> bytes:
    try:
        with gzip.open(path) if compressed else path.open("rb") as file:
            return file.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()
    except (OSError, EOFError, zlib.error) as error:
        raise GatejaxError(f"{path}: the file is truncated or corrupt") from error
