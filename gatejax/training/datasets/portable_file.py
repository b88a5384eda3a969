"""Writes and reads a portable file of examples: a zip of blocks of arrays. docs/formats.md defines the format."""

import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gatejax.errors import GatejaxError
from gatejax.io.descriptions import description_text, parse_description
from gatejax.training.datasets.compaction import compacted, expanded

FORMAT_VERSION = 1
_DESCRIPTION = "examples.json"

Columns: TypeAlias = dict[str, np.ndarray]  # By field. Each has a row for every example.


class Block(NamedTuple):
    """The description of one stored block of examples, which have one split and one shape."""

    number: int
    split: str
    size: int
    fields: dict[str, tuple[str, list[int]]]  # By name: the dtype, and the shape of one example.
    compact: bool


def is_portable(path: str | os.PathLike[str]) -> bool:
    """Returns whether a path given as data names a portable file, as opposed to a dataset's folder."""
    return os.path.isfile(path)


class Writer:
    """Adds blocks to an open zip. The same examples always give the same bytes."""

    def __init__(self, archive: zipfile.ZipFile, compact: bool) -> None:
        self._archive, self._compact = archive, compact
        self._blocks: list[Block] = []

    def add(self, split: str, columns: Columns) -> list[int]:
        """Writes a block, and returns the checksum of each field."""
        fields = {name: (array.dtype.str, list(array.shape[1:])) for name, array in columns.items()}
        block = Block(len(self._blocks), split, len(next(iter(columns.values()))), fields, self._compact)
        self._blocks.append(block)
        return [
            self._write(f"{block.number}/{name}", compacted(array) if block.compact else array.tobytes())
            for name, array in columns.items()
        ]

    def finish(self, parts: list[dict[str, Any]]) -> None:
        """Writes the description."""
        description = {"parts": parts, "blocks": [block._asdict() for block in self._blocks]}
        self._write(_DESCRIPTION, description_text(description, FORMAT_VERSION).encode())

    def _write(self, name: str, content: bytes) -> int:
        member = zipfile.ZipInfo(name)
        self._archive.writestr(member, content, zipfile.ZIP_DEFLATED if self._compact else zipfile.ZIP_STORED)
        return member.CRC


class Reader:
    """An open portable file. Several threads may read blocks at once."""

    def __init__(self, archive: zipfile.ZipFile, path: Path) -> None:
        self._archive, self._path = archive, path
        with _reporting(path):
            described = parse_description(archive.read(_DESCRIPTION), str(path), FORMAT_VERSION, ["parts", "blocks"])
            self.parts: list[dict[str, Any]] = described["parts"]
            self.blocks = [Block(**block) for block in described["blocks"]]

    def read(self, block: Block) -> Columns:
        """Returns a block's arrays. The zip's checksums are checked."""
        columns = {}
        with _reporting(self._path):
            for name, (kind, example_shape) in block.fields.items():
                content, shape = self._archive.read(f"{block.number}/{name}"), (block.size, *example_shape)
                if block.compact:
                    columns[name] = expanded(content, np.dtype(kind), shape)
                else:
                    columns[name] = np.frombuffer(content, kind).reshape(shape)
        return columns


@contextmanager
def open_portable(path: str | os.PathLike[str]) -> Iterator[Reader]:
    """Opens a portable file and reads its description."""
    with _reporting(Path(path)):
        archive = zipfile.ZipFile(path)
    with archive:
        yield Reader(archive, Path(path))


def read_split(path: str | os.PathLike[str], split: str) -> Columns:
    """Returns all of one split, which must have examples of one shape."""
    with open_portable(path) as reader:
        blocks = [reader.read(block) for block in reader.blocks if block.split == split]
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GatejaxError(f"{path}: cannot read: {error.strerror or error}") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, KeyError, TypeError, ValueError) as error:
        raise GatejaxError(f"{path}: is damaged, cut short, or not made by `gatejax pack` ({error})") from error
