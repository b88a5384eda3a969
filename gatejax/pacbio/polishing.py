"""Polishing, from files to reads."""

import os
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

from gatejax.consensus.call.qualities import MAX_QUALITY
from gatejax.consensus.molecule import MAX_DRAFT_LENGTH
from gatejax.errors import GatejaxError
from gatejax.frozen.format import DEFAULT_POLISHER, FrozenModel, load_model
from gatejax.io.kinds import kind_of
from gatejax.io.read_files import is_bam
from gatejax.pacbio.bam.drafts import draft_header
from gatejax.pacbio.bam.headers import GroupKey, expected_groups, polished_header
from gatejax.pacbio.bam.pbi import index_path, indexed_bam_path
from gatejax.pacbio.bam.subread_files import bam_paths, require_kinetics
from gatejax.pacbio.failures import polish_or_count, with_few_failures
from gatejax.pacbio.inputs import Inputs, Item, open_inputs
from gatejax.pacbio.outcomes import Outcome, Summary, ZmwResult
from gatejax.pacbio.outputs import COLUMNS, record_of, row_of
from gatejax.pacbio.polisher import Polisher, Result
from gatejax.pacbio.reads import Read
from gatejax.pacbio.settings import Settings, quality_threshold
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.identity import checksum_of_files
from gatejax.streaming.journal import Entry
from gatejax.streaming.runs import Entries, RunFiles, Sinks
from gatejax.streaming.workers import ordered_map, thread_count

PathLike: TypeAlias = str | os.PathLike[str]
Progress: TypeAlias = Callable[[int, int], None]


def polish(
    subreads: PathLike | Sequence[PathLike],
    ccs: PathLike | None = None,
    output: PathLike | None = None,
    model: PathLike | FrozenModel = DEFAULT_POLISHER,
    *,
    threads: int | None = None,
    min_quality: float | None = None,
    min_rq: float | None = None,
    min_length: int = 0,
    max_length: int = MAX_DRAFT_LENGTH,
    min_passes: int | None = None,
    by_strand: bool = False,
    hd_finder: bool = False,
    hifi_kinetics: bool = False,
    evidence_only: bool = False,
    chunk: str = "1/1",
    table: PathLike | None = None,
    resume: bool = False,
    limit: int | None = None,
    max_base_quality: int = MAX_QUALITY,
    progress: Progress | None = None,
    command: str | None = None,
) -> list[Read] | Summary:
    """Makes HiFi reads from subreads.

    Args:
      subreads: a BAM, CRAM, SAM, FASTQ, FASTA or SubreadSet XML, or several. With `ccs`, they may be aligned to it.
      ccs: drafts to polish, as BAM, FASTA or FASTQ. By default, gatejax makes its own.
      output: a file ending in .bam, .fastq, .fq, .fasta or .fa (the text ones also with .gz), or "-" for FASTQ on
        standard output. It appears only when it is whole, with a summary beside it, and for a BAM a .pbi.
      model: a shipped model's name, a model's folder, or the result of `load_model`.
      threads: how many molecules to work on at once. By default, one for each available core.
      min_quality: reads of a lower predicted quality are filtered out. By default, 20.
      min_rq: the same threshold as an accuracy, as ccs takes it: 0.99 is Q20, and 0 or -1 keeps every read.
      min_length: shorter reads are filtered out.
      max_length: ZMWs with a longer draft are skipped. It is at most 200,000, and 0 means that too.
      min_passes: molecules of fewer full passes give no read. By default 3, and no limit for a draft from `ccs`.
      by_strand: make a read from each strand's own passes.
      hd_finder: do that only for heteroduplexes, the ZMWs whose strands differ.
      hifi_kinetics: add the mean kinetics of each strand as tags.
      evidence_only: leave the network out.
      chunk: "i/N", to do only share i of N.
      table: a file for a row on each molecule, separated by tabs.
      resume: go on from where an earlier start of this run stopped, if there was one.
      limit: stop after so many molecules.
      max_base_quality: cap the qualities that are written. `rq` and the filter go by the uncapped ones.
      progress: called with the number of molecules done (with `ccs`, of drafts) and their total, or 0 if unknown.
      command: recorded in a BAM's @PG line.

    Returns:
      The reads or, if `output` is given, a summary. A ZMW that raises an unexpected exception is skipped, and named
      in the summary or else in a RuntimeWarning.

    Raises:
      GatejaxError: for a bad input, model or output, or if over 1% of the ZMWs raise an unexpected exception.
    """
    settings = Settings(
        quality_threshold(min_quality, min_rq), min_length, min_passes, by_strand, hifi_kinetics, evidence_only,
        max_base_quality, max_length, hd_finder,
    )  # fmt: skip
    job, summary = _job(subreads, ccs, model, threads, chunk, settings, limit), Summary()
    target, table_path = (None if path is None else Path(path) for path in (output, table))
    if target and hifi_kinetics and not is_bam(target):
        raise GatejaxError(f"{target}: only a .bam can hold kinetics")
    files, paths = RunFiles(target, table_path, COLUMNS, resume, ".pbi", indexed_bam_path), job.paths()
    files.check([*paths, *map(index_path, paths)])
    with files.claimed(summary, job.chunk, partial(job.identify, paths)) as sinks, ExitStack() as stack:
        if sinks.is_finished:
            return summary
        inputs, groups = stack.enter_context(job.open()), set[GroupKey]()

        def reads() -> Iterator[Read]:
            done, total = 0, inputs.total() if progress else 0
            zmws = stack.enter_context(closing(job.journalled(inputs, sinks)))
            for results in with_few_failures(zmws, partial(job.total, inputs)):
                done += results[0][0].outcome != Outcome.NO_DRAFT
                if progress:
                    progress(done, total)
                for zmw_result, read in results:
                    if target is None:
                        _warn_of_failure(zmw_result)
                    summary.add(zmw_result)
                    sinks.add_row(row_of(zmw_result))
                    yield from [read] if read else []

        if sinks.open_reads is None:
            return list(reads())
        with sinks.open_reads(job.header(inputs, groups, command)) as write:
            for read in reads():
                write(record_of(read, groups))
    return summary


def iter_polished(
    subreads: PathLike | Sequence[PathLike],
    ccs: PathLike | None = None,
    model: PathLike | FrozenModel = DEFAULT_POLISHER,
    *,
    threads: int | None = None,
    min_quality: float | None = None,
    min_rq: float | None = None,
    min_length: int = 0,
    max_length: int = MAX_DRAFT_LENGTH,
    min_passes: int | None = None,
    by_strand: bool = False,
    hd_finder: bool = False,
    hifi_kinetics: bool = False,
    evidence_only: bool = False,
    chunk: str = "1/1",
) -> Iterator[Read]:
    """Yields the reads of `polish` one at a time, in memory that does not grow with their number."""
    settings = Settings(
        quality_threshold(min_quality, min_rq), min_length, min_passes, by_strand, hifi_kinetics, evidence_only,
        max_length=max_length, hd_finder=hd_finder,
    )  # fmt: skip
    job = _job(subreads, ccs, model, threads, chunk, settings)
    with job.open() as inputs, closing(job.results(inputs.tasks())) as zmws:
        for zmw_result, read in chain.from_iterable(with_few_failures(zmws, inputs.total)):
            _warn_of_failure(zmw_result)
            yield from [read] if read else []


@dataclass(frozen=True)
class _Job:
    subreads: list[Path]
    ccs: Path | None
    chunk: Chunk
    polisher: Polisher
    threads: int
    checksum: str  # The model's.
    limit: int | None

    def paths(self) -> list[Path]:
        """Of every input. Each is checked to be a file."""
        drafts = [self.ccs] if self.ccs and kind_of(self.ccs) else []
        return list(dict.fromkeys([*self.subreads, *(path for path, _ in bam_paths(self.subreads)), *drafts]))

    def identify(self, paths: list[Path]) -> dict[str, Any]:
        given = {"command": "polish", "inputs": checksum_of_files(paths), "model": self.checksum, "limit": self.limit}
        return given | self.polisher.settings.recorded()

    def open(self) -> AbstractContextManager[Inputs]:
        if self.polisher.settings.hifi_kinetics:
            require_kinetics(self.subreads)
        return open_inputs(self.subreads, self.ccs, self.chunk)

    def header(self, inputs: Inputs, met: set[GroupKey], command: str | None) -> Callable[[], str]:
        """With the expected read groups, and any that have been `met` by the time that it is called."""
        settings, drafts = self.polisher.settings, draft_header(self.ccs) if self.ccs else []
        of_drafts = inputs.drafts.groups if inputs.drafts else None
        groups = expected_groups(drafts, inputs.header, of_drafts, settings.by_strand, settings.hd_finder)
        make = partial(polished_header, drafts, inputs.header, command=command, kinetics=settings.hifi_kinetics)
        return lambda: make(groups | met)

    def total(self, inputs: Inputs) -> int:
        """The number of ZMWs to do, or 0 if it is unknown."""
        return min(inputs.total(), self.limit) if self.limit else inputs.total()

    def results(self, tasks: Iterable[Callable[[], Item]]) -> Generator[list[Result], None, None]:
        return ordered_map(partial(polish_or_count, self.polisher), tasks, self.threads)

    def journalled(self, inputs: Inputs, sinks: Sinks) -> Generator[list[Result], None, None]:
        """Each ZMW's results, from the journal where it has them.

        A ZMW that had an internal error is tried again, since the machine may have been the cause.
        """
        tasks = enumerate(islice(inputs.tasks(), self.limit))

        def entries(first: int) -> Entries:
            with closing(self.results(task for number, task in tasks if number >= first)) as zmws:
                yield from map(_entry_of, zmws)

        def retried(number: int, entry: Entry) -> Entry:
            if entry[0][0]["outcome"] != Outcome.INTERNAL_ERROR:
                return entry
            return _entry_of(polish_or_count(self.polisher, next(task for at, task in tasks if at == number)))

        with closing(sinks.continued(entries, retried)) as recorded:
            yield from map(_results_of, recorded)


def _entry_of(results: list[Result]) -> Entry:
    return [(vars(zmw_result), read and vars(read)) for zmw_result, read in results]


def _results_of(entry: Entry) -> list[Result]:
    return [
        (ZmwResult(**zmw_result | {"outcome": Outcome(zmw_result["outcome"])}), read and Read(**read))
        for zmw_result, read in entry
    ]


def _warn_of_failure(zmw_result: ZmwResult) -> None:
    """Names a ZMW with an internal error to a caller who gets no summary."""
    if zmw_result.outcome == Outcome.INTERNAL_ERROR:  # `warnings.warn` would remember every message.
        warnings.warn_explicit(f"{zmw_result.outcome}: {zmw_result.explanation}", RuntimeWarning, __file__, 0, __name__)


def _job(
    subreads: PathLike | Sequence[PathLike],
    ccs: PathLike | None,
    model: PathLike | FrozenModel,
    threads: int | None,
    chunk: str,
    settings: Settings,
    limit: int | None = None,
) -> _Job:
    paths = [Path(subreads)] if isinstance(subreads, str | os.PathLike) else [Path(path) for path in subreads]
    if not paths:
        raise GatejaxError("no file of subreads was given")
    if limit is not None and limit < 1:
        raise GatejaxError(f"the limit must be at least 1, not {limit}")
    frozen, drafts = model if isinstance(model, FrozenModel) else load_model(model), None if ccs is None else Path(ccs)
    polisher = Polisher(frozen, settings)
    return _Job(paths, drafts, Chunk.parse(chunk), polisher, thread_count(threads), frozen.checksum(), limit)
