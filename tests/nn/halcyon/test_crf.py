from collections import defaultdict
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from gatejax.nanopore.call.crf_search import search
from gatejax.nn.halcyon.crf import SLACK, MoveScores, PathSums, crf_loss, path_sums

K, FRAMES = 3, 5


def random_scores(seed, frames=FRAMES, batch=1):
    rng = np.random.default_rng(seed)
    return MoveScores(*(jnp.asarray(rng.normal(size=shape), jnp.float32) for shape in [(frames, batch, 4), (4**K, 4)]))


def every_sequence(scores):
    """The probability of each sequence, with its first state, by walking every path."""
    weights, sums = np.exp(np.array(scores.features[:, 0] @ scores.embedding.T)).astype(float), defaultdict(float)
    for first, steps in product(product(range(4), repeat=K - 1), product([None, 0, 1, 2, 3], repeat=len(weights))):
        sequence, weight = first, 1.0
        for frame, base in enumerate(steps):
            if base is not None:
                sequence += (base,)
                weight *= weights[frame, 16 * sequence[-3] + 4 * sequence[-2] + base]
        sums[sequence] += weight
    total = sum(sums.values())
    return {sequence: weight / total for sequence, weight in sums.items()}


def called(scores, width):
    before, after = (np.ascontiguousarray(one[..., 0]) for one in path_sums(scores))
    return search(
        np.ascontiguousarray(scores.features[:, 0]), np.array(scores.embedding), PathSums(before, after), width
    )


def test_the_loss_sums_every_path_that_spells_the_labels_but_for_their_ends():
    scores, labels = random_scores(0), (0, 1, 2, 3, 3, 0, 2, 1)
    probabilities = every_sequence(scores)
    spelt = {labels[start : len(labels) - end] for start, end in product(range(SLACK + 1), repeat=2)}
    (loss,) = crf_loss(scores, jnp.array([[*np.add(labels, 1), 0, 0]]))
    assert loss == pytest.approx(-np.log(sum(probabilities.get(one, 0) for one in spelt)), abs=1e-4)


def test_labels_that_cannot_fit_cost_nothing_and_give_no_gradient():
    loss, gradient = jax.value_and_grad(lambda own: crf_loss(own, jnp.ones((1, 30), int))[0])(random_scores(0))
    assert loss == 0 and not any(np.any(leaf) for leaf in gradient)


def test_the_gradient_is_that_of_finite_differences():
    scores, direction = random_scores(1, 12, 2), random_scores(2, 12, 2)
    labels = jnp.asarray(np.random.default_rng(0).integers(1, 5, (2, 10)))

    def loss(step):
        moved = jax.tree.map(lambda own, along: own + step * along, scores, direction)
        return crf_loss(moved, labels) @ jnp.array([1.0, -0.3])

    assert float(jax.grad(loss)(0.0)) == pytest.approx(float(loss(0.01) - loss(-0.01)) / 0.02, rel=2e-3)


def test_huge_scores_over_a_long_chunk_give_a_finite_gradient():
    scores = jax.tree.map(lambda own: 6 * own, random_scores(0, 600))
    labels = jnp.asarray(np.random.default_rng(0).integers(1, 5, (1, 300)))
    assert all(np.isfinite(leaf).all() for leaf in jax.grad(lambda own: crf_loss(own, labels)[0])(scores))


@pytest.mark.parametrize("seed", range(4))
def test_a_wide_search_finds_the_likeliest_sequence(seed):
    features, embedding = random_scores(seed)
    # Nothing moves in the first frame, which the search takes for a part of the first state.
    scores = MoveScores(features.at[0, 0].set(jnp.array([-30.0, 0, 0, 0])), embedding.at[:, 0].set(1))
    probabilities = every_sequence(scores)
    assert tuple(called(scores, 500).kmers % 4) == max(probabilities, key=probabilities.get)[K - 1 :]


@pytest.mark.parametrize("k", [3, 4, 5])
def test_a_base_that_the_scores_leave_open_has_the_highest_error(k):
    bases = np.random.default_rng(3).integers(4, size=40)
    bases[15:26] = [3, 3, 1, 1, 2, 0, 3, 2, 2, 1, 3]  # No 3-mer comes twice here, in either sequence.
    features = np.full((80, 1, 4**k), -8, np.float32)
    for sequence in (bases, np.where(np.arange(40) == 20, bases ^ 1, bases)):
        features[2 + 2 * np.arange(41 - k), 0, np.correlate(sequence, 4 ** np.arange(k)[::-1])] = 8
    found, first = called(MoveScores(jnp.asarray(features), jnp.eye(4**k)), 8), (k - 1) // 2
    assert np.flatnonzero(found.kmers // 4 ** (k // 2) % 4 != bases[first:][: 41 - k]).tolist() in ([], [20 - first])
    assert found.errors[20 - first] == pytest.approx(0.5, abs=0.02)
    assert np.delete(found.errors, 20 - first)[3:-3].max() < 0.15
