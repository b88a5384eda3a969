"""The transformer encoder, with layer normalisation before each block, as in TensorFlow's Model Garden."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gatejax.nn.gate.config import GateConfig


def sinusoidal_positions(columns: int, width: int) -> Float[np.ndarray, "column width"]:
    """Returns the transformer's fixed encoding of each column's position: sines, then cosines."""
    angles = np.arange(columns)[:, None] * np.geomspace(1, 1e-4, width // 2)[None]
    return np.concatenate([np.sin(angles), np.cos(angles)], -1).astype(np.float32)


class SelfAttention(nn.Module):
    """Multi-head attention of each column of a window to all of them."""

    config: GateConfig

    @nn.compact
    def __call__(self, x: Float[Array, "batch column width"], train: bool) -> Float[Array, "batch column width"]:
        batch, columns, width = x.shape
        projected = nn.Dense(3 * width, use_bias=False, name="in")(x).reshape(batch, columns, 3, self.config.heads, -1)
        query, key, value = projected.transpose(2, 0, 3, 1, 4)
        weights = nn.softmax(jnp.einsum("bhqf,bhkf->bhqk", query, key) * query.shape[-1] ** -0.5)
        weights = nn.Dropout(self.config.dropout, deterministic=not train)(weights)
        mixed = jnp.einsum("bhqk,bhkf->bqhf", weights, value).reshape(x.shape)
        return nn.Dense(width, use_bias=False, name="out")(mixed)


class Layer(nn.Module):
    """One transformer layer: self-attention and then a feed-forward block, each added to its input."""

    config: GateConfig

    @nn.compact
    def __call__(self, x: Float[Array, "batch column width"], train: bool) -> Float[Array, "batch column width"]:
        dropout = nn.Dropout(self.config.dropout, deterministic=not train)
        x = x + dropout(SelfAttention(self.config, name="attention")(nn.LayerNorm(name="attention_norm")(x), train))
        inner = nn.relu(nn.Dense(self.config.feed_forward, name="expand")(nn.LayerNorm(name="expand_norm")(x)))
        return x + dropout(nn.Dense(self.config.width, name="contract")(dropout(inner)))


class Encoder(nn.Module):
    """Adds positions to the embedded columns, and runs them through the transformer's layers."""

    config: GateConfig

    @nn.compact
    def __call__(self, x: Float[Array, "batch column width"], train: bool) -> Float[Array, "batch column width"]:
        x = x + sinusoidal_positions(*x.shape[1:])[None]
        x = nn.Dropout(self.config.dropout, deterministic=not train)(x)
        for index in range(self.config.layers):
            x = Layer(self.config, name=f"layer_{index}")(x, train)
        return nn.LayerNorm(name="norm")(x)
