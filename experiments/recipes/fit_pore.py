"""Fits the shipped model of the R9.4.1 pore, which simulates signal, to the training reads.

    GATEJAX_DATA=... python -m experiments.recipes.fit_pore

About ten minutes on one core.
"""

from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict
from jaxtyping import Array, Float, PyTree
from safetensors.numpy import save_file

from experiments.common.real_signal import SETS, labelled_segments
from experiments.recipes.synthetic_signal.placed import Examples, draw_examples, place
from gatejax.nanopore.signal import pore_model as pore
from gatejax.nn.replication import first_replica, replicate, shard
from gatejax.training.optimisers import Optimiser
from gatejax.training.step import initial_state, make_step

_BATCH, _STEPS = 32, 8000
_KEPT_TRAITS = 2000  # Of real segments, for simulated reads to take.


def _loss(params: PyTree, statistics: None, batch: Examples, keys: Array) -> tuple[Float[Array, "row"], None]:
    losses: Any = pore.Pore().apply({"params": params}, batch.placed)
    return (losses * batch.counted[:, 1:]).mean(1), statistics


def main() -> None:
    """Trains the pore's model, and saves it in the package."""
    placed = place([labelled_segments(name) for name in SETS])
    rng, optimiser = np.random.default_rng(0), Optimiser("muon", 8e-3).build(_STEPS)
    params = jax.jit(pore.Pore().init)(jax.random.key(0), draw_examples(placed, 1, rng).placed)["params"]
    state, step, losses = replicate(initial_state(params, optimiser)), make_step(_loss, optimiser, 0), []
    for number in range(1, _STEPS + 1):
        state, metrics = step(state, shard(draw_examples(placed, _BATCH, rng)))
        losses.append(first_replica(metrics)["loss"])
        if number % 500 == 0:
            print(f"Step {number:,}: {np.mean(losses[-500:]):.4f} nats a sample", flush=True)
    arrays = flatten_dict({"params": first_replica(state.params)}, sep="/")
    arrays["traits"] = rng.choice(placed.traits, _KEPT_TRAITS, replace=False)
    path = Path(pore.__file__).with_name(pore.SHIPPED_WEIGHTS)
    save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, path)


if __name__ == "__main__":
    main()
