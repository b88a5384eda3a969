"""Runs a function on every device, each with its part of a batch. This is the one file that knows pmap."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Int32

from gatejax.errors import GatejaxError

Tree = TypeVar("Tree")
_AXIS = "device"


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


def from_every_host(values: Any) -> np.ndarray:
    """Stacks each host's small array, as 32 bits. It waits for them all, so it is also a barrier."""
    return np.asarray(multihost_utils.process_allgather(np.asarray(values)))
