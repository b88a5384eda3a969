"""Gathers the chunks of many reads into batches, and hands each read its own results again."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Generic, TypeAlias, TypeVar

import numpy as np
from jaxtyping import Float32

from gatejax.nanopore.call.decoding import CHUNK, batch_size
from gatejax.nanopore.signal.scaling import Scaled
from gatejax.streaming.workers import ordered_map

Read = TypeVar("Read")
Result = TypeVar("Result")
# A batch is sent part empty once its reads are so many or so long, or they would pile up in memory.
_MOST_READS, _MOST_SAMPLES = 1000, 10_000_000


@dataclass
class _Pending(Generic[Read, Result]):
    read: Read
    count: int
    results: list[Result] = field(default_factory=list)


Batch: TypeAlias = list[tuple[_Pending, Scaled, int]]  # Each chunk's read, its signal and its start.


def map_chunks(
    function: Callable[[Sequence[Float32[np.ndarray, "sample"]]], Sequence[Result]],
    reads: Iterable[tuple[Read, Scaled | None, Sequence[int]]],
    threads: int,
) -> Generator[tuple[Read, list[Result]], None, None]:
    """Applies `function` to batches of chunks, and yields each read in order with the results for its own.

    Each read comes with its signal, if it has one, and the starts of its chunks.
    """
    pending: deque[_Pending[Read, Result]] = deque()
    size = batch_size()

    def batches() -> Iterator[Batch]:
        batch: Batch = []
        count = samples = 0
        for read, scaled, starts in reads:
            pending.append(owner := _Pending[Read, Result](read, len(starts)))
            count, samples = count + 1, samples + (len(scaled.counts) if scaled else 0)
            for start in starts:
                assert scaled
                batch.append((owner, scaled, start))
                if len(batch) == size:
                    yield batch
                    batch, count, samples = [], 0, 0
            if count >= _MOST_READS or samples >= _MOST_SAMPLES:
                yield batch
                batch, count, samples = [], 0, 0
        yield batch

    def work(batch: Batch) -> list[tuple[_Pending[Read, Result], Result]]:
        results = function([scaled.values(start, start + CHUNK) for _, scaled, start in batch]) if batch else []
        return [(owner, result) for (owner, _, _), result in zip(batch, results, strict=True)]

    with closing(ordered_map(work, batches(), threads)) as finished:
        for done in finished:
            for owner, result in done:
                owner.results.append(result)
            while pending and len(pending[0].results) == pending[0].count:
                first = pending.popleft()
                yield first.read, first.results
