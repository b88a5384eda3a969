"""Reads batches from portable files with NumPy alone, in an order that the seed and the step decide."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import count
from typing import Any

import numpy as np
from jaxtyping import Bool, Int64

from gatejax.errors import GatejaxError
from gatejax.streaming.workers import available_cores, ordered_map
from gatejax.training.datasets.packing import evenly_spaced
from gatejax.training.datasets.portable_file import Block, Columns, Reader, open_portable
from gatejax.training.datasets.prepared import MIXED_DATA, Part
from gatejax.training.datasets.splits import Split
from gatejax.training.requests import Recipe


class PortablePipeline:
    """Gives this host its part of each global batch, from portable files that it holds in memory.

    Examples of one shape form a stream, whichever file they came from. A global batch comes from one stream, and is the
    same on any number of hosts.
    """

    def __init__(self, datasets: Sequence[Sequence[Part]], preset: Recipe, host: int = 0, hosts: int = 1) -> None:
        self._host, self._hosts, self._examples = host, hosts, preset.examples_of
        for part in (part for parts in datasets for part in parts):
            if not part.is_portable:
                raise GatejaxError(f"{part.folder.parent}: {MIXED_DATA}")
            part.windows_for(preset)
        self._streams: dict[Split, list[Columns]] = {split: [] for split in Split}
        with ExitStack() as files:
            streams = defaultdict[tuple[str, str], list[tuple[Reader, Block]]](list)
            for reader in (files.enter_context(open_portable(parts[0].folder.parent)) for parts in datasets):
                for block in reader.blocks:
                    shapes = sorted((name, shape) for name, (_, shape) in block.fields.items())
                    streams[block.split, str(shapes)].append((reader, block))
            for (split, _), blocks in sorted(streams.items()):
                self._streams[Split[split.upper()]].append(_loaded(blocks))

    def size(self, split: Split) -> int:
        """Returns the number of examples in a split."""
        return sum(map(_size, self._streams[split]))

    def batches(self, batch: int, seed: int, steps: int, start_step: int) -> Iterator[Any]:
        """Yields this host's share of global batches `start_step:steps`. A stream is chosen as often as it is large."""
        streams = self._streams[Split.TRAIN]
        sizes = np.array([_size(stream) for stream in streams])
        choices = np.random.default_rng(seed).choice(len(streams), steps, p=sizes / sizes.sum())
        used = batch * np.bincount(choices[:start_step], minlength=len(streams))
        orders = [_shuffled(sizes[number], batch, [seed, number], used[number]) for number in range(len(streams))]
        for choice in choices[start_step:]:
            yield self._take(streams[choice], self._for_host(next(orders[choice])))

    def validation_batches(self, batch: int, limit: int) -> Iterator[tuple[Any, Bool[np.ndarray, "batch"]]]:
        """Yields this host's share of about `limit` validation examples, with a mask that is false for padding."""
        for stream in self._streams[Split.TUNE]:
            rows = evenly_spaced(_size(stream), limit / self.size(Split.TUNE))
            for start in range(0, len(rows), batch):
                places = self._for_host(start + np.arange(batch))
                yield self._take(stream, rows.take(places, mode="wrap")), places < len(rows)

    def _for_host(self, rows: Int64[np.ndarray, "batch"]) -> Int64[np.ndarray, "host_batch"]:
        return rows.reshape(self._hosts, -1)[self._host]

    def _take(self, stream: Columns, rows: Int64[np.ndarray, "host_batch"]) -> Any:
        return self._examples({name: array[rows] for name, array in stream.items()})


def _size(stream: Columns) -> int:
    return len(next(iter(stream.values())))


def _loaded(blocks: Sequence[tuple[Reader, Block]]) -> Columns:
    """Returns blocks of one shape laid end to end, without ever holding them twice."""
    size, start = sum(block.size for _, block in blocks), 0
    stream = {
        name: np.empty((size, *shape), np.result_type(*{block.fields[name][0] for _, block in blocks}))
        for name, (_, shape) in blocks[0][1].fields.items()
    }
    with closing(ordered_map(lambda pair: pair[0].read(pair[1]), blocks, available_cores())) as read:
        for columns in read:
            for name, array in columns.items():
                stream[name][start : start + len(array)] = array
            start += _size(columns)
    return stream


def _shuffled(size: int, batch: int, seed: list[int], used: int) -> Iterator[Int64[np.ndarray, "batch"]]:
    """Yields the rows of batch after batch, once `used` rows have gone. Each epoch has its own order."""
    orders = (np.random.default_rng([*seed, epoch]).permutation(size) for epoch in count(used // size))
    waiting = next(orders)[used % size :]
    while True:
        while len(waiting) < batch:
            waiting = np.concatenate([waiting, next(orders)])
        yield waiting[:batch]
        waiting = waiting[batch:]
