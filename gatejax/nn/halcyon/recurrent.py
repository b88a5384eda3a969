"""Halcyon's LSTMs. Arrays are [time, channel, batch], since a CPU multiplies fastest with the weights on the left."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

LSTMState = tuple[Array, Array]  # The cell, and the output.


def _open(gates: Array, axis: int) -> tuple[Array, Array, Array, Array]:
    """Returns the input, forget, candidate and output gates. The forget gate's bias starts at 1."""
    write, forget, candidate, read = jnp.split(gates, 4, axis)
    return _sigmoid(write), _sigmoid(forget + 1), jnp.tanh(candidate), _sigmoid(read)


def _sigmoid(x: Array) -> Array:
    return 0.5 * jnp.tanh(0.5 * x) + 0.5  # Cheaper than an exponential and a division.


def lstm_update(gates: Array, cell: Array, axis: int = -1) -> LSTMState:
    """Returns an LSTM's next cell and output, given the four gates' inputs side by side along `axis`."""
    write, forget, candidate, read = _open(gates, axis)
    cell = forget * cell + write * candidate
    return cell, read * jnp.tanh(cell)


def _product(left: Array, right: Array, products: Any) -> Array:
    """Multiplies in the type `products`, and adds up in float32."""
    # Without the barrier, XLA folds a transpose into the product, and then has no bfloat16 kernel for a CPU.
    factors = jax.lax.optimization_barrier((left.astype(products), right.astype(products)))
    return jnp.dot(*factors, preferred_element_type=jnp.float32)


def _sweep(x: Array, weights: Array, bias: Array, reverse: bool, products: Any) -> tuple[Array, tuple[Array, ...]]:
    """Returns the outputs, and each step's inputs and derivatives for the backward pass."""
    weights = weights.astype(products)

    def step(state: LSTMState, frame: Array) -> tuple[LSTMState, tuple[Array, tuple[Array, ...]]]:
        last_cell, last_output = state
        inputs = jnp.concatenate([frame, last_output])
        gates = _product(weights, inputs, products) + bias[:, None]
        cell, output = lstm_update(gates, last_cell, 0)
        (write, forget, candidate, read), shown = _open(gates, 0), jnp.tanh(cell)
        slopes = (
            candidate * write * (1 - write),  # These three are the cell's, by its gates.
            last_cell * forget * (1 - forget),
            write * (1 - candidate**2),
            shown * read * (1 - read),  # The output's by its gate, and by the cell.
            read * (1 - shown**2),
        )
        return (cell, output), (output, (inputs, forget, *slopes))

    zeros = jnp.zeros_like(x, shape=(len(weights) // 4, x.shape[2]))
    return jax.lax.scan(step, (zeros, zeros), x, reverse=reverse)[1]


@partial(jax.custom_vjp, nondiff_argnums=(3, 4))
def run_lstm(
    x: Float[Array, "time in batch"],
    weights: Float[Array, "gates inputs"],
    bias: Float[Array, "gates"],
    reverse: bool,
    products: Any,
) -> Float[Array, "time width batch"]:
    """Runs an LSTM whose `weights` read a step's input and then the last output, multiplying in the type `products`.

    Its own backward pass keeps half of what autodiff would, and takes no hyperbolic tangent again.
    """
    return _sweep(x, weights, bias, reverse, products)[0]


def _forward(x: Array, weights: Array, bias: Array, reverse: bool, products: Any) -> tuple[Array, tuple[Any, ...]]:
    outputs, kept = _sweep(x, weights, bias, reverse, products)
    return outputs, (weights, kept)


def _backward(reverse: bool, products: Any, kept: tuple[Any, ...], d_outputs: Array) -> tuple[Array, Array, Array]:
    weights, steps = kept
    transposed, width = weights.T.astype(products), len(weights) // 4

    def step(later: tuple[Array, ...], at_frame: tuple[Any, Array]) -> tuple[tuple[Array, ...], Array]:
        d_later_cell, d_later_output, d_later_weights, d_later_gates = later
        (inputs, forget, *of_cell, by_read, by_cell), d_frame = at_frame
        d_output = d_later_output + d_frame
        d_cell = d_later_cell + d_output * by_cell
        d_gates = jnp.concatenate([*(d_cell * slope for slope in of_cell), d_output * by_read])
        d_inputs, d_weights = _product(transposed, d_gates, products), _product(d_gates, inputs.T, products)
        carried = d_cell * forget, d_inputs[-width:], d_later_weights + d_weights, d_later_gates + d_gates
        return carried, d_inputs[:-width]

    zeros = jnp.zeros_like(d_outputs[0])
    last: tuple[Array, ...] = zeros, zeros, jnp.zeros_like(weights), jnp.tile(zeros, (4, 1))
    (_, _, d_weights, d_bias), d_x = jax.lax.scan(step, last, (steps, d_outputs), reverse=not reverse)
    return d_x, d_weights, d_bias.sum(1)


run_lstm.defvjp(_forward, _backward)


class _Projection(nn.Module):
    """Holds the kernel and the bias of a dense layer, for `run_lstm` to apply."""

    @nn.compact
    def __call__(self, inputs: int, outputs: int) -> tuple[Array, Array]:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (inputs, outputs))
        return kernel, self.param("bias", nn.initializers.zeros, (outputs,))


class LSTMLayer(nn.Module):
    """An LSTM for each of the `directions`, "forward" and "backward", with their outputs side by side."""

    width: int
    directions: tuple[str, ...]
    products: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Float[Array, "time in batch"]) -> Float[Array, "time out batch"]:
        outputs = []
        for name in self.directions:
            kernel = self.param(f"{name}_kernel", nn.initializers.orthogonal(), (self.width, 4 * self.width))
            projection, bias = _Projection(name=name)(x.shape[1], 4 * self.width)
            outputs.append(
                run_lstm(x, jnp.concatenate([projection, kernel]).T, bias, name == "backward", self.products)
            )
        return jnp.concatenate(outputs, axis=1)
