"""A model of the pore. Sample by sample, it gives the next current, and whether the strand then moves on a base."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Integer

from experiments.synthetic_signal.placed import AFTER, BEFORE, Placed
from gatejax.nanopore.levels import shipped_levels
from gatejax.nanopore.scaling import LIMIT
from gatejax.nn.recurrent import lstm_update, run_lstm

_WIDTH, _CONTEXT, _PARTS = 64, 24, 4  # Of the LSTM; of what it knows of a base; of the mixture that a sample is from.
_GAIN = 3  # Differences of current are small beside the other inputs.


class Mixture(NamedTuple):
    """Of logistic distributions. Every array is [..., part]."""

    log_weights: Array
    means: Array
    log_scales: Array

    def log_density(self, value: Float[Array, "..."]) -> Float[Array, "..."]:
        z = (value[..., None] - self.means) * jnp.exp(-self.log_scales)
        return nn.logsumexp(self.log_weights - z - 2 * nn.softplus(-z) - self.log_scales, axis=-1)

    def draw(self, uniform: Float[Array, "2 row"]) -> Float[Array, "row"]:
        part = (jnp.exp(self.log_weights).cumsum(-1)[:, :-1] < uniform[0][:, None]).sum(-1)
        values = self.means + jnp.exp(self.log_scales) * jax.scipy.special.logit(uniform[1])[:, None]
        return jnp.clip(values[jnp.arange(len(part)), part], -LIMIT, LIMIT)


def _mlp(*widths: int) -> nn.Sequential:
    return nn.Sequential([layer for width in widths for layer in (nn.relu, nn.Dense(width))][1:])


class Pore(nn.Module):
    """In a `context`, the first three channels are the levels of a base, the next one and the one before."""

    def setup(self) -> None:
        self.kmers, self.reader = nn.Embed(4**5, 16), _mlp(128, 128, _CONTEXT - 2)
        self.inputs = nn.Dense(4 * _WIDTH)
        self.kernel = self.param("kernel", nn.initializers.orthogonal(), (_WIDTH, 4 * _WIDTH))
        self.current, self.motion = _mlp(64, 3 * _PARTS + 24), _mlp(32, 1)

    def contexts(self, bases: Integer[Array, "row base"], traits: Float[Array, "row trait"]) -> Array:
        """[row, base, channel], from base BEFORE to the last with AFTER after it."""
        table, count = shipped_levels(), bases.shape[1] - BEFORE - AFTER
        near = jnp.stack([bases[:, start : start + count] for start in range(BEFORE + AFTER + 1)], -1).astype(int)
        words = [
            (near[..., start : start + table.k] * 4 ** np.arange(table.k)[None, None, ::-1]).sum(-1)
            for start in BEFORE - table.centre + np.array([0, 1, -1, 2, -2])
        ]
        levels = jnp.asarray(table.means)[jnp.stack(words, -1)]
        features = [
            nn.one_hot(near, 4).reshape(*near.shape[:2], -1) - 0.25,
            levels,
            jnp.abs(levels[..., 1:3] - levels[..., :1]),
            self.kmers(words[0] // 4 ** (table.k - 5)),
            traits[:, None].repeat(count, 1),
        ]
        read = self.reader(jnp.concatenate(features, -1))
        return jnp.concatenate([levels[..., :1] + 0.1 * read[..., :1], levels[..., 1:3], read[..., 1:]], -1)

    def _gates(self, context: Array, last: Array, age: Array) -> Array:
        """`age` is how many samples the base has already had."""
        gap = _GAIN * (last - context[..., 0])
        own = [
            last,
            gap,
            jnp.tanh(gap),
            jnp.tanh(_GAIN * (last - context[..., 2])),
            age == 0,
            age == 1,
            jnp.log1p(age) - 1.5,
        ]
        return self.inputs(jnp.concatenate([context, jnp.stack(own, -1)], -1))

    def _next(self, output: Array, context: Array, last: Array) -> tuple[Mixture, Array]:
        """Also what `_moves` needs."""
        read, level = self.current(output), context[..., :1]
        weights, shifts, scales = jnp.split(read[..., : 3 * _PARTS], 3, -1)
        means = level + 0.3 * shifts + nn.sigmoid(read[..., -_PARTS:]) * (last[..., None] - level)
        return Mixture(nn.log_softmax(weights), means, scales - 2.3), read[..., 3 * _PARTS : -_PARTS]

    def _moves(self, known: Array, context: Array, value: Array) -> Array:
        """The logit that the sample `value` is its base's last."""
        gaps = _GAIN * (value[..., None] - context[..., :2])
        return self.motion(jnp.concatenate([known, gaps, jnp.abs(gaps)], -1))[..., 0] - 2

    def __call__(self, placed: Placed) -> Float[Array, "row sample-1"]:
        """Minus the log likelihood of each sample and the move after it."""
        signal, bases, owners, traits = map(jnp.asarray, placed)
        signal, owners = signal.T, owners.T - BEFORE
        context = self.contexts(bases, traits)[jnp.arange(signal.shape[1])[None], owners]
        moved, times = jnp.diff(owners, axis=0) > 0, jnp.arange(len(signal))[:, None]
        ages = times - jax.lax.cummax(jnp.pad(moved, [(1, 0), (0, 0)]) * times)
        last = jnp.concatenate([context[:1, :, 2], signal[:-1]])
        mixture, known = self._next(run_lstm(self._gates(context, last, ages), self.kernel, False), context, last)
        moves = self._moves(known, context, signal)[:-1]
        return -(mixture.log_density(signal)[:-1] + nn.log_sigmoid(jnp.where(moved, moves, -moves))).T

    def draw(
        self,
        bases: Integer[Array, "row base"],
        traits: Float[Array, "row trait"],
        uniform: Float[Array, "sample 3 row"],
    ) -> tuple[Float[Array, "row sample"], Integer[Array, "row sample"]]:
        """The signal, and each sample's base. A row that runs out of bases stays on the last that has a context."""
        contexts, rows = self.contexts(bases, traits), jnp.arange(len(bases))

        def advance(pore: Pore, carry: Any, own: Array) -> tuple[Any, tuple[Array, Array]]:
            cell, output, last, owner, age = carry
            context = contexts[rows, owner]
            cell, output = lstm_update(pore._gates(context, last, age) + output @ pore.kernel, cell)
            mixture, known = pore._next(output, context, last)
            value = mixture.draw(own[:2])
            moved = (own[2] < nn.sigmoid(pore._moves(known, context, value))) & (owner + 1 < contexts.shape[1])
            return (cell, output, value, owner + moved, jnp.where(moved, 0, age + 1)), (value, owner + BEFORE)

        zeros, first = jnp.zeros((len(bases), _WIDTH)), jnp.zeros(len(bases), int)
        scan = nn.scan(advance, variable_broadcast="params", split_rngs={"params": False}, out_axes=1)
        return scan(self, (zeros, zeros, contexts[:, 0, 2], first, first), uniform)[1]
