"""Takes each read from its signal to its bases: scale, fit to the levels, call in chunks, join and finish."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from gatejax.nanopore.call.batching import map_chunks
from gatejax.nanopore.call.decoding import ChunkCaller
from gatejax.nanopore.call.joining import chunk_starts, join
from gatejax.nanopore.call.level_fitting import Prober, fitted, probe_starts
from gatejax.nanopore.call.model import CTC, BasecallingModel
from gatejax.nanopore.call.reads import CalledRead, finish
from gatejax.nanopore.outcomes import ReadOutcome
from gatejax.nanopore.signal.scaling import Scaled, Scaling, scale
from gatejax.nanopore.signal.signals import Signal

LEAST_SAMPLES, MOST_SAMPLES = 200, 100_000_000

Result: TypeAlias = tuple[Signal, ReadOutcome, CalledRead | None]


class ScaledRead(NamedTuple):
    """A read that is ready to be called, or the reason why it is skipped."""

    signal: Signal
    scaled: Scaled | None
    outcome: ReadOutcome = ReadOutcome.CALLED


def call_reads(
    signals: Iterable[tuple[Signal, ReadOutcome | None]],
    model: BasecallingModel,
    decoder: str,
    width: int,
    threads: int,
) -> Generator[Result, None, None]:
    """Basecalls signals, each given with any reason to skip it, and yields their results in the same order."""
    caller = ChunkCaller(model, decoder, width)

    def starts(read: ScaledRead) -> list[int]:
        return chunk_starts(len(read.scaled.counts), caller.overlap) if read.scaled else []

    with (
        closing(scale_reads(signals, model, decoder, threads)) as reads,
        closing(map_chunks(caller, ((read, read.scaled, starts(read)) for read in reads), threads)) as results,
    ):
        for read, calls in results:
            if not read.scaled:
                yield read.signal, read.outcome, None
                continue
            called = finish(read.signal, read.scaled, join(calls, starts(read)), model.curves[decoder])
            yield (read.signal, read.outcome, called) if called.sequence else (read.signal, ReadOutcome.NO_BASES, None)


def scale_reads(
    signals: Iterable[tuple[Signal, ReadOutcome | None]], model: BasecallingModel, decoder: str, threads: int
) -> Generator[ScaledRead, None, None]:
    """Scales each signal as the model's training reads were. For speed, the CTC decoder does without a first call."""
    reads = (_skipped(signal, outcome) if outcome else _scaled(signal, model.scaling) for signal, outcome in signals)
    if model.scaling != Scaling.LEVELS or decoder == CTC:
        yield from reads
        return
    prober = Prober(ChunkCaller(model, CTC if CTC in model.curves else model.decoders[0], model.beam_width))
    probed = ((read, read.scaled, probe_starts(len(read.scaled.counts)) if read.scaled else []) for read in reads)
    with closing(map_chunks(prober, probed, threads)) as results:
        for read, probes in results:
            yield read._replace(scaled=fitted(read.scaled, probes)) if read.scaled else read


def _scaled(signal: Signal, scaling: Scaling) -> ScaledRead:
    if not LEAST_SAMPLES <= len(signal.raw) <= MOST_SAMPLES:
        return _skipped(signal, ReadOutcome.NO_SIGNAL if len(signal.raw) < LEAST_SAMPLES else ReadOutcome.TOO_LONG)
    if (scaled := scale(signal.raw, scaling)) is None:
        return _skipped(signal, ReadOutcome.CONSTANT)
    return (
        ScaledRead(signal, scaled) if len(scaled.counts) >= LEAST_SAMPLES else _skipped(signal, ReadOutcome.NO_SIGNAL)
    )


def _skipped(signal: Signal, outcome: ReadOutcome) -> ScaledRead:
    """Returns a skipped read without its samples: thousands may wait their turn, and only their lengths are needed."""
    return ScaledRead(replace(signal, raw=np.broadcast_to(np.int16(0), signal.raw.shape)), None, outcome)
