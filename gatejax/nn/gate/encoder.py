"""The transformer encoder, with layer normalisation before each block, as in TensorFlow's Model Garden."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gatejax.nn.gate.config import GateConfig
from gatejax.nn.gate.planes import dense

_Norm = partial(nn.LayerNorm, reduction_axes=0, feature_axes=0)
_LEAST_SCORE = -40.0  # Below the best. Smaller weights would change nothing, and a CPU is slow on subnormal numbers.


def sinusoidal_positions(columns: int, width: int) -> Float[np.ndarray, "column width"]:
    """Returns the transformer's fixed encoding of each column's position: sines, then cosines."""
    angles = np.arange(columns)[:, None] * np.geomspace(1, 1e-4, width // 2)[None]
    return np.concatenate([np.sin(angles), np.cos(angles)], -1).astype(np.float32)


class SelfAttention(nn.Module):
    """Multi-head attention of each column of a window to all of them."""

    config: GateConfig

    @nn.compact
    def __call__(self, x: Float[Array, "width cell"], columns: int, train: bool) -> Float[Array, "width cell"]:
        width, heads = len(x), self.config.heads
        projected = dense(x, 3 * width, use_bias=False, name="in").reshape(3, heads, width // heads, -1, columns)
        query, key, value = projected.swapaxes(2, 3)  # Each is [head, batch, feature, column].
        scores = key.mT @ (query * (width // heads) ** -0.5)
        weights = jnp.exp(jnp.maximum(scores - jax.lax.stop_gradient(scores.max(2, keepdims=True)), _LEAST_SCORE))
        weights = nn.Dropout(self.config.dropout, deterministic=not train)(weights / weights.sum(2, keepdims=True))
        return dense((value @ weights).swapaxes(1, 2).reshape(x.shape), width, use_bias=False, name="out")


class Layer(nn.Module):
    """One transformer layer: self-attention and then a feed-forward block, each added to its input."""

    config: GateConfig

    @nn.compact
    def __call__(self, x: Float[Array, "width cell"], columns: int, train: bool) -> Float[Array, "width cell"]:
        dropout = nn.Dropout(self.config.dropout, deterministic=not train)
        x = x + dropout(SelfAttention(self.config, name="attention")(_Norm(name="attention_norm")(x), columns, train))
        inner = nn.relu(dense(_Norm(name="expand_norm")(x), self.config.feed_forward, name="expand"))
        return x + dropout(dense(dropout(inner), self.config.width, name="contract"))


class Encoder(nn.Module):
    """Adds positions to the planes of windows of so many `columns`, and runs them through the transformer's layers."""

    config: GateConfig

    @nn.compact
    def __call__(self, x: Float[Array, "width cell"], columns: int, train: bool) -> Float[Array, "width cell"]:
        x = x + jnp.tile(sinusoidal_positions(columns, len(x)).T, x.shape[1] // columns)
        x = nn.Dropout(self.config.dropout, deterministic=not train)(x)
        for index in range(self.config.layers):
            x = Layer(self.config, name=f"layer_{index}")(x, columns, train)
        return _Norm(name="norm")(x)
