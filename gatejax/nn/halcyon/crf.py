"""A conditional random field (CRF) over the last few bases of a sequence: its scores and its loss.

At each frame of signal the sequence either stays as it is, for a score of 0, or gains a base. That move is named by
the k-mer which the new base ends, with the oldest base as its most significant digit. It leads from the state of the
k-mer's first k - 1 bases to that of its last k - 1, and scores

    score[frame, kmer] = features[frame] . embedding[kmer]

The probability of a sequence is the sum of exp(total score) over its paths, divided by that sum over all paths.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Integer

MOST_SCORE = 20.0  # Scores are capped here, so that sums of their exponentials fit a float32.
SLACK = 2  # A chunk cuts through bases, so its sequence may leave out this many labels at either end.
_NEVER = -1e9  # A finite stand-in for log 0.


def kmer_length(moves: int) -> int:
    """Returns k for a CRF of `moves` moves, which is one for each k-mer."""
    return (moves.bit_length() - 1) // 2


class MoveScores(NamedTuple):
    """The scores of every move at every frame, as two factors."""

    features: Float[Array, "frame batch rank"]
    embedding: Float[Array, "kmer rank"]

    @property
    def k(self) -> int:
        """The number of bases that name a move."""
        return kmer_length(len(self.embedding))


class PathSums(NamedTuple):
    """Sums over the paths into each state before a frame, and from each state after it.

    They are scaled so that a move's probability is `before[its first state] exp(score) after[its last state]`.
    """

    before: Float[Any, "frame state *batch"]
    after: Float[Any, "frame state *batch"]


def crf_loss(scores: MoveScores, labels: Integer[Array, "batch label"]) -> Float[Array, "batch"]:
    """Returns minus the log probability of each row of labels, or 0 for one that has more bases than fit its frames.

    Labels are 1 to 4, padded with 0. Their first k - 1 are the state before the first frame.
    """
    wanted = _log_sum_of_labels(scores, labels)
    return jnp.where(wanted > _NEVER / 2, _log_sum_of_all(*scores) - wanted, 0)


def _log_sum_of_labels(scores: MoveScores, labels: Integer[Array, "batch label"]) -> Float[Array, "batch"]:
    """Returns the log sum over the paths that spell the labels.

    With `a[j]` the log sum of those that have made j of their moves:

        a'[j] = logaddexp(a[j], a[j - 1] + score[frame, kmer[j - 1]])

    `a` is [moves + 1, batch].
    """
    k, count = scores.k, labels.shape[1] - scores.k + 1
    kmers = sum(jnp.maximum(labels[:, at : at + count] - 1, 0) * 4 ** (k - 1 - at) for at in range(k))
    moves = _capped(jnp.einsum("fbr,blr->flb", scores.features, scores.embedding[kmers]))

    def step(sums: Array, frame_scores: Array) -> tuple[Array, None]:
        return jnp.concatenate([sums[:1], jnp.logaddexp(sums[1:], sums[:-1] + frame_scores)]), None

    made = jnp.arange(count + 1)[:, None]
    first = jnp.where(made <= SLACK, jnp.zeros_like(moves[0, :1]), _NEVER)
    left = (labels > 0).sum(1)[None] - k + 1 - made
    return jax.nn.logsumexp(jnp.where((left >= 0) & (left <= SLACK), jax.lax.scan(step, first, moves)[0], _NEVER), 0)


def _capped(scores: Array) -> Array:
    """Caps scores at `MOST_SCORE`. The gradient passes the cap, as it does in `_log_sum_of_all`."""
    return scores - jax.lax.stop_gradient(jnp.maximum(scores - MOST_SCORE, 0))


def _weights(embedding: Array, features: Float[Array, "rank batch"]) -> Float[Array, "kmer batch"]:
    """Returns exp(score) of every move at one frame."""
    return jnp.exp(jnp.minimum(embedding @ features, MOST_SCORE))


@jax.custom_vjp
def _log_sum_of_all(features: Array, embedding: Array) -> Float[Array, "batch"]:
    """Returns the log sum over all paths.

    With `a` of shape [state, batch] the sum of those that end in each state, scaled at each frame to add up to 1:

        a'[state] = a[state] + sum over the 4 k-mers that end in the state of a[kmer // 4] exp(score[frame, kmer])

    A frame's scores are made when they are needed, in both directions: all of them together would not fit a cache.
    """
    return _forward(features, embedding)[0]


def _forward(features: Array, embedding: Array) -> tuple[Array, tuple[Array, ...]]:
    """Returns `_log_sum_of_all`, and what its backward pass needs."""
    states, batch = len(embedding) // 4, features.shape[1]

    def step(before: Array, frame: Array) -> tuple[Array, tuple[Array, Array]]:
        flow = (_weights(embedding, frame).reshape(states, 4, batch) * before[:, None]).reshape(4, states, batch)
        after = before + (flow[0] + flow[1]) + (flow[2] + flow[3])
        total = after.sum(0, keepdims=True)
        return after / total, (before, total)

    features = features.swapaxes(1, 2)
    sums, totals = jax.lax.scan(step, jnp.full_like(features, 1 / states, shape=(states, batch)), features)[1]
    return jnp.log(totals[:, 0]).sum(0) + jnp.log(states), (features, embedding, sums, totals)


def _step_back(
    embedding: Array, features: Float[Array, "rank batch"], after: Float[Array, "state batch"]
) -> tuple[Float[Array, "state batch"], Float[Array, "state 4 batch"]]:
    """Returns the sums of the paths from each state before a frame, and the part that each of its moves adds."""
    onwards = (_weights(embedding, features).reshape(4, *after.shape) * after[None]).reshape(len(after), 4, -1)
    # A state that the forward sums have lost to underflow would otherwise grow without bound here.
    return jnp.clip(after + (onwards[:, 0] + onwards[:, 1]) + (onwards[:, 2] + onwards[:, 3]), -1e25, 1e25), onwards


def _backward(kept: tuple[Array, ...], d_result: Array) -> tuple[Array, Array]:
    """Returns the gradients of `_log_sum_of_all`. A score's gradient is the probability of its move."""
    features, embedding, sums, totals = kept
    transposed = embedding.T

    def step(carried: tuple[Array, Array], at_frame: tuple[Array, Array, Array]) -> tuple[tuple[Array, Array], Array]:
        (later, d_embedding), (frame, before, total) = carried, at_frame
        earlier, onwards = _step_back(embedding, frame, later / total)
        d_scores = (onwards * before[:, None]).reshape(len(embedding), -1)
        return (earlier, d_embedding + d_scores @ frame.T), transposed @ d_scores

    last = jnp.broadcast_to(d_result, sums.shape[1:]), jnp.zeros_like(embedding)
    (_, d_embedding), d_features = jax.lax.scan(step, last, (features, sums, totals), reverse=True)
    return d_features.swapaxes(1, 2), d_embedding


_log_sum_of_all.defvjp(_forward, _backward)


def path_sums(scores: MoveScores) -> PathSums:
    """Returns the sums that a search needs, by the forward and backward passes of the loss."""
    features, embedding, before, totals = _forward(*scores)[1]

    def step(later: Array, at_frame: tuple[Array, Array]) -> tuple[Array, Array]:
        frame, total = at_frame
        earlier, _ = _step_back(embedding, frame, later / total)
        return earlier, later / total

    after = jax.lax.scan(step, jnp.ones_like(before[0]), (features, totals), reverse=True)[1]
    return PathSums(before, after)
