"""Fits the pore's model, with the trainer's own step."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, PyTree

from experiments.synthetic_signal.placed import Examples, Placed, draw_examples
from experiments.synthetic_signal.pore import Pore
from gatejax.training.optimisers import Optimiser
from gatejax.training.replication import first_replica, replicate, shard
from gatejax.training.step import initial_state, make_step

_BATCH = 32


def _loss(params: PyTree, statistics: None, batch: Examples, keys: Array) -> tuple[Float[Array, "row"], None]:
    losses: Any = Pore().apply({"params": params}, batch.placed)
    return (losses * batch.counted[:, 1:]).mean(1), statistics


def fit(placed: Placed, steps: int) -> PyTree:
    rng, optimiser = np.random.default_rng(0), Optimiser("muon", 8e-3).build(steps)
    params = jax.jit(Pore().init)(jax.random.key(0), draw_examples(placed, 1, rng).placed)["params"]
    state, step = replicate(initial_state(params, optimiser)), make_step(_loss, optimiser, 0)
    for _ in range(steps):
        state, _ = jax.block_until_ready(step(state, shard(draw_examples(placed, _BATCH, rng))))
    return first_replica(state.params)
