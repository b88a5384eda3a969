"""Runs GATE on the windows of many ZMWs, in batches of fixed shapes, on all of this host's devices."""

from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Array, Float32, PyTree

from gatejax.consensus.call.windows import PASS_COUNTS, blank_windows
from gatejax.nn import Gate, GateConfig, Windows
from gatejax.nn.gate.windows import SYMBOLS
from gatejax.nn.replication import on_every_device, shard, unshard
from gatejax.streaming.workers import FirstAlone

_BATCH = 16  # Windows a device.


class Network:
    """Gives the probability of each symbol in each column of windows. Safe to share between threads.

    A window's result does not depend on the others in the call, or on the number of devices.
    """

    def __init__(self, config: GateConfig, params: PyTree) -> None:
        def probabilities(windows: Windows) -> Float32[Array, "batch column 5"]:
            with jax.default_matmul_precision("highest"):
                return jax.nn.softmax(Gate(config).apply({"params": params}, windows))  # type: ignore[arg-type]

        self._config, self._run, self._dispatching = config, on_every_device(probabilities), FirstAlone()

    def __call__(self, zmws: Sequence[Windows]) -> list[Float32[np.ndarray, "_windows column 5"]]:
        """Returns the probabilities for each ZMW's windows, of which there may be any number."""
        config, size = self._config, _BATCH * jax.local_device_count()
        results = [np.empty((len(zmw.draft), config.columns + config.padding, SYMBOLS), np.float32) for zmw in zmws]
        by_rows: dict[int, list[tuple[int, int]]] = {}
        for number, zmw in enumerate(zmws):
            rows = next(count for count in PASS_COUNTS if count >= zmw.strand.shape[1])
            by_rows.setdefault(rows, []).extend((number, window) for window in range(len(zmw.draft)))
        for rows, places in by_rows.items():
            for start in range(0, len(places), size):
                batch = blank_windows(size, rows, config.columns)
                for slot, (number, window) in enumerate(places[start : start + size]):
                    for into, values in zip(batch, zmws[number], strict=True):
                        into[slot, : values.shape[1]] = values[window]
                with self._dispatching(rows):
                    probabilities = unshard(self._run(shard(batch)))
                for slot, (number, window) in enumerate(places[start : start + size]):
                    results[number][window] = probabilities[slot]
        return results
