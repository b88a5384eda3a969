"""Splits an open file of subreads into ZMWs, and reads one ZMW's records from where they lie."""

from collections.abc import Iterator
from functools import cached_property
from itertools import groupby, islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pysam
from jaxtyping import Int32

from gatejax.errors import GatejaxError
from gatejax.io.bam import records_of
from gatejax.pacbio.bam.gathering import Held, hold
from gatejax.pacbio.bam.pbi import index_path, stale_index
from gatejax.pacbio.bam.subread_files import Opened, SubreadFile
from gatejax.pacbio.bam.subreadset import keep_all

FILE_END = 2**63 - 1


class Stretch(NamedTuple):
    """The records of a file from position `start` up to `end`.

    A position is a BGZF virtual offset in a BAM, and a count of records in any other format. The default is all.
    """

    start: int = 0
    end: int = FILE_END


class ZmwReader:
    """Reads the ZMWs of one open file. Only in a BAM can it go backwards, or skip without reading."""

    def __init__(self, file: SubreadFile, opened: Opened) -> None:
        self.file, (self._records, self._bam) = file, opened
        self._seekable = opened.bam if file.is_bam else None
        self._count = self._boundary = 0
        self._tell = self._seekable.tell if self._seekable is not None else lambda: self._count
        self._first = self._tell()

    def split(self, stretch: Stretch, whole: bool = True) -> Iterator[tuple[str, Stretch, Held]]:
        """Yields the name, place and records of each ZMW in a stretch.

        Unless it is to hold the `whole` of each, it checks and holds only the first record, which is much faster.
        """
        for name, group in groupby(self._named(stretch, whole or self.file.aligned_to_accessions), itemgetter(0)):
            start = self._boundary
            records = map(itemgetter(1), group)
            held = self._hold(records) if whole else hold(records, keep_all)
            yield name, Stretch(start, self._boundary), held

    def read(self, name: str, stretch: Stretch) -> Held:
        """Returns the records of the ZMW that `split`, an index or a journal has placed in a stretch."""
        found = list(islice(self.split(stretch), 2))
        if [zmw for zmw, _, _ in found] != [name]:
            path = self.file.path
            raise stale_index(path) if index_path(path).exists() else changed_while_read(path)
        return found[0][2]

    def _hold(self, records: Iterator[pysam.AlignedSegment]) -> Held:
        held = hold(records, self.file.keep)
        if not (self.file.with_drafts and held.any_mapped):
            return held
        mapped = {record.reference_id: record for record in held.records if record.is_mapped}
        lengths = {record.reference_name or "": int(self._lengths[number]) for number, record in mapped.items()}
        return held._replace(references=lengths)

    @cached_property
    def _lengths(self) -> Int32[np.ndarray, "references"]:
        """The lengths of the references by number: a lookup by name would hash millions."""
        return np.array(() if self._bam is None else self._bam.lengths, np.int32)

    def _named(self, stretch: Stretch, every: bool) -> Iterator[tuple[str, pysam.AlignedSegment]]:
        """Yields every record of a stretch with its ZMW's name, or else the first of each ZMW.

        `_boundary` is kept at the start of the last record that was yielded, and then at the end of the stretch.
        """
        if stretch.start < stretch.end:
            self._seek(max(stretch.start, self._first))
            prefix, records, tell, end = "", self._records, self._tell, stretch.end
            while (start := tell()) < end and (record := next(records, None)) is not None:
                self._count += 1
                if prefix and (record.query_name or "").startswith(prefix):
                    continue
                if (zmw := self.file.zmw_of(record)) is not None:
                    self._boundary, prefix = start, "" if every else f"{zmw}/"
                    yield zmw, record
        self._boundary = stretch.end

    def _seek(self, position: int) -> None:
        if self._seekable is None:
            self._count += sum(1 for _ in islice(self._records, position - self._count))
        elif position != self._tell():
            self._seekable.seek(position)
            self._records = records_of(self._seekable, self.file.path)


def changed_while_read(path: object) -> GatejaxError:
    """Returns the error for a file that no longer holds what it held earlier in the run."""
    return GatejaxError(f"{path}: the file changed while it was being read")
