"""Basecalling, from files to reads."""

import os
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

from gatejax.errors import GatejaxError
from gatejax.frozen.format import DEFAULT_BASECALLER, FrozenModel, load_model
from gatejax.io.read_files import Record
from gatejax.nanopore.call.calling import Result, call_reads
from gatejax.nanopore.call.model import CTC, DECODERS, BasecallingModel, from_frozen
from gatejax.nanopore.call.reads import CalledRead
from gatejax.nanopore.inputs import SignalInputs
from gatejax.nanopore.outcomes import BasecallSummary, ReadOutcome
from gatejax.nanopore.outputs import COLUMNS, called_header, record_of, row_of
from gatejax.nanopore.readers.files import signal_files
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.identity import checksum_of_files
from gatejax.streaming.runs import Entries, RunFiles
from gatejax.streaming.workers import thread_count

PathLike: TypeAlias = str | os.PathLike[str]
MAX_BEAM_WIDTH = 1024


def basecall(
    inputs: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    model: PathLike | FrozenModel = DEFAULT_BASECALLER,
    *,
    threads: int | None = None,
    min_quality: float = 0,
    decoder: str | None = None,
    beam_width: int | None = None,
    chunk: str = "1/1",
    sequencing_summary: PathLike | None = None,
    resume: bool = False,
    progress: Callable[[int, int], None] | None = None,
    notice: Callable[[str], None] = warnings.warn,
    command: str | None = None,
) -> list[CalledRead] | BasecallSummary:
    """Calls the bases of nanopore signal.

    Args:
      inputs: POD5, FAST5, SLOW5 or BLOW5 files, or folders and archives that hold them at any depth.
      output: as for `polish`. It appears only when it is whole, with a summary beside it.
      model: a shipped model's name, a model's folder, or the result of `load_model`.
      threads: how many batches to work on at once. By default, one for each available core.
      min_quality: reads of a lower predicted quality are filtered out.
      decoder: "crf", "attention", or "ctc", which is the fastest. By default, the first of these that the model has.
      beam_width: of the search, for all but "ctc". By default, the model's.
      chunk: "i/N", to do only share i of N.
      sequencing_summary: a file for a row on each read, separated by tabs.
      resume: go on from where an earlier start of this run stopped, if there was one.
      progress: called with the number of reads done, and 0, since their total is unknown.
      notice: called with a message on damage, on skipped chemistries, and on signal that does not name its pore.
      command: recorded in a BAM's @PG line.

    Returns:
      The reads or, if `output` is given, a summary.

    Raises:
      GatejaxError: for a bad model or output, or inputs with no read that can be read and that the model is for.
    """
    job = _job(inputs, model, threads, min_quality, decoder, beam_width, chunk, notice)
    summary, name = BasecallSummary(damaged=job.inputs.damaged), job.inputs.model
    target, table = (None if path is None else Path(path) for path in (output, sequencing_summary))
    files = RunFiles(target, table, COLUMNS, resume)
    files.check(job.inputs.files)
    with files.claimed(summary, job.inputs.chunk, job.identify) as sinks:
        if sinks.is_finished:
            return summary
        job.inputs.survey()

        def account(outcome: ReadOutcome, row: list[object], length: int | None) -> None:
            summary.outcomes[outcome] += 1
            summary.reads, summary.bases = summary.reads + (length is not None), summary.bases + (length or 0)
            sinks.add_row(row)
            if progress:
                progress(summary.outcomes.total(), 0)

        if sinks.open_reads is None:
            reads = []
            for signal, outcome, read in job.results():
                account(outcome, row_of(signal, outcome, read), None)
                reads += [read] if read and outcome == ReadOutcome.CALLED else []
            return reads
        with (
            sinks.open_reads(lambda: called_header(job.inputs.runs, name, command)) as write,
            closing(sinks.continued(job.entries)) as entries,
        ):
            for outcome, row, fields in entries:
                record = fields and Record(*fields)
                account(ReadOutcome(outcome), row, record and len(record.sequence))
                if record:
                    write(record)
    return summary


def iter_basecalled(
    inputs: PathLike | Sequence[PathLike],
    model: PathLike | FrozenModel = DEFAULT_BASECALLER,
    *,
    threads: int | None = None,
    min_quality: float = 0,
    decoder: str | None = None,
    beam_width: int | None = None,
    chunk: str = "1/1",
    notice: Callable[[str], None] = warnings.warn,
) -> Iterator[CalledRead]:
    """Yields the reads of `basecall` one at a time, in memory that does not grow with their number."""
    job = _job(inputs, model, threads, min_quality, decoder, beam_width, chunk, notice)
    job.inputs.survey()
    with closing(job.results()) as results:
        yield from (read for _, outcome, read in results if read and outcome == ReadOutcome.CALLED)


@dataclass(frozen=True)
class _Job:
    inputs: SignalInputs
    model: BasecallingModel
    decoder: str
    beam_width: int
    threads: int
    min_quality: float
    checksum: str  # The model's.

    def identify(self) -> dict[str, Any]:
        inputs = checksum_of_files(self.inputs.files, with_names=True)
        settings = {"decoder": self.decoder, "beam_width": self.beam_width, "min_quality": self.min_quality}
        return {"command": "basecall", "inputs": inputs, "model": f"{self.inputs.model} {self.checksum}"} | settings

    def results(self, skipped: int = 0) -> Generator[Result, None, None]:
        settings = self.model, self.decoder, self.beam_width, self.threads
        with (
            closing(self.inputs.signals()) as signals,
            closing(call_reads(islice(signals, skipped, None), *settings)) as results,
        ):
            for signal, outcome, read in results:
                yield signal, ReadOutcome.LOW_QUALITY if read and read.quality < self.min_quality else outcome, read

    def entries(self, skipped: int) -> Entries:
        """Each signal's outcome, row and any record, which unlike its read hold no signal."""
        with closing(self.results(skipped)) as results:
            for signal, outcome, read in results:
                record = record_of(read, self.inputs.model) if read and outcome == ReadOutcome.CALLED else None
                yield outcome, row_of(signal, outcome, read), record


def _job(
    inputs: PathLike | Sequence[PathLike],
    model: PathLike | FrozenModel,
    threads: int | None,
    min_quality: float,
    decoder: str | None,
    beam_width: int | None,
    chunk: str,
    notice: Callable[[str], None],
) -> _Job:
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else [Path(path) for path in inputs]
    if not paths:
        raise GatejaxError("no file of signal was given")
    if not min_quality >= 0 or 0 < min_quality < 1:
        raise GatejaxError(f"the minimum quality is a Phred score (10 is 90% accuracy), not {min_quality}")
    if decoder not in (None, *DECODERS):
        raise GatejaxError(f"the decoder is {', '.join(DECODERS[:-1])} or {DECODERS[-1]}, not {decoder}")
    files, frozen = signal_files(paths), model if isinstance(model, FrozenModel) else load_model(model)
    own, name = from_frozen(frozen), Path(os.path.abspath(frozen.source)).name
    if (decoder := decoder or own.decoders[0]) not in own.decoders:
        raise GatejaxError(f"{frozen.source}: its {decoder} decoder was not trained; use --decoder {own.decoders[0]}")
    if beam_width is not None and (decoder == CTC or not 1 <= beam_width <= MAX_BEAM_WIDTH):
        raise GatejaxError(f"a beam width is from 1 to {MAX_BEAM_WIDTH}, and not for the ctc decoder")
    signals = SignalInputs(files, own.chemistries, name, Chunk.parse(chunk), notice)
    return _Job(
        signals, own, decoder, beam_width or own.beam_width, thread_count(threads), min_quality, frozen.checksum()
    )
