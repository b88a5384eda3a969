"""A generative model of the pore, which gives each sample's current and whether the strand then moves on a base."""

from functools import cache, partial
from importlib.resources import files
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import unflatten_dict
from jaxtyping import Array, Float, Float32, Int32, Integer, UInt8
from safetensors.numpy import load

from gatejax.nanopore.signal.levels import shipped_levels
from gatejax.nanopore.signal.scaling import LIMIT
from gatejax.nn.halcyon.recurrent import lstm_update, run_lstm

SHIPPED_WEIGHTS = "r9.4.1_pore.safetensors"
BEFORE, AFTER = 8, 18  # The bases that sway one's signal. The motor, which sets the pace, is a dozen ahead.
_WIDTH, _PARTS = 64, 4  # Of the LSTM, and of the mixture that a sample is from.
_CONTEXT, _HINTS = 21, 20  # Channels: for the LSTM about a base, and from the LSTM about a move.
_INPUTS = _CONTEXT + 10
_LOG_SCALE, _MOVE_LOGIT = -2.3, -2  # Where fitting starts: noise of 0.1, and about nine samples a base.
_GAIN = 3  # Differences of current are small beside the other inputs.


class Placed(NamedTuple):
    """Signal, with the base that each sample belongs to."""

    signal: Float32[np.ndarray, "row sample"]  # On the scale of the levels.
    bases: UInt8[np.ndarray, "row base"]
    owners: Int32[np.ndarray, "row sample"]  # Each sample's base. It stays, or goes up by one.
    traits: Float32[np.ndarray, "row trait"]  # Pace, noise and misfit, as logs; then the run, one-hot.


class Mixture(NamedTuple):
    """A mixture of logistic distributions over one sample. Every array is [..., part]."""

    log_weights: Array
    means: Array
    log_scales: Array

    def log_density(self, value: Float[Array, "..."]) -> Float[Array, "..."]:
        """Returns the log density of each value."""
        z = (value[..., None] - self.means) * jnp.exp(-self.log_scales)
        return nn.logsumexp(self.log_weights - z - 2 * nn.softplus(-z) - self.log_scales, axis=-1)

    def draw(self, uniform: Float[Array, "2 row"]) -> Float[Array, "row"]:
        """Draws a value for each row, given two uniform numbers: one chooses the part, and one the quantile."""
        part = (jnp.exp(self.log_weights).cumsum(-1)[:, :-1] < uniform[0][:, None]).sum(-1)
        values = self.means + jnp.exp(self.log_scales) * jax.scipy.special.logit(uniform[1])[:, None]
        return jnp.clip(values[jnp.arange(len(part)), part], -LIMIT, LIMIT)


class Context(NamedTuple):
    """What the network is told of a base. Its own level has a learnt shift, and its neighbours' are the table's."""

    level: Float[Array, "..."]
    next_level: Float[Array, "..."]
    last_level: Float[Array, "..."]
    learnt: Float[Array, "... channel"]

    def at(self, rows: Array, bases: Array) -> "Context":
        """Returns the contexts of some bases, each in its row."""
        return Context(*(array[rows, bases] for array in self))


def _mlp(*widths: int) -> nn.Sequential:
    return nn.Sequential([layer for width in widths for layer in (nn.relu, nn.Dense(width))][1:])


class Pore(nn.Module):
    """An LSTM that predicts each sample, and each move to the next base, from the samples before and the bases."""

    def setup(self) -> None:
        """Creates the layers."""
        self.kmers, self.reader = nn.Embed(4**5, 16), _mlp(128, 128, 1 + _CONTEXT)
        self.kernel = self.param("kernel", nn.initializers.orthogonal(2), (4 * _WIDTH, _INPUTS + _WIDTH))
        self.bias = self.param("bias", nn.initializers.zeros, (4 * _WIDTH,))
        self.current, self.motion = _mlp(64, 4 * _PARTS + _HINTS), _mlp(32, 1)

    def _contexts(self, bases: Integer[Array, "row base"], traits: Float[Array, "row trait"]) -> Context:
        """Returns the context of each base that has BEFORE bases before it and AFTER after it, as [row, base]."""
        table, count = shipped_levels(), bases.shape[1] - BEFORE - AFTER
        near = jnp.stack([bases[:, start : start + count] for start in range(BEFORE + AFTER + 1)], -1).astype(int)
        kmers = [
            (near[..., start : start + table.k] * 4 ** np.arange(table.k)[None, None, ::-1]).sum(-1)
            for start in BEFORE - table.centre + np.array([0, 1, -1, 2, -2])
        ]
        level, next_level, last_level, *further = (jnp.asarray(table.means)[kmer] for kmer in kmers)
        steps = [jnp.abs(next_level - level), jnp.abs(last_level - level)]
        features = [
            nn.one_hot(near, 4).reshape(*near.shape[:2], -1) - 0.25,
            jnp.stack([level, next_level, last_level, *further, *steps], -1),
            self.kmers(kmers[0] // 4 ** (table.k - 5)),
            traits[:, None].repeat(count, 1),
        ]
        shift, learnt = jnp.split(self.reader(jnp.concatenate(features, -1)), [1], -1)
        return Context(level + 0.1 * shift[..., 0], next_level, last_level, learnt)

    def _inputs(
        self, context: Context, last: Float[Array, "..."], age: Integer[Array, "..."]
    ) -> Float[Array, "... input"]:
        """Returns the LSTM's input for a sample, given the `last` sample and how many the base has had, its `age`."""
        *levels, learnt = context
        gap, behind = _GAIN * (last - context.level), _GAIN * (last - context.last_level)
        history = [last, gap, jnp.tanh(gap), jnp.tanh(behind), age == 0, age == 1, jnp.log1p(age) - 1.5]
        return jnp.concatenate([jnp.stack(levels, -1), learnt, jnp.stack(history, -1)], -1)

    def _next(
        self, output: Float[Array, "... width"], context: Context, last: Float[Array, "..."]
    ) -> tuple[Mixture, Float[Array, "... hint"]]:
        """Returns the distribution of the next sample, and hints for `_moves`.

        The mean of each part lies between the base's level and the last sample, with a shift.
        """
        ends = np.cumsum([_PARTS, _PARTS, _PARTS, _HINTS])
        weights, shifts, scales, hints, lags = jnp.split(self.current(output), ends, -1)
        level = context.level[..., None]
        means = level + shifts * 0.3 + nn.sigmoid(lags) * (last[..., None] - level)
        return Mixture(nn.log_softmax(weights), means, scales + _LOG_SCALE), hints

    def _moves(
        self, hints: Float[Array, "... hint"], context: Context, value: Float[Array, "..."]
    ) -> Float[Array, "..."]:
        """Returns the logit that the sample `value` is its base's last."""
        gaps = _GAIN * jnp.stack([value - context.level, value - context.next_level], -1)
        return self.motion(jnp.concatenate([hints, gaps, jnp.abs(gaps)], -1))[..., 0] + _MOVE_LOGIT

    def predict(self, placed: Placed) -> tuple[Mixture, Float[Array, "sample row"]]:
        """Returns the distribution of each sample given those before it, and the logit of a move after it."""
        signal, bases, owners, traits = map(jnp.asarray, placed)
        signal, owners = signal.T, owners.T - BEFORE
        context = self._contexts(bases, traits).at(jnp.arange(len(bases))[None], owners)
        times = jnp.arange(len(signal))[:, None]
        ages = times - jax.lax.cummax((jnp.diff(owners, axis=0, prepend=0) > 0) * times)
        last = jnp.concatenate([context.last_level[:1], signal[:-1]])
        outputs = run_lstm(self._inputs(context, last, ages).swapaxes(1, 2), self.kernel, self.bias, False, jnp.float32)
        mixture, hints = self._next(outputs.swapaxes(1, 2), context, last)
        return mixture, self._moves(hints, context, signal)

    def __call__(self, placed: Placed) -> Float[Array, "row sample-1"]:
        """Returns the negative log-likelihood of each sample and the move after it."""
        mixture, moves = self.predict(placed)
        taken = jnp.where(jnp.diff(placed.owners.T, axis=0) > 0, moves[:-1], -moves[:-1])
        return -(mixture.log_density(jnp.asarray(placed.signal).T)[:-1] + nn.log_sigmoid(taken)).T

    def draw(
        self,
        bases: Integer[Array, "row base"],
        traits: Float[Array, "row trait"],
        uniform: Float[Array, "sample 3 row"],
    ) -> tuple[Float[Array, "row sample"], Integer[Array, "row sample"]]:
        """Draws signal, and returns it with each sample's base.

        A row that runs out of bases stays on the last that has a context.
        """
        contexts, rows = self._contexts(bases, traits), jnp.arange(len(bases))
        final = contexts.level.shape[1] - 1

        def advance(pore: Pore, carry: Any, numbers: Array) -> tuple[Any, tuple[Array, Array]]:
            cell, output, last, owner, age = carry
            context = contexts.at(rows, owner)
            inputs = jnp.concatenate([pore._inputs(context, last, age), output], -1)
            cell, output = lstm_update(inputs @ pore.kernel.T + pore.bias[None], cell)
            mixture, hints = pore._next(output, context, last)
            value = mixture.draw(numbers[:2])
            moved = (numbers[2] < nn.sigmoid(pore._moves(hints, context, value))) & (owner < final)
            return (cell, output, value, owner + moved, jnp.where(moved, 0, age + 1)), (value, owner + BEFORE)

        zeros, first = jnp.zeros((len(bases), _WIDTH)), jnp.zeros(len(bases), int)
        scan = nn.scan(advance, variable_broadcast="params", split_rngs={"params": False}, out_axes=1)
        return scan(self, (zeros, zeros, contexts.last_level[:, 0], first, first), uniform)[1]


@cache
def shipped_pore() -> dict[str, Any]:
    """Returns the `params` that `experiments/recipes/fit_pore.py` fitted, and the `traits` of some real segments."""
    return unflatten_dict(load(files(__package__).joinpath(SHIPPED_WEIGHTS).read_bytes()), sep="/")


_draw = jax.jit(partial(Pore().apply, method="draw"))


def draw_signal(
    bases: UInt8[np.ndarray, "row base"],
    traits: Float32[np.ndarray, "row trait"],
    samples: int,
    rng: np.random.Generator,
) -> tuple[Float32[np.ndarray, "row sample"], Int32[np.ndarray, "row sample"]]:
    """Draws signal from the shipped model, starting at base BEFORE. Returns it with each sample's base."""
    uniform = rng.random((samples, 3, len(bases)), np.float32).clip(1e-6, 1 - 1e-6)
    return jax.device_get(_draw({"params": shipped_pore()["params"]}, bases, traits, uniform))
