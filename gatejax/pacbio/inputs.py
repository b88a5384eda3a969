"""Streams molecules from a BAM of subreads and a file of drafts."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import pysam
from jaxtyping import Int32

from gatejax.errors import GatejaxError
from gatejax.pacbio.bam import header_lines, open_bam, records_of
from gatejax.pacbio.draft_store import DraftStore
from gatejax.pacbio.headers import description_of, fields_of, strand_of
from gatejax.pacbio.molecule import Draft, Molecule
from gatejax.pacbio.outcomes import Outcome
from gatejax.pacbio.records import molecule_name, movie_name, pass_of, sn_of, subread_of

MAX_DRAFT_LENGTH = 200_000


@dataclass(frozen=True)
class Skipped:
    outcome: Outcome
    reason: str = ""


@dataclass(frozen=True)
class Inputs:
    path: Path
    bam: pysam.AlignmentFile
    header: list[str]
    reference_lengths: Int32[np.ndarray, "references"]  # By number: a lookup by name would hash millions.
    drafts: DraftStore

    def molecules(self, wanted: Callable[[str], bool] = lambda _: True) -> Iterator[Molecule | Skipped]:
        """In the subreads' order, then the drafts that had none. `wanted` chooses by `movie/hole`."""
        any_subreads = any_aligned = any_matched = False
        for name, group in groupby(self._own_records(), _molecule_of):
            records = list(group)
            aligned = [record for record in records if not record.is_unmapped]
            any_subreads, any_aligned = True, any_aligned or bool(aligned)
            if not self.drafts.first_visit(name):
                if any_aligned and not aligned:
                    continue  # Sorting puts the subreads that did not align at the end.
                raise GatejaxError(
                    f"{self.path}: the subreads of {name} are not together; sort them by name (samtools sort -n)"
                )
            drafts = self.drafts.take(name)
            self._check_references(aligned, drafts)
            any_matched = any_matched or bool(drafts)
            if wanted(name):
                yield from [_molecule(draft, records) for draft in drafts] or [Skipped(Outcome.NO_DRAFT)]
        if any_subreads and self.drafts.count and not any_matched:
            raise GatejaxError(
                f"{self.drafts.path}: has no draft for any molecule of {self.path}; is it from another run or shard?"
            )
        yield from (Molecule(draft) for draft in self.drafts.untaken() if wanted(molecule_name(draft.name)))

    def _own_records(self) -> Iterator[pysam.AlignedSegment]:
        """Leaves out secondary alignments, and subreads that a general aligner put on another molecule's draft."""
        for record in records_of(self.bam, self.path):
            name, owner = record.query_name or "", _molecule_of(record)
            if name.split("/")[2:3] == ["ccs"]:
                raise GatejaxError(f"{self.path}: holds ccs reads ({name}), not subreads")
            if not record.is_secondary and not (
                movie_name(name) and movie_name(owner) and molecule_name(name) != owner
            ):
                yield record

    def _check_references(self, aligned: list[pysam.AlignedSegment], drafts: list[Draft]) -> None:
        lengths = {draft.name: len(draft.sequence) for draft in drafts}
        for reference, number in {record.reference_name or "": record.reference_id for record in aligned}.items():
            if reference not in lengths:
                raise GatejaxError(
                    f"{self.drafts.path}: has no draft {reference}, to which {self.path} aligns subreads"
                )
            if lengths[reference] != (expected := self.reference_lengths[number]):
                raise GatejaxError(
                    f"{self.drafts.path}: {reference} has {lengths[reference]} bases, "
                    f"but {self.path} was aligned to a draft of {expected}"
                )


@contextmanager
def open_inputs(subreads: Path, ccs: Path) -> Iterator[Inputs]:
    with ExitStack() as cleanup:
        bam = cleanup.enter_context(open_bam(subreads))
        header = header_lines(bam)
        kinds = {description_of(group).get("READTYPE", "SUBREAD") for group in fields_of(header, "@RG")}
        if kinds and "SUBREAD" not in kinds:
            raise GatejaxError(f"{subreads}: holds {' and '.join(sorted(kinds))} reads, not subreads")
        try:
            yield Inputs(subreads, bam, header, np.array(bam.lengths, np.int32), DraftStore(ccs, cleanup))
        except sqlite3.OperationalError as error:
            raise GatejaxError(
                f"{ccs}: cannot index the drafts in the temporary folder ({error}); set TMPDIR"
            ) from error


def _molecule_of(record: pysam.AlignedSegment) -> str:
    return molecule_name((record.query_name if record.is_unmapped else record.reference_name) or "")


def _molecule(draft: Draft, records: list[pysam.AlignedSegment]) -> Molecule | Skipped:
    if len(draft.sequence) > MAX_DRAFT_LENGTH:
        return Skipped(Outcome.TOO_LONG)
    aligned = [record for record in records if not record.is_unmapped and record.reference_name == draft.name]
    try:
        passes = [pass_of(record, len(draft.sequence)) for record in aligned]
    except ValueError as error:
        return Skipped(Outcome.MALFORMED, str(error))
    unaligned = [] if aligned else [subread_of(record) for record in records if not record.is_supplementary]
    return Molecule(draft, passes, unaligned, sn_of(records[0]), single_strand=bool(strand_of(draft.name)))
