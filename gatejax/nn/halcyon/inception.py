"""Halcyon's front end: convolutions, each followed by ReLU and batch norm, in inception blocks."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from gatejax.nn.halcyon.config import HalcyonConfig


def _shifted(x: Float[Array, "time batch channel"], width: int, stride: int = 1) -> list[Array]:
    """Returns what each tap of a centred filter sees. Zeros lie beyond the ends."""
    before, length = (width - stride) // 2, len(x) // stride * stride
    padded = jnp.pad(x, [(before, width - stride - before), (0, 0), (0, 0)])
    return [padded[tap : tap + length - stride + 1 : stride] for tap in range(width)]


class Convolution(nn.Module):
    """A convolution over time, followed by ReLU and batch norm.

    It is one matrix product over shifted copies, whose gradient XLA computes far faster on a CPU than a convolution's.
    """

    channels: int
    width: int = 1
    stride: int = 1

    @nn.compact
    def __call__(self, x: Float[Array, "time batch in"], train: bool) -> Float[Array, "frame batch out"]:
        taps = jnp.concatenate(_shifted(x, self.width, self.stride), axis=-1)
        filtered = nn.Dense(self.channels, kernel_init=nn.initializers.he_normal(), name="filter")(taps)
        return nn.BatchNorm(not train, momentum=0.98, name="norm")(nn.relu(filtered))


class InceptionBlock(nn.Module):
    """Convolutions of several widths and an average pool, with their outputs side by side.

    With a `unit` of 32: widths 1, 3, 5 and 7 give 64, 96, 128 and 160 channels, and the pool 32.
    """

    unit: int

    @nn.compact
    def __call__(self, x: Float[Array, "time batch in"], train: bool) -> Float[Array, "time batch out"]:
        # The four branches' convolutions of width 1, side by side.
        direct, *reduced = jnp.split(Convolution(8 * self.unit, name="width_1")(x, train), 4, axis=-1)
        wide = [
            Convolution(units * self.unit, width, name=f"width_{width}")(branch, train)
            for branch, width, units in zip(reduced, (3, 5, 7), (3, 4, 5), strict=True)
        ]
        pooled = Convolution(self.unit, name="pooled")(jnp.stack(_shifted(x, 3)).mean(0), train)
        return jnp.concatenate([direct, *wide, pooled], axis=-1)


class FrontEnd(nn.Module):
    """Turns samples into frames, by a first convolution and then stages of inception blocks and max pooling."""

    config: HalcyonConfig

    @nn.compact
    def __call__(self, signal: Float[Array, "sample batch"], train: bool) -> Float[Array, "frame batch channel"]:
        config = self.config
        x = Convolution(config.stem_channels, config.stem_width, config.stem_stride, name="stem")(
            signal[..., None], train
        )
        for stage, pool in enumerate(config.pools):
            for block in range(config.blocks):
                x = InceptionBlock(config.block_unit, name=f"block_{stage}_{block}")(x, train)
            if pool > 1:
                x = x[: len(x) // pool * pool].reshape(-1, pool, *x.shape[1:]).max(1)
        return x
