"""Polishes ZMWs in batches, so that they share the network's calls: on threads, or for a large run in processes.

A worker process does without JAX, which would triple its memory. On a CPU, a few workers share a process that runs
the network. An accelerator can be held by one process only, so there the first process runs the network for them all.
"""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from gatejax.consensus.call.caller import RunNetwork
from gatejax.consensus.call.model import PolishingModel
from gatejax.consensus.call.windows import blank_windows
from gatejax.pacbio.failures import Done, decode_or_count, polish_or_count
from gatejax.pacbio.polisher import Polisher
from gatejax.pacbio.settings import Settings
from gatejax.pacbio.zmws import Decoder, Item, Place, Zmw
from gatejax.streaming.processes import worker_processes
from gatejax.streaming.workers import ordered_map

Decoded: TypeAlias = tuple[Place, list[Item]]
Work: TypeAlias = Callable[[Sequence[Zmw | Decoded]], list[Done]]
_MOST_ZMWS, _MOST_BASES = 256, 500_000  # In a batch, whose evidence is all in memory at once.
_BYTES_A_BASE = 2  # In a BAM of subreads.
# A process takes about a second to start, in which threads would polish a few megabytes.
_LEAST_BYTES, _BYTES_A_PROCESS = 16 << 20, 2 << 20
_BYTES_A_ZMW = 100_000
_WORKERS_A_NETWORK = 8  # With more, they would wait for its interpreter's lock.
_INHERITED = ("jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs")


def process_count(paths: Sequence[Path], chunks: int, limit: int | None, threads: int) -> int:
    """Returns how many worker processes a run is worth: none for one thread, or for a small input."""
    size = sum(path.stat().st_size for path in paths) // chunks
    size = min(size, limit * _BYTES_A_ZMW) if limit else size
    return 0 if threads == 1 or size < _LEAST_BYTES else min(threads, size // _BYTES_A_PROCESS)


def polish_batch(decoder: Decoder, polisher: Polisher, batch: Sequence[Zmw | Decoded]) -> list[Done]:
    """Returns what came of each ZMW of a batch, whether or not it has been decoded yet."""
    decoded = [_decoded(decoder, zmw) if isinstance(zmw, Zmw) else zmw for zmw in batch]
    results = iter(polish_or_count(polisher, [item for _, items in decoded for item in items]))
    return [Done(place, len(items), [pair for _ in items for pair in next(results)]) for place, items in decoded]


def polish_all(
    zmws: Iterable[Zmw], decoder: Decoder, polisher: Polisher, threads: int, processes: int
) -> Generator[Done, None, None]:
    """Yields what came of each ZMW, in order. With no `processes`, their records must be held."""
    with ExitStack() as stack:
        work: Callable[[list[Zmw]], list[Done]] = partial(polish_batch, decoder, polisher)
        if processes:
            work, threads = (
                partial(_send, decoder, stack.enter_context(_workers(decoder, polisher, processes))),
                processes,
            )
        for batch in stack.enter_context(closing(ordered_map(work, _batches(zmws, threads), threads))):
            yield from batch


def _workers(decoder: Decoder, polisher: Polisher, count: int) -> AbstractContextManager[Work]:
    """Starts worker processes that polish as `polisher` does, and any that run the network for them."""
    import jax

    model, settings = polisher.caller.model, polisher.settings
    start = partial(_start_worker, decoder, replace(model, params=None), settings)
    if settings.evidence_only or jax.default_backend() != "cpu":
        return worker_processes(count, start, lambda: polisher.caller.network, 0)
    networks, options = -(-count // _WORKERS_A_NETWORK), {name: jax.config.values[name] for name in _INHERITED}
    return worker_processes(count, start, partial(_start_network, model, -(-count // networks), options), networks)


def _start_worker(decoder: Decoder, model: PolishingModel, settings: Settings, network: RunNetwork) -> Work:
    return partial(polish_batch, decoder, Polisher(model, settings, network))


def _start_network(model: PolishingModel, threads: int, options: dict[str, Any]) -> RunNetwork:
    """Returns a model's network, in a process of its own. It is compiled at once, while the workers start."""
    os.environ["PJRT_NPROC"] = str(threads)
    import jax

    from gatejax.consensus.call.network import Network

    for name, value in (options | {"jax_platforms": "cpu", "jax_cpu_enable_async_dispatch": False}).items():
        jax.config.update(name, value)
    network = Network(model.config, model.params)
    network([blank_windows(1, 1, model.config.columns)])
    return network


def _send(decoder: Decoder, remote: Work, batch: list[Zmw]) -> list[Done]:
    """Has a worker polish a batch. Records that this process holds cannot be sent, so it decodes them first."""
    return remote([_decoded(decoder, zmw) if zmw.held else zmw for zmw in batch])


def _decoded(decoder: Decoder, zmw: Zmw) -> Decoded:
    return zmw.place, [decode_or_count(name, task) for name, task in decoder.tasks(zmw)]


def _batches(zmws: Iterable[Zmw], workers: int) -> Iterator[list[Zmw]]:
    """Yields the ZMWs in batches. The first are small, so that a small run too has work for every worker."""
    batch, bases, made = [], 0, 0
    for zmw in zmws:
        batch.append(zmw)
        # The upper bits of a virtual offset count compressed bytes.
        bases += zmw.held.bases if zmw.held else ((zmw.place.end >> 16) - (zmw.place.start >> 16)) // _BYTES_A_BASE
        bases += sum(len(draft.sequence) for draft in zmw.drafts)
        if bases >= _MOST_BASES or len(batch) >= min(_MOST_ZMWS, 1 + made // (2 * workers)):
            yield batch
            batch, bases, made = [], 0, made + len(batch)
    if batch:
        yield batch
