"""The small preset's embedding: one little network reads each pass, and the results are summed by strand.

A sum takes any number of passes in any order, as the log-likelihoods that it corrects do.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from gatejax.nn.gate.conflict import strand_masks
from gatejax.nn.gate.windows import (
    ABSENT,
    DELETION_RATE,
    GAP,
    INSERTION_RATE,
    MEAN_LOG_IP,
    MEAN_LOG_PW,
    REVERSE,
    SYMBOLS,
    UNLIKELY,
    VOTE_UNIT,
    AnyArray,
    Windows,
)


def neighbourhoods(x: Array, offsets: tuple[int, ...]) -> Array:
    """Joins each column's features with those of the columns at these offsets from it.

    With a dense layer this is a convolution, and on CPUs a faster one than XLA's own.
    """
    reach, columns = max(map(abs, offsets)), x.shape[-2]
    padded = jnp.pad(x, [(0, 0)] * (x.ndim - 2) + [(reach, reach), (0, 0)])
    return jnp.concatenate([padded[..., reach + offset : reach + offset + columns, :] for offset in offsets], -1)


def _complement(symbols: AnyArray) -> Array:
    return jnp.where((symbols == GAP) | (symbols == ABSENT), symbols, SYMBOLS - symbols)


def _other_strand(by_symbol: AnyArray) -> Array:
    """Returns the reverse complement of values that are [..., column, symbol]."""
    return jnp.concatenate([by_symbol[..., ::-1, :1], by_symbol[..., ::-1, :0:-1]], -1)


class PooledEmbedding(nn.Module):
    """Reads each pass with one small network, and embeds each column from the sums over each strand."""

    width: int
    pass_width: int
    evidence: bool

    @nn.compact
    def __call__(
        self, windows: Windows
    ) -> tuple[Float[Array, "batch column width"], Float[Array, "batch column sums"]]:
        """Returns each column's embedding, and the plain sums over the passes."""
        strands = strand_masks(windows)
        draft = [jax.nn.one_hot(windows.draft, SYMBOLS)]
        if self.evidence:
            draft += [1 - jnp.divide(windows.evidence, UNLIKELY), 2 * jax.nn.softmax(windows.evidence)]
        # What all passes of a strand share is computed once, so it can afford to look further.
        both_ways = jnp.stack([jnp.concatenate(draft, -1), jnp.concatenate([*map(_other_strand, draft)], -1)], 1)
        shared = nn.Dense(self.pass_width, name="context")(neighbourhoods(both_ways, tuple(range(-4, 5))))
        shared = nn.Dense(self.pass_width, name="context_out")(nn.relu(shared))

        is_reverse = (windows.strand == REVERSE)[..., None, None]
        x = nn.Dense(self.pass_width, name="read")(self._in_reading_order(windows))
        x = nn.relu(x + jnp.where(is_reverse, shared[:, 1:], shared[:, :1]))
        x = x + nn.relu(nn.Dense(self.pass_width, name="near")(neighbourhoods(x, (-1, 0, 1))))
        x = nn.relu(nn.Dense(self.pass_width, name="far")(neighbourhoods(x, (-2, 0, 2))))

        present = _turn(windows.bases != ABSENT, windows).astype(jnp.float32)
        sums = jnp.einsum("bsp,bpcf->bscf", strands, x * present[..., None])
        sums = jnp.concatenate([sums[:, 0], sums[:, 1, ::-1]], -1)
        depths = jnp.einsum("bsp,bpc->bcs", strands, (windows.bases != ABSENT).astype(jnp.float32))
        scaled = sums * jax.lax.rsqrt(1 + depths.sum(-1, keepdims=True))
        columns = jnp.concatenate([scaled, jnp.log1p(depths), *draft], -1)
        return nn.Dense(self.width, name="columns")(neighbourhoods(columns, (-1, 0, 1))), sums

    def _in_reading_order(self, windows: Windows) -> Float[Array, "batch passes column feature"]:
        """Returns each pass's features in its direction of reading, which errors and kinetics follow."""
        is_reverse = (windows.strand == REVERSE)[..., None]
        bases = _turn(jnp.where(is_reverse, _complement(windows.bases), windows.bases), windows)
        hidden = _turn(windows.hidden, windows)
        scalars = [_turn(windows.bases == windows.draft[:, None], windows), hidden > 0, jnp.log1p(hidden * 1.0)]
        scalars.append(jnp.broadcast_to(is_reverse, bases.shape))
        for habit, raw in [(MEAN_LOG_PW, windows.pw), (MEAN_LOG_IP, windows.ip)]:
            levels = _turn(raw, windows).astype(jnp.float32)
            measured, log_level = levels > 0, jnp.log(jnp.maximum(levels, 1))
            usual = windows.habits[..., habit, None]
            scalars += [measured, measured * (log_level - usual), measured * 3 / (1 + levels)]
        for habit in (INSERTION_RATE, DELETION_RATE):
            scalars.append(jnp.broadcast_to(20 * windows.habits[..., habit, None] - 1, bases.shape))
        features = [jax.nn.one_hot(bases, SYMBOLS), jnp.stack([scalar.astype(jnp.float32) for scalar in scalars], -1)]
        if self.evidence:
            votes = jnp.where(is_reverse[..., None], _other_strand(windows.votes), windows.votes)
            features.append(votes * (VOTE_UNIT / 3))
        return jnp.concatenate(features, -1)


def _turn(values: AnyArray, windows: Windows) -> Array:
    """Reverses the columns of the reverse passes in [batch, passes, column]."""
    return jnp.where((windows.strand == REVERSE)[..., None], values[..., ::-1], values)
