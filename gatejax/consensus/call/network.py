"""Runs GATE on the windows of many ZMWs, in batches of one shape, on all of this host's devices."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32, PyTree

from gatejax.consensus.call.windows import blank_windows
from gatejax.nn import Gate, GateConfig, Windows
from gatejax.nn.gate.windows import NO_PASS, SYMBOLS
from gatejax.nn.replication import Inference, shard, unshard

# The columns in one device's batch. On a CPU, so many keep each layer's input and output in a core's own cache.
_CPU_COLUMNS, _ACCELERATOR_COLUMNS = 512, 16_384


class _Part(NamedTuple):
    """Some of a ZMW's windows, and the slots of a batch that they take."""

    zmw: int
    windows: slice
    slots: slice


class Network:
    """Gives the probability of each symbol in each column of windows. Safe to share between threads.

    A window's result does not depend on the others in the call, or on the number of devices.
    """

    def __init__(self, config: GateConfig, params: PyTree) -> None:
        # Batches are made with their padding columns, and kernels go in as the products read them: transposed.
        self._config = replace(config, columns=config.columns + config.padding, padding=0)
        self._run = Inference(_probabilities, self._config, jax.tree.map(np.transpose, params))

    def __call__(self, zmws: Sequence[Windows]) -> list[Float32[np.ndarray, "_windows column 5"]]:
        """Returns the probabilities for each ZMW's windows, of which there may be any number."""
        rows, columns = self._config.passes, self._config.columns
        room = _CPU_COLUMNS if jax.default_backend() == "cpu" else _ACCELERATOR_COLUMNS
        size = max(room // columns, 1) * jax.local_device_count()
        results = [np.empty((len(zmw.draft), columns, SYMBOLS), np.float32) for zmw in zmws]
        for parts in _batches(zmws, size):
            batch = blank_windows(size, rows, columns)
            for part in parts:
                for into, values in zip(batch, zmws[part.zmw], strict=True):
                    into[(part.slots, *map(slice, values.shape[1:]))] = values[part.windows]
            probabilities = unshard(self._run(shard(batch)))
            for part in parts:
                results[part.zmw][part.windows] = probabilities[part.slots]
        return results


def _batches(zmws: Sequence[Windows], size: int) -> Iterator[list[_Part]]:
    """Deals the windows out to batches, those of like depth together, since a batch costs what its deepest does."""
    parts, filled = [], 0
    for zmw in sorted(range(len(zmws)), key=lambda number: -zmws[number].strand.shape[1]):
        start, count = 0, len(zmws[zmw].draft)
        while taken := min(count - start, size - filled):
            parts.append(_Part(zmw, slice(start, start + taken), slice(filled, filled + taken)))
            start, filled = start + taken, filled + taken
            if filled == size:
                yield parts
                parts, filled = [], 0
    if parts:
        yield parts


def _probabilities(config: GateConfig, transposed: PyTree, windows: Windows) -> Float32[Array, "batch column 5"]:
    """Returns the probabilities for one device's batch. The rows after its last pass are not read."""
    passes = jnp.max((windows.strand != NO_PASS).any(0) * jnp.arange(1, config.passes + 1))
    variables = {"params": jax.tree.map(jnp.transpose, transposed)}
    return jax.nn.softmax(Gate(config).apply(variables, windows, passes=passes))  # type: ignore[arg-type]
