"""Checks, locks and claims the files of one run of `polish` or `basecall`: its reads, table, summary and journal."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from gatejax.errors import GatejaxError
from gatejax.io.atomic import atomic_path, refuse_overwriting, remove_partials
from gatejax.io.bam import open_bam, records_of
from gatejax.io.descriptions import differences
from gatejax.io.fastx import read_fastx
from gatejax.io.read_files import STANDARD_OUTPUT, BamPath, Open, format_of, is_bam
from gatejax.streaming.accounts import Account, open_table, read_account, reserve_run, summary_paths
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.journal import Journal, changed, journal_path, open_journal
from gatejax.version import __version__

AddRow: TypeAlias = Callable[[Iterable[object]], object]


@dataclass
class Sinks:
    """Where a run's results go, once its files are claimed."""

    is_finished: bool = False  # Whether an earlier start finished the run, so that there is nothing to do.
    add_row: AddRow | None = None  # None if there is no table.
    open_reads: Open | None = None  # None if the reads are returned to the caller.
    journal: Journal | None = None  # None unless the output is a file.


@dataclass(frozen=True)
class RunFiles:
    """The files that a run is asked to write. With no `output`, its reads are returned to the caller."""

    output: Path | None
    table: Path | None = None
    columns: Sequence[str] = ()
    resume: bool = False
    index: str = ""  # The suffix of the index beside a BAM, which `bam_path` writes.
    bam_path: BamPath = atomic_path
    threads: int = 1  # All but one of them compress the output.

    @property
    def _written(self) -> list[Path]:
        """The output, then its index, summaries and journal. It is empty unless the output is a file."""
        if (output := self.output) is None or str(output) == STANDARD_OUTPUT or not output.name:
            return []
        return [output, output.with_name(output.name + self.index), *summary_paths(output), journal_path(output)]

    def check(self, inputs: Sequence[Path]) -> None:
        """Refuses a run in which one file would replace another, or an input."""
        table, written = self.table, self._written
        if table and (str(table) == STANDARD_OUTPUT or table.resolve() in [path.resolve() for path in written]):
            raise GatejaxError(f"{table}: the table needs a file of its own")
        if self.resume and not written:
            raise GatejaxError("only a run whose output is a file can be resumed")
        for path in filter(None, [*written, table]):
            refuse_overwriting(path, inputs)

    @contextmanager
    def locked(self, identity: dict[str, Any]) -> Iterator[Journal]:
        """Keeps other runs from the output, removes the partial files of killed ones, and yields the journal."""
        with open_journal(self._written[0], identity, self.resume) as journal:
            for path in self._written:
                remove_partials(path)
            yield journal

    @contextmanager
    def claimed(self, account: Account, chunk: Chunk, identify: Callable[[], dict[str, Any]]) -> Iterator[Sinks]:
        """Claims every file of the run before any work is done, and yields the means to write them.

        `identify` returns all that decides the reads, except the version and the chunk.
        """
        with ExitStack() as stack:
            sinks, identity = Sinks(), {}
            if self.output and self._written:
                identity = json.loads(
                    json.dumps({"gatejax": __version__} | identify(), default=lambda scalar: scalar.item())
                )
                journal = stack.enter_context(self.locked(identity | {"chunk": str(chunk)}))
                if self.resume and not journal.is_begun and self._is_finished(account, identity, chunk):
                    yield Sinks(is_finished=True)
                    return
                sinks.journal = journal
            if self.table:
                sinks.add_row = stack.enter_context(
                    open_table(self.table, self.columns, next(iter(self._written), None))
                )
            if self.output:
                sinks.open_reads = stack.enter_context(
                    reserve_run(self.output, account, chunk, identity, self.bam_path, self.threads)
                )
            yield sinks

    def _is_finished(self, account: Account, identity: dict[str, Any], chunk: Chunk) -> bool:
        """Returns whether an earlier start of this run left every file whole, and if so fills in the account."""
        output = self._written[0]
        if not (output.exists() and summary_paths(output).json.exists()):
            return False
        stored = read_account(output)
        if changes := differences(stored["run"] | {"chunk": stored["chunk"]}, identity | {"chunk": str(chunk)}):
            raise changed(output, changes)
        index = output.with_name(output.name + self.index) if is_bam(output) else None
        if not all(path.exists() for path in filter(None, [index, *summary_paths(output), self.table])):
            return False
        if _bases_in(output, self.threads) != stored["bases"]:
            return False
        account.absorb(stored)
        return True


def _bases_in(path: Path, threads: int) -> int | None:
    """Returns the number of bases in a file of reads, or None if the file is damaged."""
    with suppress(GatejaxError):
        if (kind := format_of(path)) != "BAM":
            return sum(len(read.sequence) for read in read_fastx(path, kind == "FASTQ"))
        with open_bam(path, threads) as bam:
            return sum(record.query_length for record in records_of(bam, path))
    return None
