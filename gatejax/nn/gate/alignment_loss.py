"""The gap-aware alignment loss of Baid et al. (2021), "DeepConsensus"."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Integer

from gatejax.nn.gate.windows import GAP

_LEAST_PROBABILITY = 1e-7
# Stands in for the cost of an impossible cell: infinity would make the soft minimum's gradient NaN.
_IMPOSSIBLE = 1e9


def alignment_loss(
    probabilities: Float[ArrayLike, "batch column symbol"],
    labels: Integer[ArrayLike, "batch label"],
    gamma: float = 10.0,
    epsilon: float = 0.1,
) -> Float[Array, "batch"]:
    """Returns the cost of the best alignments of predicted columns to a label, for each example.

    A column either predicts the next label symbol or a gap, at the cross-entropy of that choice. A label symbol
    that no column predicts costs `gamma`. After `i` columns and `j` label symbols,

        cost[i, j] = softmin(cost[i-1, j-1] - log p[i, label[j]],  cost[i-1, j] - log p[i, gap],  cost[i, j-1] + gamma)

    where softmin(x) = -epsilon log sum exp(-x / epsilon), and the plain minimum if `epsilon` is 0. The table is
    [column + 1, label + 1] for each example. It starts from cost[0, 0] = 0, and the loss is its last cell.

    Args:
      probabilities: a distribution for each column, with the gap as symbol 0. Each is renormalised, then clipped
        to [1e-7, 1 - 1e-7].
      labels: symbols. Zeros are padding, and are ignored wherever they stand. An example with a label that is
        no symbol, such as -1, has a loss of NaN.
      gamma: the cost of a label symbol that is left out.
      epsilon: the smoothing, a Python number.

    >>> columns = jnp.eye(5)[jnp.array([[1, 0, 2, 2]])]  # A, gap, C, C
    >>> labels = jnp.array([[1, 2, 2, 3, 0]])  # ACCG
    >>> print(f"{alignment_loss(columns, labels)[0]:.2f}")
    10.00
    """
    weights = jnp.asarray(probabilities, jnp.float32)
    clipped = jnp.clip(weights / weights.sum(-1, keepdims=True), _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return _align(-jnp.log(clipped), jnp.asarray(labels), gamma, epsilon)


def alignment_loss_from_logits(
    logits: Float[ArrayLike, "batch column symbol"],
    labels: Integer[ArrayLike, "batch label"],
    gamma: float = 10.0,
    epsilon: float = 0.1,
) -> Float[Array, "batch"]:
    """Returns `alignment_loss` of `softmax(logits)`, unclipped, so a confident mistake has a gradient."""
    return _align(-jax.nn.log_softmax(jnp.asarray(logits, jnp.float32)), jnp.asarray(labels), gamma, epsilon)


def _align(costs: Array, labels: Array, gamma: float, epsilon: float) -> Float[Array, "batch"]:
    """Runs the recurrence of `alignment_loss` over `costs`, which are -log p, one anti-diagonal at a time."""
    if costs.ndim != 3 or labels.ndim != 2 or len(costs) != len(labels):
        raise ValueError(f"expected [batch, column, symbol] and [batch, label], not {costs.shape} and {labels.shape}")
    if epsilon < 0:
        raise ValueError(f"epsilon must not be negative, but is {epsilon}")
    columns, longest = costs.shape[1], labels.shape[1]
    labels = jnp.take_along_axis(labels, jnp.argsort(labels == GAP, axis=1, stable=True), axis=1)
    lengths = (labels != GAP).sum(1)

    # Anti-diagonal k holds the cells (i, k - i), as [i, batch]. Cell (i, j) pays for column i - 1 and symbol j - 1.
    # The product only selects, so it must not round to an accelerator's reduced precision.
    matches = jnp.einsum("bis,bjs->ijb", costs, jax.nn.one_hot(labels, costs.shape[2]), precision="highest")
    matches = _anti_diagonals(jnp.pad(matches, [(1, 0), (1, 0), (0, 0)], constant_values=_IMPOSSIBLE))
    gaps = jnp.pad(costs[..., GAP].T, [(1, 0), (0, 0)])
    impossible = jnp.full_like(gaps, _IMPOSSIBLE)

    def from_row_above(diagonal: Array) -> Array:
        return jnp.concatenate([impossible[:1], diagonal[:-1]])

    def step(carry: tuple[Array, Array], match: Array) -> tuple[tuple[Array, Array], Array]:
        older, last = carry
        new = _soft_minimum(from_row_above(older) + match, from_row_above(last) + gaps, last + gamma, epsilon)
        return (last, new), new[columns]

    origin = impossible.at[0].set(0)
    _, last_row = jax.lax.scan(step, (impossible, origin), matches[1 : columns + longest + 1])
    last_row = jnp.concatenate([origin[columns][None], last_row])
    losses = jnp.take_along_axis(last_row, (columns + lengths)[None], axis=0)[0]
    return jnp.where(((labels >= 0) & (labels < costs.shape[2])).all(1), losses, jnp.nan)


def _anti_diagonals(cells: Float[Array, "i j batch"]) -> Float[Array, "diagonal i batch"]:
    """Shifts row i right by i, by reading the padded rows back with a stride one shorter."""
    rows, width, batch = cells.shape
    padded = jnp.pad(cells, [(0, 0), (0, rows), (0, 0)], constant_values=_IMPOSSIBLE).reshape(-1, batch)
    return padded[:-rows].reshape(rows, width + rows - 1, batch).transpose(1, 0, 2)


def _soft_minimum(a: Array, b: Array, c: Array, epsilon: float) -> Array:
    """Returns -epsilon log sum exp(-x / epsilon) over the three costs, or their minimum if `epsilon` is 0."""
    least = jnp.minimum(jnp.minimum(a, b), c)
    if epsilon == 0:
        return least
    least = jax.lax.stop_gradient(least)
    return least - epsilon * jnp.log(sum(jnp.exp((least - cost) / epsilon) for cost in (a, b, c)))
