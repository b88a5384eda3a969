"""Builds one step of training, as a pure function that runs on every device."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Float, PyTree

from gatejax.nn.replication import mean_over_devices, on_every_device, places_in_global_batch

# (parameters, statistics, batch, a random key for each example) -> (each example's loss, new statistics)
LossFunction = Callable[[PyTree, PyTree, Any, Array], tuple[Float[Array, "batch"], PyTree]]


class State(NamedTuple):
    """Everything that a step changes, and that a checkpoint holds."""

    params: PyTree
    statistics: PyTree  # Of batch norm, in a network that has it.
    optimiser: optax.OptState
    step: ArrayLike


class Step(NamedTuple):
    """One training step, as two programs, so that a new shape of batch does not compile the optimiser again."""

    differentiate: Callable[..., tuple[tuple[Array, PyTree], PyTree]]
    update: Callable[..., tuple[State, dict[str, Array]]]

    def __call__(self, state: State, batch: Any, stop: bool = False) -> tuple[State, dict[str, Array]]:
        """Returns the next state and its metrics, from a replicated state and a sharded batch.

        The metric `stop` is above 0 if any host asked to stop.
        """
        (loss, statistics), gradients = self.differentiate(state, batch)
        state, metrics = self.update(state, statistics, gradients, np.full(jax.local_device_count(), stop, np.float32))
        return state, {"loss": loss, **metrics}


def initial_state(params: PyTree, optimiser: optax.GradientTransformation, statistics: PyTree = None) -> State:
    """Returns the state at step 0."""
    return State(params, statistics, jax.jit(optimiser.init)(params), np.int32(0))


def matmul_precision(device: Any) -> str:
    """Returns JAX's precision for matrix products: bfloat16 inputs where the device multiplies those natively.

    Everything else stays float32.
    """
    if device.platform == "tpu":
        return "bfloat16"
    # On a GPU, JAX takes "bfloat16" to mean TensorFloat-32. NVIDIA's have had bfloat16 since compute capability 8.
    capability = str(getattr(device, "compute_capability", "")).partition(".")[0]
    return "BF16_BF16_F32" if capability.isdigit() and int(capability) >= 8 else "float32"


def make_step(
    loss_function: LossFunction,
    optimiser: optax.GradientTransformation,
    seed: int,
    precision: str = "float32",
    at_once: int | None = None,
) -> Step:
    """Returns the step that averages a loss's gradients over all devices, and applies the optimiser.

    A device with more than `at_once` examples takes them in equal pieces, which bounds its memory.

    An example's random key comes from the step and its place in the global batch, so the result does not depend on
    the number of devices, and a resumed run repeats an unbroken one.
    """

    def differentiate(state: State, batch: Any) -> tuple[tuple[Array, PyTree], PyTree]:
        size = len(jax.tree.leaves(batch)[0])
        step_key = jax.random.fold_in(jax.random.key(seed), state.step)
        keyed = batch, jax.vmap(jax.random.fold_in, (None, 0))(step_key, places_in_global_batch(size))

        def mean_loss(params: PyTree, piece: tuple[Any, Array]) -> tuple[Array, PyTree]:
            losses, statistics = loss_function(params, state.statistics, *piece)
            return losses.mean(), statistics

        pieces = next(count for count in range(1, size + 1) if size % count == 0 and size <= count * (at_once or size))
        with jax.default_matmul_precision(precision):
            of_piece = partial(jax.value_and_grad(mean_loss, has_aux=True), state.params)
            return mean_over_devices(of_piece(keyed) if pieces == 1 else _mean_over_pieces(of_piece, keyed, pieces))

    def update(state: State, statistics: PyTree, gradients: PyTree, stop: Array) -> tuple[State, dict[str, Array]]:
        updates, optimiser_state = optimiser.update(gradients, state.optimiser, state.params)
        new = State(optax.apply_updates(state.params, updates), statistics, optimiser_state, jnp.add(state.step, 1))
        return new, {"gradient_norm": optax.tree.norm(gradients), "stop": mean_over_devices(stop)}

    return Step(on_every_device(differentiate), on_every_device(update))


def _mean_over_pieces(function: Callable[[PyTree], PyTree], batch: PyTree, pieces: int) -> PyTree:
    """Returns the mean of a function over equal pieces of a batch, which it takes one at a time."""

    def add(total: PyTree, piece: PyTree) -> tuple[PyTree, None]:
        return jax.tree.map(lambda old, new: old + new / pieces, total, function(piece)), None

    stacked = jax.tree.map(lambda leaf: leaf.reshape(pieces, -1, *leaf.shape[1:]), batch)
    shapes = jax.eval_shape(function, jax.tree.map(lambda leaf: leaf[0], stacked))
    return jax.lax.scan(add, jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes), stacked)[0]
