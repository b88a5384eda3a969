"""Finds the ZMWs of a BAM, and where each starts, from its .pbi alone."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int64

from gatejax.errors import GatejaxError
from gatejax.io.bam import open_bam
from gatejax.pacbio.bam.headers import fields_of, is_renamed
from gatejax.pacbio.bam.pbi import group_number, index_path, read_column, stale_index
from gatejax.pacbio.bam.records import zmw_name
from gatejax.pacbio.bam.zmw_reader import FILE_END, Stretch


class Starts(NamedTuple):
    """A block of consecutive ZMWs of an index."""

    movies: Int64[np.ndarray, "zmws"]  # Indices into `ZmwIndex.movies`.
    numbers: Int64[np.ndarray, "zmws"]
    offsets: Int64[np.ndarray, "zmws"]  # BGZF virtual offsets.
    rows: Int64[np.ndarray, "zmws"]  # The number of each one's first record.


class ZmwIndex:
    """The .pbi of a BAM, which is read in blocks. One that does not start and end as the BAM does is refused.

    The ZMWs between are checked as they are read.
    """

    def __init__(self, path: Path, header: list[str]) -> None:
        self.path, groups = path, fields_of(header, "@RG")
        self.movies = ["", *dict.fromkeys(group.get("PU", "") for group in groups)]  # "" is for an unknown group.
        self._movie_of = {group_number(group.get("ID", "")): self.movies.index(group.get("PU", "")) for group in groups}
        self.zmws = self.records = 0
        self.names_every_movie = True
        first, last = None, None
        for last in self.blocks():
            first = int(last.offsets[0]) if first is None else first
            self.zmws += len(last.rows)
            self.names_every_movie &= bool(last.movies.all())
        self._check(first, last)

    def blocks(self) -> Iterator[Starts]:
        """Yields the ZMWs in the file's order."""
        done, last = 0, -1
        columns = (read_column(index_path(self.path), name) for name in ("group", "zmw", "offset"))
        for groups, zmws, offsets in zip(*columns, strict=True):
            distinct, which = np.unique(groups, return_inverse=True)
            movies = np.array([self._movie_of.get(group, 0) for group in distinct.tolist()], np.int64)[which]
            packed = movies << 32 | zmws.view(np.uint32)
            if len(starts := np.flatnonzero(np.diff(packed, prepend=last))):
                yield Starts(movies[starts], packed[starts] & 2**32 - 1, offsets[starts], done + starts)
            done, last = done + len(packed), packed[-1]
        self.records = done

    def zmws_in(self, stretches: Sequence[Stretch]) -> Iterator[tuple[str, Stretch, int]]:
        """Yields the name, place and number of records of each ZMW that starts in one of the ordered stretches."""
        edges, held = np.array(stretches, np.int64).ravel(), np.empty((0, len(Starts._fields)), np.int64)
        end = np.array([[0, 0, FILE_END, self.records]])
        for block in chain((np.stack(block, 1) for block in self.blocks()), [end]):
            held = np.concatenate([held[-1:], block])  # A ZMW ends where the next starts.
            pairs = np.concatenate([held[:-1], held[1:]], 1)
            wanted = edges.searchsorted(Starts(*held[:-1].T).offsets, "right") % 2 == 1
            for movie, number, start, row, _, _, next_start, next_row in map(np.ndarray.tolist, pairs[wanted]):
                yield f"{self.movies[movie]}/{number}", Stretch(start, next_start), next_row - row

    def _check(self, first: int | None, last: Starts | None) -> None:
        with open_bam(self.path) as bam:
            if not bam.is_bam or first not in (None, bam.tell()):
                raise stale_index(self.path)
            name, count = "", 0
            try:
                if last:
                    name, count = f"{self.movies[last.movies[-1]]}/{last.numbers[-1]}", self.records - last.rows[-1]
                    bam.seek(int(last.offsets[-1]))
                records = zip(range(count + 1), bam.fetch(until_eof=True), strict=False)
                found = [zmw_name(record.query_name or "") for _, record in records]
            except (OSError, OverflowError, ValueError) as error:
                raise stale_index(self.path) from error
        if found != [name] * count:
            raise stale_index(self.path)


def has_index(path: Path, header: list[str]) -> bool:
    """Returns whether a BAM has a .pbi, and still has PacBio's read groups, by which alone that tells a movie."""
    groups = fields_of(header, "@RG")
    return index_path(path).exists() and bool(groups) and not any(map(is_renamed, groups))


def sound_index(path: Path, header: list[str]) -> ZmwIndex | None:
    """Returns a file's index if it has one that describes it. This is for work that can also do without."""
    with suppress(GatejaxError):
        if has_index(path, header) and (index := ZmwIndex(path, header)).names_every_movie:
            return index
    return None
