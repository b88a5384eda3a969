"""Finds the records of one chunk. Each chunk is a run of consecutive ZMWs, and all have about the same number.

A .pbi says where each ZMW starts. Without one, the BAM is read through to find out, with the same result.
"""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam
from jaxtyping import Bool, Int64

from gatejax.errors import GatejaxError
from gatejax.io.bam import records_of
from gatejax.pacbio.bam.records import movie_name, zmw_number
from gatejax.pacbio.bam.subread_files import TOGETHER, SubreadFile, open_subreads
from gatejax.pacbio.bam.zmw_index import ZmwIndex, has_index
from gatejax.pacbio.bam.zmw_reader import FILE_END, Stretch, ZmwReader
from gatejax.streaming.chunks import Chunk, stable_draw


class Layout(NamedTuple):
    """Where the ZMWs of one file start. A ZMW's key is its name in eight bytes."""

    keys: Int64[np.ndarray, "zmws"]
    starts: Int64[np.ndarray, "zmws+1"]  # Positions, as in a `Stretch`. The last is the file's end.


@dataclass(frozen=True)
class ChunkExtent:
    """Where one chunk's records lie, and which ZMWs it holds."""

    stretches: list[Stretch]  # One for each file.
    keys: Int64[np.ndarray, "chunk_zmws"]  # Those of the chunk's ZMWs, sorted.
    run_keys: Int64[np.ndarray, "zmws"]  # Those of all chunks, sorted.
    is_last: bool

    def holds(self, zmw: str) -> bool:
        """Returns whether this chunk holds the ZMW's subreads."""
        return _contains(self.keys, _key(zmw))

    def has_subreads(self, zmw: str) -> bool:
        """Returns whether any chunk holds subreads of the ZMW."""
        return _contains(self.run_keys, _key(zmw))

    def takes_draft(self, zmw: str) -> bool:
        """Returns whether this chunk polishes the ZMW's drafts.

        Drafts with no subreads come at the end of a run that is not chunked, so they fall to the last chunk.
        """
        return self.holds(zmw) or (self.is_last and not self.has_subreads(zmw))


def locate_chunk(files: Sequence[SubreadFile], chunk: Chunk) -> ChunkExtent:
    """Returns where a chunk's records lie in the files, and refuses files in which a ZMW's subreads are scattered."""
    layouts = [
        _from_index(ZmwIndex(file.path, file.header))
        if has_index(file.path, file.header) and not file.by_position
        else _from_records(file)
        for file in files
    ]
    keys = np.concatenate([layout.keys for layout in layouts])
    edges = np.cumsum([0, *(len(layout.keys) for layout in layouts)])
    # No chunk would see by itself that a ZMW's other subreads lie in another.
    if (repeated := _repeated(keys)).any():
        file = files[int(np.searchsorted(edges, repeated.argmax(), side="right")) - 1]
        raise not_together(file, f"ZMW {keys[repeated.argmax()] & 2**32 - 1}", len(files) > 1)
    low, high = (-(-len(keys) * number // chunk.count) for number in (chunk.number - 1, chunk.number))
    stretches = []
    for layout, before in zip(layouts, edges[:-1], strict=True):
        first, last = np.clip([low - before, high - before], 0, len(layout.keys))
        stretches.append(Stretch(int(layout.starts[first]), int(layout.starts[last])))
    return ChunkExtent(stretches, np.sort(keys[low:high]), np.sort(keys), chunk.number == chunk.count)


def drafts_by_index(index: ZmwIndex, extent: ChunkExtent) -> tuple[list[Stretch], set[bool]]:
    """Returns where a chunk's drafts lie in their file.

    With that comes a set, which holds True if any draft of the file has subreads, and False if any has none.
    """
    keys, starts = _from_index(index)
    has_subreads = np.isin(keys, extent.run_keys)
    wanted = np.isin(keys, extent.keys) | (extent.is_last & ~has_subreads)
    runs = np.flatnonzero(np.diff(wanted, prepend=False, append=False)).reshape(-1, 2)
    return [Stretch(*stretch) for stretch in starts[runs].tolist()], set(has_subreads.tolist())


def records_in(stretches: list[Stretch], bam: pysam.AlignmentFile, path: Path) -> Iterator[pysam.AlignedSegment]:
    """Yields the records in stretches of a BAM."""
    for start, end in stretches:
        bam.seek(start)
        for record in records_of(bam, path):
            yield record
            if bam.tell() >= end:
                break


def not_together(file: SubreadFile, zmw: str, among_several: bool) -> GatejaxError:
    """Returns the error for a ZMW whose subreads are not consecutive."""
    also = ", in one file: they may also be in an earlier input" if among_several else ""
    first = "make a BAM of them (samtools import, with -N if an accession comes first) and " if file.is_text else ""
    return GatejaxError(f"{file.path}: the subreads of {zmw} are not together; {first}{TOGETHER}{also}")


@cache
def _movie_key(movie: str) -> int:
    return stable_draw(movie, 2**31) << 32


def _key(zmw: str) -> int:
    """Returns eight bytes that stand for a ZMW's name, since a SMRT Cell has millions."""
    movie, number = movie_name(zmw), zmw_number(zmw)
    return stable_draw(zmw, 2**63) if movie is None or number is None else _movie_key(movie) | number


def _contains(keys: Int64[np.ndarray, "keys"], key: int) -> bool:
    return bool((at := keys.searchsorted(key)) < len(keys) and keys[at] == key)


def _repeated(keys: Int64[np.ndarray, "keys"]) -> Bool[np.ndarray, "keys"]:
    """Returns whether each key has come before."""
    repeated = np.ones(len(keys), bool)
    repeated[np.unique(keys, return_index=True)[1]] = False
    return repeated


def _from_records(file: SubreadFile) -> Layout:
    """Returns a file's layout by reading all its records."""
    found = array("q")
    with open_subreads(file.path, file.threads) as opened:
        for zmw, stretch, first in ZmwReader(file, opened).split(Stretch(), whole=False):
            found.extend([_key(zmw), stretch.start, first.any_mapped])
    keys, starts, aligned = np.reshape(found, (-1, 3)).astype(np.int64).T
    kept = ~(file.by_position & (aligned == 0) & _repeated(keys))
    return Layout(keys[kept], np.append(starts[kept], FILE_END))


def _from_index(index: ZmwIndex) -> Layout:
    """Returns a BAM's layout from its .pbi."""
    movies = np.array([_movie_key(movie) for movie in index.movies], np.int64)
    blocks = (np.stack([movies[block.movies] | block.numbers, block.offsets]) for block in index.blocks())
    keys, starts = np.concatenate([np.empty((2, 0), np.int64), *blocks], axis=1)
    return Layout(keys, np.append(starts, FILE_END))
