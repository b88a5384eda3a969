"""Reads files of signal that are inside tar and zip archives, or compressed on their own."""

import bz2
import gzip
import lzma
import re
import tarfile
import zipfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, Self

from gatejax.io.scratch import scratch_folder, writing_scratch
from gatejax.nanopore.readers.damage import SUFFIXES

_TAR = re.compile(r"\.(tar(\.(gz|bz2|xz))?|tgz|tbz2?|txz)$")
_COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SIGNAL = "|".join(suffix[1:] for suffix in SUFFIXES)
_ARCHIVE = re.compile(rf"\.(zip|7z|rar|tgz|tbz2?|txz|tzst|tar|({_SIGNAL}|tar)\.(gz|bz2|xz|zst|lz4))$")
_BLOCK = 1 << 20


def is_archive(name: str) -> bool:
    """Returns whether the name is of an archive, including kinds that cannot be opened here."""
    return bool(_ARCHIVE.search(name.lower()))


def may_hold_signal(name: str) -> bool:
    """Returns whether a name is that of a file of signal or an archive, and is not hidden.

    Hidden files are left out because macOS leaves a `._` file beside each file that it copies.
    """
    file_name = PurePosixPath(name).name
    return not file_name.startswith(".") and (file_name.lower().endswith(SUFFIXES) or is_archive(file_name))


def members(path: Path) -> Generator[tuple[str, IO[bytes]], None, None]:
    """Yields the name and the content of each member that may hold signal, in the archive's order."""
    if _TAR.search(path.name.lower()):
        yield from _tar_members(path)
    elif path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if not member.is_dir() and may_hold_signal(member.filename):
                    with archive.open(member) as content:
                        yield member.filename, content
    elif opener := _COMPRESSED.get(path.suffix.lower()):
        with opener(path) as content:
            yield path.stem, content
    else:
        raise NotImplementedError(f"gatejax does not open {path.suffix} files")


@contextmanager
def unpacked(name: str, content: IO[bytes]) -> Iterator[Path]:
    """Yields a copy of a member in the temporary folder, since every format's library needs a file."""
    with scratch_folder() as folder:
        copy = folder / PurePosixPath(name).name
        with writing_scratch(name):
            copy.touch()
        while block := content.read(_BLOCK):  # Outside the block below, as a failure to read is the archive's.
            with writing_scratch(name), copy.open("ab") as file:
                file.write(block)
        yield copy


class _CheckedHeader(tarfile.TarInfo):
    """A tar header that refuses damage, which tarfile would take for the end of the archive."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
        """Parses a header, and lets only a block of zeros end the archive."""
        try:
            return super().frombuf(buf, encoding, errors)
        except tarfile.HeaderError as error:
            if buf != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError(str(error)) from error
            raise


def _tar_members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(path, tarinfo=_CheckedHeader) as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # It would keep millions.
            if member.isfile() and may_hold_signal(member.name) and (content := archive.extractfile(member)):
                yield member.name, content
        while archive.fileobj.read(_BLOCK):  # A compressed stream's checksum is at its end.
            pass
