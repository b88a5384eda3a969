"""Data parallelism: the one file that knows pmap."""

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
    """Arguments and results gain a leading axis of this host's devices."""
    return jax.pmap(function, axis_name=_AXIS)


def mean_over_devices(tree: Tree) -> Tree:
    """Within `on_every_device`: the mean over all devices of all hosts."""
    flat, restore = ravel_pytree(tree)  # CPUs would wait for each other once for every array.
    return restore(jax.lax.pmean(flat, _AXIS))


def places_in_global_batch(per_device: int) -> Int32[Array, "batch"]:
    """Within `on_every_device`: where this device's examples stand in the global batch."""
    return jax.lax.axis_index(_AXIS) * per_device + jax.numpy.arange(per_device)


def replicate(tree: Tree) -> Tree:
    """Puts a copy on each device."""
    copies = jax.tree.map(lambda leaf: np.stack([leaf] * jax.local_device_count()), tree)
    return on_every_device(lambda own: own)(copies)


def first_replica(tree: Tree) -> Tree:
    return jax.tree.map(lambda leaf: np.asarray(leaf.addressable_data(0)).reshape(leaf.shape[1:]), tree)


def check_batch(batch: int) -> None:
    if batch % (devices := jax.device_count()):
        fits = " or ".join(str(size) for size in (batch - batch % devices, batch - batch % devices + devices) if size)
        raise GatejaxError(f"a batch of {batch} does not divide among {devices} devices; {fits} would")


def shard(batch: Tree) -> Tree:
    """Deals this host's share of a batch out to its devices."""
    return jax.tree.map(lambda leaf: leaf.reshape(jax.local_device_count(), -1, *leaf.shape[1:]), batch)


def unshard(results: Tree) -> Tree:
    return jax.tree.map(lambda leaf: np.asarray(leaf).reshape(-1, *leaf.shape[2:]), results)


def from_every_host(values: Any) -> np.ndarray:
    """Stacks each host's small array, as 32 bits. It waits for them all, so it is also a barrier."""
    return np.asarray(multihost_utils.process_allgather(np.asarray(values)))
