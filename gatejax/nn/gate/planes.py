"""Layers on planes. A plane is a row that holds one feature for every *cell*: each column of each window in turn.

With the features first, each layer is one product of matrices, and joining features or shifting columns copies long
rows. XLA vectorises those on a CPU, where the same steps with the features last took longer than the products.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Shaped


class Linear(NamedTuple):
    """A dense layer that reads the columns at some offsets from each column. Beyond a window's ends it reads zeros."""

    kernel: Float[Array, "offset inputs outputs"]
    bias: Float[Array, "outputs 1"] | float
    offsets: tuple[int, ...]  # Rising, and as many below 0 as above.
    columns: int  # In a window.

    def __call__(self, x: Float[Array, "_inputs cell"]) -> Float[Array, "_outputs cell"]:
        (taps, inputs, outputs), cells = self.kernel.shape, x.shape[1]
        if taps == 1:
            return _product(self.kernel[0].T, x) + self.bias

        def shifted(flat: Array, start: int, features: int, offset: int) -> Array:
            source = np.arange(cells) % self.columns + offset
            inside = ((source >= 0) & (source < self.columns)).astype(np.float32)
            return flat[start + offset : start + offset + features * cells].reshape(features, cells) * inside[None]

        if inputs < outputs:  # Whichever has fewer features, the input or the output, is shifted.
            flat = jnp.pad(x.ravel(), reach := self.offsets[-1])
            joined = jnp.concatenate([shifted(flat, reach, inputs, offset) for offset in self.offsets])
            return _product(self.kernel.reshape(-1, outputs).T, joined) + self.bias
        # The last offset's terms come first, so that no shift runs off an end of the array.
        flat = _product(self.kernel[::-1].transpose(0, 2, 1).reshape(-1, inputs), x).ravel()
        terms = [shifted(flat, tap * outputs * cells, outputs, offset) for tap, offset in enumerate(self.offsets[::-1])]
        return sum(terms[1:], terms[0]) + self.bias


def _product(matrix: Float[Array, "outputs inputs"], x: Float[Array, "inputs cell"]) -> Float[Array, "outputs cell"]:
    """Returns `matrix @ x`. The barrier keeps XLA from folding a transposition or a join into it, which is slower."""
    return jnp.matmul(*jax.lax.optimization_barrier((matrix, x)))


class Weights(nn.Module):
    """Holds the weights of a `Linear`, as Flax's `Dense` would for the joined columns.

    Its result is a plain function, which a loop can call.
    """

    inputs: int
    outputs: int
    offsets: tuple[int, ...] = (0,)
    use_bias: bool = True
    kernel_init: nn.initializers.Initializer = nn.initializers.lecun_normal()

    @nn.compact
    def __call__(self, columns: int = 1) -> Linear:
        kernel = self.param("kernel", self.kernel_init, (len(self.offsets) * self.inputs, self.outputs))
        bias = self.param("bias", nn.initializers.zeros, (self.outputs,)) if self.use_bias else None
        by_offset = jnp.asarray(kernel).reshape(-1, self.inputs, self.outputs)
        return Linear(by_offset, 0.0 if bias is None else jnp.asarray(bias)[:, None], self.offsets, columns)


def dense(x: Float[Array, "inputs cell"], outputs: int, **options: object) -> Float[Array, "outputs cell"]:
    """Applies a new dense layer of the module that calls it. The options are those of `Weights`."""
    return Weights(len(x), outputs, **options)()(x)  # type: ignore[arg-type]


def planes_of(values: Shaped[Array, "batch column feature"]) -> Shaped[Array, "feature batch*column"]:
    """Returns the features of each column as planes."""
    return values.reshape(-1, values.shape[-1]).T


def backwards(x: Float[Array, "feature cell"], columns: int) -> Float[Array, "feature cell"]:
    """Reverses the columns of each window. It is a product, since XLA vectorises no loop that holds a reversal."""
    exchange = np.eye(columns, dtype=np.float32)[::-1]
    return jnp.matmul(x.reshape(-1, columns), exchange, precision="highest").reshape(x.shape)
