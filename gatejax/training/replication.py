"""Data parallelism: the one file that knows pmap."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jaxtyping import Array, Int32

Tree = TypeVar("Tree")
_AXIS = "device"


def on_every_device(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """Arguments and results gain a leading axis of this host's devices."""
    return jax.pmap(function, axis_name=_AXIS)


def mean_over_devices(tree: Tree) -> Tree:
    """Within `on_every_device`: the mean over all devices of all hosts."""
    return jax.lax.pmean(tree, _AXIS)


def places_in_global_batch(per_device: int) -> Int32[Array, "batch"]:
    """Within `on_every_device`: where this device's examples stand in the global batch."""
    return jax.lax.axis_index(_AXIS) * per_device + jax.numpy.arange(per_device)


def replicate(tree: Tree) -> Tree:
    return jax.tree.map(lambda leaf: np.stack([leaf] * jax.local_device_count()), tree)


def first_replica(tree: Tree) -> Tree:
    return jax.tree.map(lambda leaf: np.asarray(leaf.addressable_data(0)).reshape(leaf.shape[1:]), tree)


def shard(batch: Tree) -> Tree:
    """Deals this host's share of a batch out to its devices."""
    devices = jax.local_device_count()

    def deal(leaf: Any) -> Any:
        if len(leaf) % devices:
            raise ValueError(f"a batch of {len(leaf)} does not divide among {devices} devices")
        return leaf.reshape(devices, -1, *leaf.shape[1:])

    return jax.tree.map(deal, batch)
