"""Finds the records of one chunk. Chunks are consecutive runs of molecules, of equal numbers.

A .pbi says where each molecule starts. Without one, the BAM is read through to find out, with the same result.
"""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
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
    """The molecules of one file."""

    keys: Int64[np.ndarray, "molecules"]
    rows: Int64[np.ndarray, "molecules+1"]  # The number of each one's first record, then the number of records.
    offsets: Int64[np.ndarray, "molecules"]  # BGZF virtual offsets; -1 in any format but BAM.


class Stretch(NamedTuple):
    first: int
    last: int
    offset: int


@dataclass(frozen=True)
class Share:
    stretches: list[Stretch]  # Of records, one for each file.
    own: Int64[np.ndarray, "own"]  # Sorted keys.
    every: Int64[np.ndarray, "molecules"]  # Those of all chunks, sorted.
    is_last: bool

    def holds(self, molecule: str) -> bool:
        return _contains(self.own, _key(molecule))

    def has_subreads(self, molecule: str) -> bool:
        return _contains(self.every, _key(molecule))

    def takes_draft(self, molecule: str) -> bool:
        """Drafts with no subreads end an unbroken run, so they fall to the last chunk."""
        return self.holds(molecule) or (self.is_last and not self.has_subreads(molecule))


def find_share(files: Sequence[SubreadFile], chunk: Chunk) -> Share:
    layouts = [_from_index(file.path, file.header) if has_index(file) else _from_records(file) for file in files]
    keys = np.concatenate([layout.keys for layout in layouts])
    edges = np.cumsum([0, *(len(layout.keys) for layout in layouts)])
    # No chunk would see by itself that a molecule's other subreads lie in another.
    if (repeated := _repeated(keys)).any():
        file = files[int(np.searchsorted(edges, repeated.argmax(), side="right")) - 1]
        raise not_together(file, f"hole {keys[repeated.argmax()] & 2**32 - 1}", len(files) > 1)
    low, high = (-(-len(keys) * number // chunk.count) for number in (chunk.number - 1, chunk.number))
    stretches = []
    for layout, before in zip(layouts, edges[:-1], strict=True):
        first, last = np.clip([low - before, high - before], 0, len(layout.keys))
        offset = layout.offsets[first] if first < last else -1
        stretches.append(Stretch(int(layout.rows[first]), int(layout.rows[last]), int(offset)))
    return Share(stretches, np.sort(keys[low:high]), np.sort(keys), chunk.number == chunk.count)


def records_in(stretch: Stretch, file: Opened) -> Iterator[pysam.AlignedSegment]:
    if stretch.first == stretch.last:
        return iter(())
    if file.bam is None or stretch.offset < 0:
        return islice(file.records, stretch.first, stretch.last)
    file.bam.seek(stretch.offset)
    return islice(file.records, stretch.last - stretch.first)


def drafts_by_index(path: Path, share: Share) -> tuple[list[Stretch], set[bool]] | None:
    """Where a share's drafts lie in their file, and the answers to whether each draft of the file has subreads.

    None if it has no index that describes it.
    """
    with suppress(GatejaxError):
        if kind_of(path) == "BAM" and index_path(path).exists():
            with open_bam(path) as bam:
                keys, rows, offsets = _from_index(path, header := header_lines(bam))
            if _names_its_movies(header) and (keys >> 32 != _movie_key("") >> 32).all():
                has_subreads = np.isin(keys, share.every)
                wanted = np.isin(keys, share.own) | (share.is_last & ~has_subreads)
                runs = np.flatnonzero(np.diff(wanted, prepend=False, append=False)).reshape(-1, 2)
                return [Stretch(int(rows[a]), int(rows[b]), int(offsets[a])) for a, b in runs], set(
                    has_subreads.tolist()
                )
    return None


def indexed_records(
    stretches: list[Stretch], share: Share, bam: pysam.AlignmentFile, path: Path
) -> Iterator[pysam.AlignedSegment]:
    for record in (one for stretch in stretches for one in records_in(stretch, Opened(records_of(bam, path), bam))):
        if not share.takes_draft(zmw_name(record.query_name or "")):
            raise stale_index(path)
        yield record


def has_index(file: SubreadFile) -> bool:
    return index_path(file.path).exists() and not file.by_position and _names_its_movies(file.header)


def _names_its_movies(header: list[str]) -> bool:
    """Whether the read groups are still PacBio's, by which alone an index tells a record's movie."""
    groups = fields_of(header, "@RG")
    return bool(groups) and not any(map(is_renamed, groups))


def count_by_index(file: SubreadFile) -> int:
    return sum(len(rows) for rows, _ in _changes(file.path))


def not_together(file: SubreadFile, molecule: str, among_several: bool) -> GatejaxError:
    also = ", in one file: they may also be in an earlier input" * among_several
    first = "make a BAM of them (samtools import, with -N if an accession comes first) and " * file.is_text
    return GatejaxError(f"{file.path}: the subreads of {molecule} are not together; {first}{TOGETHER}{also}")


def stale_index(path: Path) -> GatejaxError:
    return GatejaxError(f"{index_path(path)}: does not describe {path}; run pbindex again, or remove it")


@cache
def _movie_key(movie: str) -> int:
    return stable_draw(movie, 2**31) << 32


def _key(molecule: str) -> int:
    """Eight bytes for a name, since a SMRT Cell has millions."""
    movie, zmw = movie_name(molecule), zmw_number(molecule)
    return stable_draw(molecule, 2**63) if movie is None or zmw is None else _movie_key(movie) | zmw


def _contains(keys: Int64[np.ndarray, "keys"], key: int) -> bool:
    return bool((at := keys.searchsorted(key)) < len(keys) and keys[at] == key)


def _repeated(keys: Int64[np.ndarray, "keys"]) -> Bool[np.ndarray, "keys"]:
    repeated = np.ones(len(keys), bool)
    repeated[np.unique(keys, return_index=True)[1]] = False
    return repeated


def _from_records(file: SubreadFile) -> Layout:
    found, last, count = array("q"), None, 0
    with open_subreads(file.path) as (records, bam):
        tell = bam.tell if bam is not None and bam.is_bam else lambda: -1
        offset = tell()
        for count, record in enumerate(records, 1):
            if (owner := file.owner(record)) not in (None, last):
                found.extend([_key(owner or ""), count - 1, offset, record.is_unmapped])
                last = owner
            offset = tell()
    keys, rows, offsets, unaligned = np.reshape(found, (-1, 4)).astype(np.int64).T
    kept = ~(file.by_position & (unaligned > 0) & _repeated(keys))
    return Layout(keys[kept], np.append(rows[kept], count), offsets[kept])


def _changes(path: Path) -> Iterator[tuple[Int64[np.ndarray, "starts"], Int64[np.ndarray, "starts"]]]:
    """For each block of the index: the rows at which molecules start, and their read groups and holes, packed."""
    path, done, last = index_path(path), 0, None
    for groups, zmws in zip(read_column(path, "group"), read_column(path, "hole"), strict=True):
        packed = groups.astype(np.int64) << 32 | zmws.view(np.uint32)
        starts = np.flatnonzero(np.append(packed[0] != last, packed[1:] != packed[:-1]))
        yield done + starts, packed[starts]
        done, last = done + len(packed), packed[-1]


def _from_index(path: Path, header: list[str]) -> Layout:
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
    """The file must start and end as the index says. The molecules between are checked as they are read."""
    with open_bam(path) as bam:
        if not bam.is_bam or (len(layout.keys) and layout.offsets[0] != bam.tell()):
            raise stale_index(path)
        expected = layout.keys[-1:].tolist()
        count = int(layout.rows[-1] - layout.rows[-2]) if expected else 0
        try:
            bam.seek(int(layout.offsets[-1]) if expected else bam.tell())
            found = [_key(zmw_name(one.query_name or "")) for one in islice(bam.fetch(until_eof=True), count + 1)]
        except (OSError, OverflowError, ValueError) as error:
            raise stale_index(path) from error
    if found != expected * count:
        raise stale_index(path)
