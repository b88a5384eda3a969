"""Streams reads through the network, in batches of chunks that run across reads."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
from jaxtyping import Float, Float32

from gatejax.nanopore.decoding import BATCH, CHUNK, Call, ChunkCaller
from gatejax.nanopore.joining import chunk_starts, join
from gatejax.nanopore.outcomes import ReadOutcome
from gatejax.nanopore.reads import CalledRead, finish
from gatejax.nanopore.scaling import Scaled, scale
from gatejax.nanopore.signals import Signal
from gatejax.streaming.workers import ordered_map

LEAST_SAMPLES, MOST_SAMPLES = 200, 100_000_000
_MOST_WAITING = 1000  # Reads that have no chunk, before a batch is sent as it is.

Result: TypeAlias = tuple[Signal, ReadOutcome, CalledRead | None]


@dataclass
class _Pending:
    signal: Signal
    scaled: Scaled | ReadOutcome
    starts: list[int]
    calls: list[Call] = field(default_factory=list)


def call_reads(
    signals: Iterable[tuple[Signal, ReadOutcome | None]],
    caller: ChunkCaller,
    curve: Float[np.ndarray, "knot"],
    threads: int,
) -> Generator[Result, None, None]:
    """Takes each signal with its outcome, or None if it is to be called, and gives the results in the same order."""
    pending: deque[_Pending] = deque()

    def batches() -> Iterator[list[tuple[_Pending, Float32[np.ndarray, "sample"]]]]:
        batch, waiting = [], 0
        for signal, outcome in signals:
            scaled = outcome or _scaled(signal)
            if isinstance(scaled, ReadOutcome):  # Thousands of these may wait, and only their lengths are needed.
                signal = replace(signal, raw=np.broadcast_to(np.int16(0), signal.raw.shape))
            pending.append(read := _Pending(signal, scaled, []))
            if isinstance(scaled, Scaled):
                read.starts = chunk_starts(len(scaled.values), caller.overlap)
                for start in read.starts:
                    batch.append((read, scaled.values[start : start + CHUNK]))
                    if len(batch) == BATCH:
                        yield batch
                        batch = []
            elif (waiting := waiting + 1) == _MOST_WAITING:
                yield batch
                batch, waiting = [], 0
        yield batch

    def work(batch: list[tuple[_Pending, Float32[np.ndarray, "sample"]]]) -> list[tuple[_Pending, Call]]:
        calls = caller([chunk for _, chunk in batch]) if batch else []
        return [(read, call) for (read, _), call in zip(batch, calls, strict=True)]

    with closing(ordered_map(work, batches(), threads)) as results:
        for done in results:
            for read, call in done:
                read.calls.append(call)
            while pending and len(pending[0].calls) == len(pending[0].starts):
                yield _result(pending.popleft(), curve)


def _scaled(signal: Signal) -> Scaled | ReadOutcome:
    if len(signal.raw) < LEAST_SAMPLES:
        return ReadOutcome.NO_SIGNAL
    if len(signal.raw) > MOST_SAMPLES:
        return ReadOutcome.TOO_LONG
    scaled = scale(signal.raw, signal.scale)
    return (
        ReadOutcome.CONSTANT
        if scaled is None
        else ReadOutcome.NO_SIGNAL
        if len(scaled.values) < LEAST_SAMPLES
        else scaled
    )


def _result(read: _Pending, curve: Float[np.ndarray, "knot"]) -> Result:
    if isinstance(read.scaled, ReadOutcome):
        return read.signal, read.scaled, None
    called = finish(read.signal, read.scaled, join(read.calls, read.starts), curve)
    return (read.signal, ReadOutcome.CALLED, called) if called.sequence else (read.signal, ReadOutcome.NO_BASES, None)
