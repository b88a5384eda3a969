"""One step of training, as a pure function."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, Float, PyTree

from gatejax.training.replication import mean_over_devices, on_every_device, places_in_global_batch

# (parameters, statistics, batch, a random key for each example) -> (each example's loss, new statistics)
LossFunction = Callable[[PyTree, PyTree, Any, Array], tuple[Float[Array, "batch"], PyTree]]


class State(NamedTuple):
    params: PyTree
    statistics: PyTree  # Of batch norm, in a network that has it.
    optimiser: optax.OptState
    step: ArrayLike


Step = Callable[[State, Any], tuple[State, dict[str, Array]]]


def initial_state(params: PyTree, optimiser: optax.GradientTransformation, statistics: PyTree = None) -> State:
    return State(params, statistics, optimiser.init(params), jnp.int32(0))


def make_step(loss_function: LossFunction, optimiser: optax.GradientTransformation, seed: int) -> Step:
    """The step takes a replicated state and a sharded batch.

    An example's key comes from the step and its place in the global batch, so the result does not depend on the
    number of devices, and a resumed run repeats an unbroken one.
    """

    @on_every_device
    def differentiate(state: State, batch: Any) -> tuple[tuple[Array, PyTree], PyTree]:
        places = places_in_global_batch(len(jax.tree.leaves(batch)[0]))
        keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.fold_in(jax.random.key(seed), state.step), places)

        def mean_loss(params: PyTree) -> tuple[Array, PyTree]:
            losses, statistics = loss_function(params, state.statistics, batch, keys)
            return losses.mean(), statistics

        return mean_over_devices(jax.value_and_grad(mean_loss, has_aux=True)(state.params))

    @on_every_device
    def update(state: State, statistics: PyTree, gradients: PyTree) -> tuple[State, Array]:
        updates, optimiser_state = optimiser.update(gradients, state.optimiser, state.params)
        new = State(optax.apply_updates(state.params, updates), statistics, optimiser_state, state.step + 1)
        return new, optax.tree.norm(gradients)

    # Two programs, so that a new shape of batch does not compile the optimiser again.
    def step(state: State, batch: Any) -> tuple[State, dict[str, Array]]:
        (loss, statistics), gradients = differentiate(state, batch)
        state, norm = update(state, statistics, gradients)
        return state, {"loss": loss, "gradient_norm": norm}

    return step
