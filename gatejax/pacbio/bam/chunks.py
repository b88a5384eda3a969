"""Finds the records of one chunk. Each chunk is a run of consecutive ZMWs, and all have about the same number.

A .pbi says where each ZMW starts. Without one, the BAM is read through to find out, with the same result.
"""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam
from jaxtyping import Bool, Int64

from gatejax.errors import GatejaxError
from gatejax.io.bam import header_lines, open_bam, records_of
from gatejax.io.kinds import kind_of
from gatejax.pacbio.bam.headers import fields_of, is_renamed
from gatejax.pacbio.bam.pbi import group_number, index_path, read_column
from gatejax.pacbio.bam.records import movie_name, zmw_name, zmw_number
from gatejax.pacbio.bam.subread_files import TOGETHER, Opened, SubreadFile, open_subreads
from gatejax.streaming.chunks import Chunk, stable_draw


class Layout(NamedTuple):
    """Where the ZMWs of one file start. A ZMW's key is its name in eight bytes."""

    keys: Int64[np.ndarray, "zmws"]
    rows: Int64[np.ndarray, "zmws+1"]  # The number of each one's first record, then the number of records.
    offsets: Int64[np.ndarray, "zmws"]  # BGZF virtual offsets; -1 in any format but BAM.


class Stretch(NamedTuple):
    """The records of a file from number `first` up to `last`. `offset` is as in `Layout`."""

    first: int
    last: int
    offset: int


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
    layouts = [_from_index(file.path, file.header) if has_index(file) else _from_records(file) for file in files]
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
        offset = layout.offsets[first] if first < last else -1
        stretches.append(Stretch(int(layout.rows[first]), int(layout.rows[last]), int(offset)))
    return ChunkExtent(stretches, np.sort(keys[low:high]), np.sort(keys), chunk.number == chunk.count)


def records_in(stretch: Stretch, file: Opened) -> Iterator[pysam.AlignedSegment]:
    """Returns the records of a stretch of an open file, by seeking if the file is a BAM."""
    if stretch.first == stretch.last:
        return iter(())
    if file.bam is None or stretch.offset < 0:
        return islice(file.records, stretch.first, stretch.last)
    file.bam.seek(stretch.offset)
    return islice(file.records, stretch.last - stretch.first)


def drafts_by_index(path: Path, extent: ChunkExtent) -> tuple[list[Stretch], set[bool]] | None:
    """Returns where a chunk's drafts lie in their file, or None if the file has no index that describes it.

    With that comes a set, which holds True if any draft of the file has subreads, and False if any has none.
    """
    with suppress(GatejaxError):
        if kind_of(path) == "BAM" and index_path(path).exists():
            with open_bam(path) as bam:
                keys, rows, offsets = _from_index(path, header := header_lines(bam))
            if _names_its_movies(header) and (keys >> 32 != _movie_key("") >> 32).all():
                has_subreads = np.isin(keys, extent.run_keys)
                wanted = np.isin(keys, extent.keys) | (extent.is_last & ~has_subreads)
                runs = np.flatnonzero(np.diff(wanted, prepend=False, append=False)).reshape(-1, 2)
                stretches = [Stretch(int(rows[first]), int(rows[last]), int(offsets[first])) for first, last in runs]
                return stretches, set(has_subreads.tolist())
    return None


def indexed_records(
    stretches: list[Stretch], extent: ChunkExtent, bam: pysam.AlignmentFile, path: Path
) -> Iterator[pysam.AlignedSegment]:
    """Yields the drafts' records in the stretches, and refuses an index that led to another chunk's."""
    for record in chain.from_iterable(records_in(stretch, Opened(records_of(bam, path), bam)) for stretch in stretches):
        if not extent.takes_draft(zmw_name(record.query_name or "")):
            raise stale_index(path)
        yield record


def has_index(file: SubreadFile) -> bool:
    """Returns whether a file of subreads has a .pbi by which its ZMWs can be found."""
    return index_path(file.path).exists() and not file.by_position and _names_its_movies(file.header)


def _names_its_movies(header: list[str]) -> bool:
    """Returns whether the read groups are still PacBio's, by which alone an index tells a record's movie."""
    groups = fields_of(header, "@RG")
    return bool(groups) and not any(map(is_renamed, groups))


def count_by_index(file: SubreadFile) -> int:
    """Returns the number of ZMWs in a file of subreads, from its .pbi."""
    return sum(len(rows) for rows, _ in _changes(file.path))


def not_together(file: SubreadFile, zmw: str, among_several: bool) -> GatejaxError:
    """Returns the error for a ZMW whose subreads are not consecutive."""
    also = ", in one file: they may also be in an earlier input" if among_several else ""
    first = "make a BAM of them (samtools import, with -N if an accession comes first) and " if file.is_text else ""
    return GatejaxError(f"{file.path}: the subreads of {zmw} are not together; {first}{TOGETHER}{also}")


def stale_index(path: Path) -> GatejaxError:
    """Returns the error for a .pbi that does not describe its BAM."""
    return GatejaxError(f"{index_path(path)}: does not describe {path}; run pbindex again, or remove it")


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
    found, last, count = array("q"), None, 0
    with open_subreads(file.path) as (records, bam):
        tell = bam.tell if bam is not None and bam.is_bam else lambda: -1
        offset = tell()
        for count, record in enumerate(records, 1):
            if (zmw := file.zmw_of(record)) not in (None, last):
                found.extend([_key(zmw or ""), count - 1, offset, record.is_unmapped])
                last = zmw
            offset = tell()
    keys, rows, offsets, unaligned = np.reshape(found, (-1, 4)).astype(np.int64).T
    kept = ~(file.by_position & (unaligned > 0) & _repeated(keys))
    return Layout(keys[kept], np.append(rows[kept], count), offsets[kept])


def _changes(path: Path) -> Iterator[tuple[Int64[np.ndarray, "starts"], Int64[np.ndarray, "starts"]]]:
    """Yields, for each block of the index, the rows at which ZMWs start, and their packed read groups and numbers."""
    path, done, last = index_path(path), 0, None
    for groups, zmws in zip(read_column(path, "group"), read_column(path, "zmw"), strict=True):
        packed = groups.astype(np.int64) << 32 | zmws.view(np.uint32)
        starts = np.flatnonzero(np.append(packed[0] != last, packed[1:] != packed[:-1]))
        yield done + starts, packed[starts]
        done, last = done + len(packed), packed[-1]


def _from_index(path: Path, header: list[str]) -> Layout:
    """Returns a BAM's layout from its .pbi."""
    rows, packed = np.concatenate([np.empty((2, 0), np.int64), *map(np.stack, _changes(path))], axis=1)
    offsets, count = [np.empty(0, np.int64)], 0
    for block in read_column(index_path(path), "offset"):
        offsets.append(block[rows[slice(*rows.searchsorted([count, count + len(block)]))] - count])
        count += len(block)
    movies = {group_number(group.get("ID", "")): group.get("PU", "") for group in fields_of(header, "@RG")}
    groups, which = np.unique(packed >> 32 & 2**32 - 1, return_inverse=True)
    keys = np.array([_movie_key(movies.get(group, "")) for group in groups.tolist()], np.int64)[which]
    layout = Layout(keys | packed & 2**32 - 1, np.append(rows, count), np.concatenate(offsets))
    _check(layout, path)
    return layout


def _check(layout: Layout, path: Path) -> None:
    """Refuses an index unless the file starts and ends as it says. The ZMWs between are checked as they are read."""
    with open_bam(path) as bam:
        if not bam.is_bam or (len(layout.keys) and layout.offsets[0] != bam.tell()):
            raise stale_index(path)
        expected = layout.keys[-1:].tolist()
        count = int(layout.rows[-1] - layout.rows[-2]) if expected else 0
        try:
            bam.seek(int(layout.offsets[-1]) if expected else bam.tell())
            found = [_key(zmw_name(record.query_name or "")) for record in islice(bam.fetch(until_eof=True), count + 1)]
        except (OSError, OverflowError, ValueError) as error:
            raise stale_index(path) from error
    if found != expected * count:
        raise stale_index(path)
