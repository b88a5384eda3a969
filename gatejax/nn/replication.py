"""Runs a function on every device, each with its part of a batch. This is the one file that knows pmap."""

from collections.abc import Callable, Hashable
from functools import cache, partial
from threading import Lock
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Int32

from gatejax.errors import GatejaxError

Tree = TypeVar("Tree")
_AXIS = "device"
_WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}  # XLA keeps to 256 bits, even on a CPU that has more.
_COMPILING = Lock()


def on_every_device(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """Returns the function under `jax.pmap`: the first axis of each argument and result is this host's devices."""
    return jax.pmap(function, axis_name=_AXIS)


def mean_over_devices(tree: Tree) -> Tree:
    """Returns the mean over all devices of all hosts. Call it within `on_every_device`."""
    flat, restore = ravel_pytree(tree)  # CPUs would wait for each other once for every array.
    return restore(jax.lax.pmean(flat, _AXIS))


def places_in_global_batch(per_device: int) -> Int32[Array, "batch"]:
    """Returns where this device's examples stand in the global batch. Call it in `on_every_device`."""
    return jax.lax.axis_index(_AXIS) * per_device + jax.numpy.arange(per_device)


def replicate(tree: Tree) -> Tree:
    """Puts a copy of a tree on each of this host's devices."""
    copies = jax.tree.map(lambda leaf: np.stack([leaf] * jax.local_device_count()), tree)
    return on_every_device(lambda copy: copy)(copies)


def first_replica(tree: Tree) -> Tree:
    """Returns the first device's copy of a replicated tree, as NumPy arrays."""
    return jax.tree.map(lambda leaf: np.asarray(leaf.addressable_data(0)).reshape(leaf.shape[1:]), tree)


def check_batch(batch: int) -> None:
    """Raises an error that names the nearest sizes that would do, unless a batch divides among the devices."""
    if batch % (devices := jax.device_count()):
        fits = " or ".join(str(size) for size in (batch - batch % devices, batch - batch % devices + devices) if size)
        raise GatejaxError(f"a batch of {batch} does not divide among {devices} devices; {fits} would")


def shard(batch: Tree) -> Tree:
    """Deals this host's part of a batch out to its devices, along a new leading axis."""
    return jax.tree.map(lambda leaf: leaf.reshape(jax.local_device_count(), -1, *leaf.shape[1:]), batch)


def unshard(results: Tree) -> Tree:
    """Joins the results of this host's devices into one batch of NumPy arrays."""
    return jax.tree.map(lambda leaf: np.asarray(leaf).reshape(-1, *leaf.shape[2:]), results)


class Inference:
    """Runs `function(settings, weights, batch)` on all of this host's devices. Safe to share between threads.

    Every batch must have the shapes of the first. Products keep all the bits of their factors, which by default a GPU
    or a TPU rounds to 10 or to 7.
    """

    def __init__(self, function: Callable[..., Any], settings: Hashable, weights: Any) -> None:
        self._function, self._settings, self._weights = function, settings, weights
        self._compiled: Any = None

    def __call__(self, batch: Any) -> Any:
        """Returns the results for a batch as NumPy arrays. The first axis of both is the devices."""
        with _COMPILING:
            if self._compiled is None:
                shapes, layout = jax.tree.flatten(jax.eval_shape(lambda *both: both, self._weights, batch))
                compiled = _compile(self._function, self._settings, layout, tuple(shapes))
                (weight_shardings, _), _ = compiled.input_shardings
                self._weights, self._compiled = jax.device_put(self._weights, weight_shardings), compiled
        return jax.tree.map(np.asarray, self._compiled(self._weights, batch))


@cache
def _compile(function: Callable[..., Any], settings: Hashable, layout: Any, shapes: tuple[Any, ...]) -> Any:
    """Compiles a function of weights, which every device gets whole, and of a batch, which they share."""
    weights, batch = jax.tree.unflatten(layout, shapes)
    # The batch's axes are spelt out, since pmap would take (None, 0) to be for the arrays if there were just two.
    axes = None, jax.tree.map(lambda _: 0, batch)
    mapped = jax.pmap(partial(function, settings), in_axes=axes, devices=jax.local_devices())
    with jax.default_matmul_precision("highest"):
        return mapped.lower(weights, batch).compile(_WIDE_VECTORS)


def from_every_host(values: Any) -> np.ndarray:
    """Stacks each host's small array, as 32 bits. It waits for them all, so it is also a barrier."""
    return np.asarray(multihost_utils.process_allgather(np.asarray(values)))
