"""Streams ZMWs from files of subreads and, if there is one, a file of drafts."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pysam
from jaxtyping import Int32

from gatejax.consensus.molecule import Draft, Molecule, Undrafted
from gatejax.errors import GatejaxError
from gatejax.io.name_index import NameIndex
from gatejax.pacbio.bam.chunks import (
    ChunkExtent,
    count_by_index,
    drafts_by_index,
    has_index,
    indexed_records,
    locate_chunk,
    not_together,
    records_in,
    stale_index,
)
from gatejax.pacbio.bam.draft_store import DraftStore
from gatejax.pacbio.bam.drafts import draft_header, read_drafts
from gatejax.pacbio.bam.gathering import Drafted, Held, hold, undrafted
from gatejax.pacbio.bam.provenance import DOWNLOAD
from gatejax.pacbio.bam.records import movie_name, zmw_name
from gatejax.pacbio.bam.samples import DraftGroups
from gatejax.pacbio.bam.subread_files import SubreadFile, open_subread_files
from gatejax.pacbio.outcomes import Outcome, ZmwResult
from gatejax.streaming.chunks import Chunk

Item: TypeAlias = Molecule | Undrafted | ZmwResult
Records: TypeAlias = list[pysam.AlignedSegment]


@dataclass(frozen=True)
class Inputs:
    """The open inputs of a run of `polish`, or of one chunk of it. Their ZMWs can be read once."""

    files: list[SubreadFile]
    drafts: DraftStore | None
    extent: ChunkExtent | None  # None for the whole run.
    _first_visit: Callable[[str], bool]

    @property
    def header(self) -> list[str]:
        """The distinct header lines of all the files of subreads."""
        return list(dict.fromkeys(line for file in self.files for line in file.header))

    def total(self) -> int:
        """Returns the number of drafts or, with none, of ZMWs. It is 0 if only reading them all would tell."""
        if self.drafts:
            return self.drafts.count
        if self.extent:
            return len(self.extent.keys)
        with suppress(GatejaxError):  # An unbroken run needs no index, so a bad one does no harm.
            return sum(map(count_by_index, self.files)) if all(map(has_index, self.files)) else 0
        return 0

    def molecules(self, wanted: Callable[[str], bool] = lambda _: True) -> Iterator[Item]:
        """Yields each ZMW in the subreads' order, then the drafts that had no subreads.

        `wanted` chooses among them by `movie/zmw`.
        """
        return (task() for task in self.tasks(wanted))

    def tasks(self, wanted: Callable[[str], bool] = lambda _: True) -> Iterator[Callable[[], Item]]:
        """Yields, for each item of `molecules`, a function that decodes its records and returns it.

        A worker thread can call that function, and a resumed run can skip it.
        """
        any_subreads = any_matched = False
        draft_groups = DraftGroups(draft_header(self.drafts.path) if self.drafts else [])
        for file, lengths, name, held in self._groups():
            drafts = self.drafts.take(name) if self.drafts else []
            if self.drafts:
                _check_references(file, self.drafts, lengths, held.records, drafts)
            any_subreads, any_matched = True, any_matched or bool(drafts)
            # A ZMW that a SubreadSet leaves out takes its drafts with it.
            if not held.subreads or not wanted(name):
                continue
            group = file.groups.of(held.records)
            if self.drafts and not drafts:
                yield partial(ZmwResult, name, Outcome.NO_DRAFT, subreads=held.subreads)
            elif held.excess:
                names = [draft.name for draft in drafts] or [name]
                yield from (partial(ZmwResult, read, held.excess, subreads=held.subreads) for read in names)
            elif drafts:
                regrouped = [draft_groups.assigned(draft, group, file.groups.has_sample(group)) for draft in drafts]
                drafted = Drafted(drafts, held.records)
                yield from (partial(drafted.molecule, draft) for draft in regrouped)
            else:
                yield partial(undrafted, name, held.records, group)
        if self.drafts:
            if any_subreads and self.drafts.count and not any_matched and not self.extent:
                raise _foreign_drafts(self.drafts.path, self.files)
            untaken = (draft for draft in self.drafts.untaken() if wanted(zmw_name(draft.name)))
            yield from (partial(Molecule, draft_groups.assigned(draft)) for draft in untaken)

    def _groups(self) -> Iterator[tuple[SubreadFile, Int32[np.ndarray, "references"], str, Held]]:
        """Yields each ZMW's file, the lengths of that file's references, and the ZMW's name and records."""
        for number, file in enumerate(self.files):
            with file.open() as opened:
                # By number: a lookup by name would hash millions.
                lengths = np.array(opened.bam.lengths if self.drafts and opened.bam is not None else [], np.int32)
                stream = records_in(self.extent.stretches[number], opened) if self.extent else opened.records
                named = ((zmw, record) for record in stream if (zmw := file.zmw_of(record)) is not None)
                for name, group in groupby(named, itemgetter(0)):
                    held = hold(map(itemgetter(1), group), file.keep)
                    if self._is_new(file, name, held):
                        yield file, lengths, name, held

    def _is_new(self, file: SubreadFile, name: str, held: Held) -> bool:
        """Returns whether these are a ZMW's first records, and refuses a file in which its subreads are scattered."""
        is_in_chunk = self.extent is None or self.extent.holds(name)
        if is_in_chunk and self._first_visit(name):
            return True
        if file.by_position and not held.any_mapped:
            return False  # Sorting puts the subreads that did not align at the end.
        raise not_together(file, name, len(self.files) > 1) if is_in_chunk else stale_index(file.path)


@contextmanager
def open_inputs(subreads: Sequence[Path], ccs: Path | None, chunk: Chunk | None = None) -> Iterator[Inputs]:
    """Opens and checks the files of subreads and any drafts, and finds the records of the chunk."""
    with ExitStack() as cleanup:
        files = open_subread_files(subreads, ccs is not None, cleanup)
        extent = locate_chunk(files, chunk) if chunk and chunk.count > 1 else None
        seen = cleanup.enter_context(NameIndex[None]("the names of the ZMWs", names_only=True))
        yield Inputs(files, _open_drafts(ccs, files, extent, cleanup) if ccs else None, extent, seen.add)


def _open_drafts(path: Path, files: list[SubreadFile], extent: ChunkExtent | None, cleanup: ExitStack) -> DraftStore:
    """Returns a store of the drafts that the chunk needs, found by their .pbi if they have one."""
    read = partial(read_drafts, path, by_first_word=any(file.aligned_to_accessions for file in files))
    if extent is None:
        return DraftStore(path, read, cleanup)
    matches: set[bool] = set()

    def sifted() -> Generator[Draft, None, None]:
        with closing(read()) as every:
            for draft in every:
                matches.add(extent.has_subreads(zmw := zmw_name(draft.name)))
                if extent.takes_draft(zmw):
                    yield draft

    if indexed := drafts_by_index(path, extent):
        stretches, matches = indexed
        drafts = DraftStore(path, partial(read, partial(indexed_records, stretches, extent)), cleanup)
    else:
        drafts = DraftStore(path, sifted, cleanup)
    if matches == {False} and len(extent.run_keys):
        raise _foreign_drafts(path, files)
    return drafts


def _foreign_drafts(path: Path, files: list[SubreadFile]) -> GatejaxError:
    """Returns the error for a file of drafts that match none of the subreads."""
    names = ", ".join(str(file.path) for file in files[:3])
    with closing(read_drafts(path)) as drafts:
        first = next(drafts).name
    if not movie_name(first) and not any(file.aligned_to_accessions for file in files):
        return GatejaxError(
            f"{path}: {first} is not named movie/zmw/ccs, so its ZMW is lost and its subreads cannot be found; "
            f"leave out --ccs, or {DOWNLOAD}"
        )
    return GatejaxError(f"{path}: has no draft for any ZMW of {names}; is it from another run or shard?")


def _check_references(
    file: SubreadFile,
    store: DraftStore,
    expected: Int32[np.ndarray, "references"],
    records: Records,
    drafts: list[Draft],
) -> None:
    """Refuses subreads that were aligned to a draft which is missing, or which has another length."""
    lengths = {draft.name: len(draft.sequence) for draft in drafts}
    for reference, number in {
        record.reference_name or "": record.reference_id for record in records if record.is_mapped
    }.items():
        if reference not in lengths:
            raise GatejaxError(f"{store.path}: has no draft {reference}, to which {file.path} aligns subreads")
        if lengths[reference] != expected[number]:
            raise GatejaxError(
                f"{store.path}: {reference} has {lengths[reference]} bases, "
                f"but {file.path} was aligned to a draft of {expected[number]}"
            )
