"""LSTMs. Time is the first axis, so that a step reads one contiguous block."""

from collections.abc import Mapping
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

LSTMState = tuple[Array, Array]  # The cell, and the output.


def lstm_update(gates: Float[Array, "*batch gates"], cell: Float[Array, "*batch width"]) -> LSTMState:
    """`gates` holds the input, forget, candidate and output gates. The forget gate's bias starts at 1."""
    write, forget, candidate, read = jnp.split(gates, 4, axis=-1)
    cell = _sigmoid(forget + 1) * cell + _sigmoid(write) * jnp.tanh(candidate)
    return cell, _sigmoid(read) * jnp.tanh(cell)


def _sigmoid(x: Array) -> Array:
    return 0.5 * jnp.tanh(0.5 * x) + 0.5  # Cheaper than an exponential and a division.


def _sweep(inputs: Array, kernel: Array, reverse: bool) -> tuple[Array, tuple[Array, Array]]:
    def step(state: LSTMState, own: Array) -> tuple[LSTMState, tuple[Array, tuple[Array, Array]]]:
        gates = own + state[1] @ kernel
        cell, output = lstm_update(gates, state[0])
        return (cell, output), (output, (gates, state[0]))

    zeros = jnp.zeros_like(inputs[0, :, : len(kernel)])
    return jax.lax.scan(step, (zeros, zeros), inputs, reverse=reverse)[1]


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def run_lstm(inputs: Array, kernel: Array, reverse: bool) -> Array:
    """From `inputs` [time, batch, 4 * width], already projected, to outputs [time, batch, width].

    Its own backward pass keeps two arrays a step where autodiff keeps a dozen, and takes the kernel's gradient in one
    product over all steps.
    """
    return _sweep(inputs, kernel, reverse)[0]


def _forward(inputs: Array, kernel: Array, reverse: bool) -> tuple[Array, tuple[Array, ...]]:
    outputs, (gates, cells) = _sweep(inputs, kernel, reverse)
    return outputs, (kernel, outputs, gates, cells)


def _backward(reverse: bool, kept: tuple[Array, ...], d_outputs: Array) -> tuple[Array, Array]:
    kernel, outputs, gates, cells = kept
    transposed = kernel.T

    def step(later: LSTMState, own: tuple[Array, Array, Array]) -> tuple[LSTMState, Array]:
        d_gates, d_cell = jax.vjp(lstm_update, own[0], own[1])[1]((later[0], later[1] + own[2]))
        return (d_cell, d_gates @ transposed), d_gates

    zeros = jnp.zeros_like(outputs[0])
    d_gates = jax.lax.scan(step, (zeros, zeros), (gates, cells, d_outputs), reverse=not reverse)[1]
    before, after = (outputs[1:], d_gates[:-1]) if reverse else (outputs[:-1], d_gates[1:])
    return d_gates, before.reshape(-1, len(kernel)).T @ after.reshape(-1, kernel.shape[1])


run_lstm.defvjp(_forward, _backward)


def _project_and_run(x: Array, projection: Mapping[str, Array], kernel: Array, reverse: bool) -> Array:
    """As `run_lstm`, projecting each step's input as it comes. The gates then stay in a CPU's cache."""
    weights, bias = jnp.concatenate([projection["kernel"], kernel]), projection["bias"][None]

    def step(state: LSTMState, own: Array) -> tuple[LSTMState, Array]:
        cell, output = lstm_update(jnp.concatenate([own, state[1]], axis=-1) @ weights + bias, state[0])
        return (cell, output), output

    zeros = jnp.zeros_like(x, shape=(x.shape[1], len(kernel)))
    return jax.lax.scan(step, (zeros, zeros), x, reverse=reverse)[1]


class BidirectionalLSTM(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x: Float[Array, "time batch in"], train: bool) -> Float[Array, "time batch out"]:
        outputs = []
        for name, reverse in {"forward": False, "backward": True}.items():
            kernel = self.param(f"{name}_kernel", nn.initializers.orthogonal(), (self.width, 4 * self.width))
            projection = nn.Dense(4 * self.width, name=name)
            if train or self.is_initializing():
                outputs.append(run_lstm(projection(x), kernel, reverse))
            else:
                outputs.append(_project_and_run(x, projection.variables["params"], kernel, reverse))
        return jnp.concatenate(outputs, axis=-1)
