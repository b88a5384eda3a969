"""Finds the split of each draft, from DeepConsensus's BED file and table of contigs."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from gatejax.consensus.train.labelled import Dropped
from gatejax.errors import GatejaxError
from gatejax.io.name_index import NameIndex
from gatejax.io.tables import rows_of
from gatejax.pacbio.bam.records import zmw_name
from gatejax.training.datasets.splits import Split, Splitter, read_split_table, splitter_for_names


class Places:
    """Looks up the contig that a BED file gives for each draft, and so its split. Safe to share between threads.

    With no BED file, it splits by molecule.
    """

    def __init__(self, bed: Path | None, table: Path | None, cleanup: ExitStack) -> None:
        self.splitter, self._has_bed = Splitter(), bed is not None
        if bed is None:
            if table:
                raise GatejaxError(f"{table}: needs --truth-bed, to tell which contig each truth is from")
            return
        self._contigs = cleanup.enter_context(NameIndex[str](f"the rows of {bed}"))
        contigs = list(dict.fromkeys(contig for draft, contig in _read_bed(bed) if self._contigs.add(draft, contig)))
        if not contigs:
            raise GatejaxError(f"{bed}: has no rows")
        self.splitter = (
            read_split_table(table) if table else splitter_for_names([c for c in contigs if not c.isdigit()])
        )
        if table and not self.splitter.contigs.keys() & contigs:
            raise GatejaxError(f"{table}: names no contig of {bed}, such as {contigs[0]}")

    def split_of(self, draft: str) -> Split | Dropped:
        """Returns the split of the draft of that name, or why it has none."""
        contig = self._contigs.get(draft) if self._has_bed else ""
        if contig is None:
            return Dropped.NOT_IN_BED
        splits = self.splitter.of_bases(zmw_name(draft), contig, 0, 1)
        return Dropped.NO_SPLIT if splits is None else Split(splits[0])


def _read_bed(path: Path) -> Iterator[tuple[str, str]]:
    """Yields the draft's name and the contig of each row of a BED file."""
    for number, (contig, start, end, name, *_) in rows_of(path, 4, ("start", "chromstart", "begin")):
        if not (start.isdigit() and end.isdigit()):
            raise GatejaxError(f"{path}: line {number} is not a contig, a start, an end and a ccs read's name")
        yield name, contig
