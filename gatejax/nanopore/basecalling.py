"""Basecalling, from files to reads."""

import os
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from gatejax.errors import GatejaxError
from gatejax.frozen.format import DEFAULT_BASECALLER, FrozenModel, load_model
from gatejax.nanopore.batching import call_reads
from gatejax.nanopore.decoding import ChunkCaller
from gatejax.nanopore.inputs import SignalInputs
from gatejax.nanopore.model import ATTENTION, CTC, DECODERS, BasecallingModel, thaw
from gatejax.nanopore.outputs import COLUMNS, called_header, record_of, row_of
from gatejax.nanopore.readers.files import signal_files
from gatejax.nanopore.reads import CalledRead, ReadOutcome
from gatejax.streaming.accounts import Account, check_outputs, open_table, reserve_run
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.workers import thread_count

PathLike: TypeAlias = str | os.PathLike[str]
MAX_BEAM_WIDTH = 1024


@dataclass
class BasecallSummary(Account):
    INPUTS = "signals"
    OUTCOMES = ReadOutcome

    damaged: list[str] = field(default_factory=list)  # A message for each file that could not be read to its end.

    def remarks(self) -> list[str]:
        return [f"{len(self.damaged):>12,}  damaged files; the first: {self.damaged[0]}"] if self.damaged else []

    def details(self) -> dict[str, Any]:
        return {"damaged_files": self.damaged}


def basecall(
    inputs: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    model: PathLike | FrozenModel = DEFAULT_BASECALLER,
    *,
    threads: int | None = None,
    min_quality: float = 0,
    decoder: str = ATTENTION,
    beam_width: int | None = None,
    chunk: str = "1/1",
    sequencing_summary: PathLike | None = None,
    progress: Callable[[int, int], None] | None = None,
    notice: Callable[[str], None] = warnings.warn,
    command: str | None = None,
) -> list[CalledRead] | BasecallSummary:
    """Calls the bases of nanopore signal.

    Args:
      inputs: POD5, FAST5, SLOW5 or BLOW5 files, or folders that hold them at any depth.
      output: as for `polish`. It appears only when it is whole, with a summary beside it.
      model: a shipped model's name, a model's folder, or the result of `load_model`.
      threads: how many batches to work on at once. By default, one for each available core.
      min_quality: reads of a lower predicted quality are filtered out.
      decoder: "attention", or "ctc", which is faster and less accurate.
      beam_width: of the attention decoder's search. By default, the model's.
      chunk: "i/N", to do only share i of N.
      sequencing_summary: a file for a row on each read, separated by tabs.
      progress: called with the number of reads done, and 0, since their total is unknown.
      notice: called with a message on each damaged file, and on signal that does not name its pore.
      command: recorded in a BAM's @PG line.

    Returns:
      The reads or, if `output` is given, a summary.

    Raises:
      GatejaxError: for a bad model or output, signal that the model is not for, or inputs of which none can be read.
    """
    job = _job(inputs, model, threads, min_quality, decoder, beam_width, chunk, notice)
    summary, name = BasecallSummary(damaged=job.inputs.damaged), job.inputs.model
    target, table = (None if path is None else Path(path) for path in (output, sequencing_summary))
    check_outputs(target, table, job.inputs.files)
    with ExitStack() as stack:
        add_row = stack.enter_context(open_table(table, COLUMNS)) if table else None
        open_reads = stack.enter_context(reserve_run(target, summary, job.inputs.chunk)) if target else None
        job.inputs.survey()
        reads = stack.enter_context(closing(job.reads(summary, add_row, progress)))
        if open_reads is None:
            return list(reads)
        with open_reads(lambda: called_header(job.inputs.runs, name, command)) as write:
            for read in reads:
                write(record_of(read, name))
    return summary


def iter_basecalled(
    inputs: PathLike | Sequence[PathLike],
    model: PathLike | FrozenModel = DEFAULT_BASECALLER,
    *,
    threads: int | None = None,
    min_quality: float = 0,
    decoder: str = ATTENTION,
    beam_width: int | None = None,
    chunk: str = "1/1",
    notice: Callable[[str], None] = warnings.warn,
) -> Iterator[CalledRead]:
    """Yields the reads of `basecall` one at a time, in memory that does not grow with their number."""
    job = _job(inputs, model, threads, min_quality, decoder, beam_width, chunk, notice)
    job.inputs.survey()
    yield from job.reads(BasecallSummary(), None, None)


@dataclass(frozen=True)
class _Job:
    inputs: SignalInputs
    model: BasecallingModel
    decoder: str
    beam_width: int
    threads: int
    min_quality: float

    def reads(
        self, summary: BasecallSummary, add_row: Callable | None, progress: Callable[[int, int], None] | None
    ) -> Generator[CalledRead, None, None]:
        caller, curve = ChunkCaller(self.model, self.decoder, self.beam_width), self.model.curves[self.decoder]
        with (
            closing(self.inputs.signals()) as signals,
            closing(call_reads(signals, caller, curve, self.threads)) as results,
        ):
            for signal, outcome, read in results:
                outcome = ReadOutcome.LOW_QUALITY if read and read.quality < self.min_quality else outcome
                summary.outcomes[outcome] += 1
                if add_row:
                    add_row(row_of(signal, outcome, read))
                if progress:
                    progress(summary.outcomes.total(), 0)
                if read and outcome == ReadOutcome.CALLED:
                    summary.reads += 1
                    summary.bases += len(read.sequence)
                    yield read


def _job(
    inputs: PathLike | Sequence[PathLike],
    model: PathLike | FrozenModel,
    threads: int | None,
    min_quality: float,
    decoder: str,
    beam_width: int | None,
    chunk: str,
    notice: Callable[[str], None],
) -> _Job:
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else [Path(path) for path in inputs]
    if not paths:
        raise GatejaxError("no file of signal was given")
    if not min_quality >= 0 or 0 < min_quality < 1:
        raise GatejaxError(f"the minimum quality is a Phred score (10 is 90% accuracy), not {min_quality}")
    if decoder not in DECODERS:
        raise GatejaxError(f"the decoder is {' or '.join(DECODERS)}, not {decoder}")
    if beam_width is not None and (decoder == CTC or not 1 <= beam_width <= MAX_BEAM_WIDTH):
        raise GatejaxError(f"a beam width is from 1 to {MAX_BEAM_WIDTH}, and only for the attention decoder")
    files, frozen = signal_files(paths), model if isinstance(model, FrozenModel) else load_model(model)
    own, name = thaw(frozen), Path(os.path.abspath(frozen.source)).name
    if decoder not in own.curves:
        raise GatejaxError(
            f"{frozen.source}: its {decoder} decoder was not trained; use --decoder {next(iter(own.curves), '')}"
        )
    signals = SignalInputs(files, own.chemistries, name, Chunk.parse(chunk), notice)
    return _Job(signals, own, decoder, beam_width or own.beam_width, thread_count(threads), min_quality)
