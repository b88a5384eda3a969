"""Polishing, from files to reads."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from gatejax.errors import GatejaxError
from gatejax.frozen.format import DEFAULT_POLISHER, FrozenModel, load_model
from gatejax.pacbio.caller import Caller
from gatejax.pacbio.drafts import draft_header
from gatejax.pacbio.headers import polished_header
from gatejax.pacbio.inputs import Inputs, Skipped, open_inputs
from gatejax.pacbio.model import thaw
from gatejax.pacbio.molecule import Molecule
from gatejax.pacbio.outcomes import Outcome, Summary
from gatejax.pacbio.outputs import reserve_output
from gatejax.pacbio.reads import MODIFICATION_TAGS, Read, finish
from gatejax.streaming.atomic import refuse_overwriting
from gatejax.streaming.workers import available_cores, ordered_map

PathLike: TypeAlias = str | os.PathLike[str]
Progress: TypeAlias = Callable[[int, int], None]


def polish(
    subreads: PathLike,
    ccs: PathLike | None = None,
    output: PathLike | None = None,
    model: PathLike | FrozenModel = DEFAULT_POLISHER,
    *,
    threads: int | None = None,
    min_quality: float = 20,
    min_length: int = 0,
    evidence_only: bool = False,
    progress: Progress | None = None,
    command: str | None = None,
) -> list[Read] | Summary:
    """Polishes ccs reads with their subreads.

    Args:
      subreads: a BAM of subreads, either aligned to the drafts or unaligned.
      ccs: the drafts, as BAM, FASTA or FASTQ.
      output: a file ending in .bam, .fastq, .fq, .fasta or .fa (the text ones also with .gz), or "-" for FASTQ on
        standard output. It appears only when it is whole.
      model: a shipped model's name, a model's folder, or the result of `load_model`.
      threads: how many molecules to work on at once. By default, one for each available core.
      min_quality: reads of a lower predicted quality are filtered out.
      min_length: shorter reads are filtered out.
      evidence_only: leave the network out.
      progress: called with the number of drafts done, and their total.
      command: recorded in a BAM's @PG line.

    Returns:
      The reads or, if `output` is given, a summary.

    Raises:
      GatejaxError: for a bad input, model or output.
    """
    job = _job(subreads, ccs, model, threads, min_quality, min_length, evidence_only)
    summary = Summary()
    if output is None:
        with open_inputs(job.subreads, job.ccs) as inputs:
            return list(job.reads(inputs, summary, progress))
    refuse_overwriting(Path(output), [job.subreads, job.ccs])
    with reserve_output(Path(output)) as open_output, open_inputs(job.subreads, job.ccs) as inputs:
        header = polished_header(draft_header(job.ccs), inputs.header, inputs.drafts.groups, command)
        with open_output(header) as write, closing(job.reads(inputs, summary, progress)) as reads:
            for read in reads:
                write(read)
    return summary


def iter_polished(
    subreads: PathLike,
    ccs: PathLike | None = None,
    model: PathLike | FrozenModel = DEFAULT_POLISHER,
    *,
    threads: int | None = None,
    min_quality: float = 20,
    min_length: int = 0,
    evidence_only: bool = False,
) -> Iterator[Read]:
    """Yields the reads of `polish` one at a time, in memory that does not grow with their number."""
    job = _job(subreads, ccs, model, threads, min_quality, min_length, evidence_only)
    with open_inputs(job.subreads, job.ccs) as inputs:
        yield from job.reads(inputs, Summary(), None)


@dataclass(frozen=True)
class _Job:
    subreads: Path
    ccs: Path
    caller: Caller
    threads: int
    min_accuracy: float
    min_length: int

    def reads(self, inputs: Inputs, summary: Summary, progress: Progress | None) -> Generator[Read, None, None]:
        with closing(ordered_map(self._work, inputs.molecules(), self.threads)) as results:
            for item, outcome, read in results:
                summary.outcomes[outcome] += 1
                if progress:
                    progress(summary.molecules - summary.outcomes[Outcome.NO_DRAFT], inputs.drafts.count)
                if isinstance(item, Skipped):
                    summary.first_malformed = summary.first_malformed or item.reason
                elif read:
                    summary.reads += 1
                    summary.bases += len(read.sequence)
                    if outcome == Outcome.POLISHED and any(tag[0] in MODIFICATION_TAGS for tag in item.draft.tags):
                        summary.lost_modifications += 1
                    yield read

    def _work(self, item: Molecule | Skipped) -> tuple[Molecule | Skipped, Outcome, Read | None]:
        if isinstance(item, Skipped):
            return item, item.outcome, None
        outcome, read = finish(item, self.caller)
        if len(read.sequence) < max(self.min_length, 1):
            return item, Outcome.TOO_SHORT, None
        if 0 <= read.rq < self.min_accuracy:
            return item, Outcome.LOW_QUALITY, None
        return item, outcome, read


def _job(
    subreads: PathLike,
    ccs: PathLike | None,
    model: PathLike | FrozenModel,
    threads: int | None,
    min_quality: float,
    min_length: int,
    evidence_only: bool,
) -> _Job:
    if ccs is None:
        raise GatejaxError(
            f"{subreads}: polishing needs the ccs reads of these subreads as drafts: give them with --ccs"
        )
    if threads is not None and threads < 1:
        raise GatejaxError(f"threads must be at least 1, not {threads}")
    if not min_quality >= 0 or 0 < min_quality < 1:
        raise GatejaxError(f"the minimum quality is a Phred score (20 is 99% accuracy), not {min_quality}")
    caller = Caller(thaw(model if isinstance(model, FrozenModel) else load_model(model)), evidence_only)
    return _Job(
        Path(subreads), Path(ccs), caller, threads or available_cores(), 1 - 10 ** (-min_quality / 10), min_length
    )
