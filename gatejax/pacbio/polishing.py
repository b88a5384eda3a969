"""Polishing, from files to reads."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

from gatejax.errors import GatejaxError
from gatejax.frozen.format import DEFAULT_POLISHER, FrozenModel, load_model
from gatejax.pacbio.drafts import draft_header
from gatejax.pacbio.headers import GroupKey, expected_groups, polished_header
from gatejax.pacbio.inputs import Inputs, open_inputs
from gatejax.pacbio.outcomes import Fate, Outcome, Summary
from gatejax.pacbio.outputs import STANDARD_OUTPUT, is_bam, reserve_output
from gatejax.pacbio.pbi import index_path
from gatejax.pacbio.polisher import Polisher, Settings
from gatejax.pacbio.reads import Read
from gatejax.pacbio.reports import open_table, reserve_summary, summary_paths
from gatejax.pacbio.subread_files import bam_paths, require_kinetics
from gatejax.streaming.atomic import refuse_overwriting
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.workers import available_cores, ordered_map

PathLike: TypeAlias = str | os.PathLike[str]
Progress: TypeAlias = Callable[[int, int], None]


def polish(
    subreads: PathLike | Sequence[PathLike],
    ccs: PathLike | None = None,
    output: PathLike | None = None,
    model: PathLike | FrozenModel = DEFAULT_POLISHER,
    *,
    threads: int | None = None,
    min_quality: float = 20,
    min_length: int = 0,
    min_passes: int | None = None,
    by_strand: bool = False,
    hifi_kinetics: bool = False,
    evidence_only: bool = False,
    chunk: str = "1/1",
    table: PathLike | None = None,
    progress: Progress | None = None,
    command: str | None = None,
) -> list[Read] | Summary:
    """Makes HiFi reads from subreads.

    Args:
      subreads: a BAM of subreads or a SubreadSet XML, or several. With `ccs`, they may be aligned to it.
      ccs: drafts to polish, as BAM, FASTA or FASTQ. By default, gatejax makes its own.
      output: a file ending in .bam, .fastq, .fq, .fasta or .fa (the text ones also with .gz), or "-" for FASTQ on
        standard output. It appears only when it is whole, with a summary beside it, and for a BAM a .pbi.
      model: a shipped model's name, a model's folder, or the result of `load_model`.
      threads: how many molecules to work on at once. By default, one for each available core.
      min_quality: reads of a lower predicted quality are filtered out.
      min_length: shorter reads are filtered out.
      min_passes: molecules of fewer full passes give no read. By default 3, and no limit for a draft from `ccs`.
      by_strand: make a read from each strand's own passes.
      hifi_kinetics: add the mean kinetics of each strand as tags.
      evidence_only: leave the network out.
      chunk: "i/N", to do only share i of N.
      table: a file for a row on each molecule, separated by tabs.
      progress: called with the number of molecules done (with `ccs`, of drafts) and their total, or 0 if unknown.
      command: recorded in a BAM's @PG line.

    Returns:
      The reads or, if `output` is given, a summary.

    Raises:
      GatejaxError: for a bad input, model or output.
    """
    settings = Settings(min_quality, min_length, min_passes, by_strand, hifi_kinetics, evidence_only)
    job, summary = _job(subreads, ccs, model, threads, chunk, settings), Summary()
    target, table_path = (None if path is None else Path(path) for path in (output, table))
    job.check_outputs(target, table_path)
    with ExitStack() as stack:
        accounts: list[Callable[[Fate], object]] = [summary.add]
        accounts += [stack.enter_context(open_table(table_path))] if table_path else []
        if target is None:
            return list(job.reads(stack.enter_context(job.open()), accounts, progress))
        afterwards = stack.enter_context(ExitStack())  # The summary appears only once the reads have.
        open_output, write_summary = stack.enter_context(reserve_output(target)), None
        if str(target) != STANDARD_OUTPUT:
            write_summary = afterwards.enter_context(reserve_summary(target, job.chunk))
        inputs = stack.enter_context(job.open())
        with open_output(job.header(inputs, command)) as write, closing(job.reads(inputs, accounts, progress)) as reads:
            for read in reads:
                write(read)
        if write_summary:
            write_summary(summary)
    return summary


def iter_polished(
    subreads: PathLike | Sequence[PathLike],
    ccs: PathLike | None = None,
    model: PathLike | FrozenModel = DEFAULT_POLISHER,
    *,
    threads: int | None = None,
    min_quality: float = 20,
    min_length: int = 0,
    min_passes: int | None = None,
    by_strand: bool = False,
    hifi_kinetics: bool = False,
    evidence_only: bool = False,
    chunk: str = "1/1",
) -> Iterator[Read]:
    """Yields the reads of `polish` one at a time, in memory that does not grow with their number."""
    settings = Settings(min_quality, min_length, min_passes, by_strand, hifi_kinetics, evidence_only)
    job = _job(subreads, ccs, model, threads, chunk, settings)
    with job.open() as inputs:
        yield from job.reads(inputs, [], None)


@dataclass(frozen=True)
class _Job:
    subreads: list[Path]
    ccs: Path | None
    chunk: Chunk
    polisher: Polisher
    threads: int

    def check_outputs(self, output: Path | None, table: Path | None) -> None:
        if output and self.polisher.settings.hifi_kinetics and not is_bam(output):
            raise GatejaxError(f"{output}: only a .bam can hold kinetics")
        is_file = output is not None and str(output) != STANDARD_OUTPUT and output.name
        written = [output, index_path(output), *summary_paths(output)] if output and is_file else []
        if table and (str(table) == STANDARD_OUTPUT or table.resolve() in [path.resolve() for path in written]):
            raise GatejaxError(f"{table}: the table needs a file of its own")
        bams = [path for path, _ in bam_paths(self.subreads)]
        for path in filter(None, [*written, table]):
            refuse_overwriting(path, filter(None, [*self.subreads, *bams, *map(index_path, bams), self.ccs]))

    def open(self) -> AbstractContextManager[Inputs]:
        if self.polisher.settings.hifi_kinetics:
            require_kinetics(self.subreads)
        return open_inputs(self.subreads, self.ccs, self.chunk)

    def header(self, inputs: Inputs, command: str | None) -> Callable[[set[GroupKey]], str]:
        """Takes the read groups that turned up besides the expected ones."""
        settings, drafts = self.polisher.settings, draft_header(self.ccs) if self.ccs else []
        of_drafts = inputs.drafts.groups if inputs.drafts else None
        groups = expected_groups(drafts, inputs.header, of_drafts, settings.by_strand)
        make = partial(polished_header, drafts, inputs.header, command=command, kinetics=settings.hifi_kinetics)
        return lambda more: make(groups | more)

    def reads(
        self, inputs: Inputs, accounts: Sequence[Callable[[Fate], object]], progress: Progress | None
    ) -> Generator[Read, None, None]:
        done, total = 0, inputs.total() if progress else 0
        with closing(ordered_map(self.polisher, inputs.molecules(), self.threads)) as molecules:
            for results in molecules:
                done += results[0][0].outcome != Outcome.NO_DRAFT
                if progress:
                    progress(done, total)
                for fate, read in results:
                    for account in accounts:
                        account(fate)
                    yield from [read] if read else []


def _job(
    subreads: PathLike | Sequence[PathLike],
    ccs: PathLike | None,
    model: PathLike | FrozenModel,
    threads: int | None,
    chunk: str,
    settings: Settings,
) -> _Job:
    paths = [Path(subreads)] if isinstance(subreads, str | os.PathLike) else [Path(path) for path in subreads]
    if not paths:
        raise GatejaxError("no file of subreads was given")
    if threads is not None and threads < 1:
        raise GatejaxError(f"threads must be at least 1, not {threads}")
    polisher = Polisher(model if isinstance(model, FrozenModel) else load_model(model), settings)
    return _Job(paths, None if ccs is None else Path(ccs), Chunk.parse(chunk), polisher, threads or available_cores())
