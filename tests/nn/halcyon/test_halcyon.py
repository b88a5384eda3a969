from dataclasses import replace
from functools import partial
from itertools import pairwise, product

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from gatejax.nn import HALCYON_PRESETS, Halcyon, beam_search
from gatejax.nn.halcyon.network import first_state
from gatejax.nn.halcyon.recurrent import lstm_update, run_lstm

CONFIG = replace(HALCYON_PRESETS["tiny"], decoder_layers=2)
NETWORK = Halcyon(CONFIG)


def noise(*shape):
    return jnp.asarray(np.random.default_rng(0).normal(size=shape), jnp.float32)


@pytest.fixture(scope="module")
def variables():
    """Random weights, sharpened so that a greedy choice is often not the best, and slow to end."""
    found = jax.jit(NETWORK.init)(jax.random.key(0), noise(1, 20), jnp.zeros((1, 1), int))
    found["params"]["decoder"] = jax.tree.map(lambda weights: 3 * weights, found["params"]["decoder"])
    found["params"]["decoder"]["logits"]["bias"] = jnp.array([-3.0, 0, 0, 0, 0])
    return found


def search(variables, memory, width, steps, window=None):
    start = first_state(CONFIG, memory[:, :window], width)
    return beam_search(partial(NETWORK.apply, variables, method="step"), start, memory, steps)


def taught(variables, memory, labels):
    return jax.nn.log_softmax(NETWORK.apply(variables, memory, jnp.asarray(labels), method="teach")[0])


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("products", "tolerance"), [(jnp.float32, 1e-5), (jnp.bfloat16, 0.03)])
def test_the_lstm_and_its_own_gradient_are_those_of_a_plain_scan(reverse, products, tolerance):
    def plain(x, weights, bias):
        def step(state, own):
            cell, output = lstm_update(weights @ jnp.concatenate([own, state[1]]) + bias[:, None], state[0], 0)
            return (cell, output), output

        return jax.lax.scan(step, (jnp.zeros((32, 32)),) * 2, x, reverse=reverse)[1]

    ours, theirs = (
        jax.value_and_grad(lambda *inputs, run=run: (run(*inputs) ** 2).sum(), (0, 1, 2))(
            noise(7, 64, 32), noise(128, 96) / 8, noise(128)
        )
        for run in (lambda *inputs: run_lstm(*inputs, reverse, products), plain)
    )
    for own, expected in zip(*map(jax.tree.leaves, (ours, theirs)), strict=True):
        np.testing.assert_allclose(own, expected, atol=tolerance * np.abs(expected).max())


def test_gradients_are_finite_and_reach_every_weight_on_3000_samples(variables):
    labels = jnp.asarray(np.random.default_rng(0).integers(1, 5, (2, 400)))

    def loss(params):
        logits, _ = NETWORK.apply(variables | {"params": params}, noise(2, 3000), labels, True, mutable=["batch_stats"])
        return sum(jax.nn.log_softmax(one)[..., 1].mean() for one in logits)

    gradients = jax.jit(jax.grad(loss))(variables["params"])
    assert all(np.isfinite(leaf).all() and leaf.any() for leaf in jax.tree.leaves(gradients))


def test_the_paper_preset_has_the_published_shape():
    network = Halcyon(HALCYON_PRESETS["paper"])
    (ctc, _), found = jax.eval_shape(
        network.init_with_output, jax.random.key(0), noise(1, 3000), jnp.zeros((1, 9), int)
    )
    encoder = found["params"]["encoder"]
    assert ctc.shape == (1, 2 * 333, 5)
    assert encoder["layer_0"]["forward"]["kernel"].shape[0] == 480
    assert [encoder["front_end"]["block_1_1"][f"width_{n}"]["filter"]["kernel"].shape for n in (3, 5, 7)] == [
        (3 * 64, 96), (5 * 64, 128), (7 * 64, 160),
    ]  # fmt: skip
    assert "layer_4" in encoder and "layer_4" in found["params"]["decoder"]


def test_width_1_is_greedy(variables):
    memory = noise(6, 12, 16)
    decoded = search(variables, memory, 1, 10)
    greedy = np.asarray(taught(variables, memory, decoded.tokens).argmax(-1))
    ended = np.cumsum(greedy == 0, 1) > 0
    assert np.array_equal(decoded.tokens, np.where(ended, 0, greedy))
    assert np.count_nonzero(decoded.tokens) > 20


def test_a_wide_beam_is_an_exhaustive_search(variables):
    memory = noise(8, 6, 16)
    every = np.array([one for one in product(range(5), repeat=4) if all(a or not b for a, b in pairwise(one))])
    counted = np.pad(every[:, :-1] > 0, [(0, 0), (1, 0)], constant_values=True)
    scores = taught(variables, jnp.repeat(memory, len(every), 0), np.tile(every, (8, 1))).reshape(8, len(every), 4, 5)
    totals = (np.take_along_axis(np.asarray(scores), every[None, :, :, None], -1)[..., 0] * counted).sum(-1)
    wide, narrow = (search(variables, memory, width, 4) for width in (len(every), 1))
    assert np.array_equal(wide.tokens, every[totals.argmax(1)])
    np.testing.assert_allclose(wide.log_probabilities.sum(1), totals.max(1), atol=1e-4)
    assert not np.array_equal(wide.tokens, narrow.tokens)


def test_the_search_ends_even_if_the_decoder_never_would(variables):
    def endless(state, tokens, memory):
        state, logits = NETWORK.apply(variables, state, tokens, memory, method="step")
        return state, logits.at[..., 0].set(-1e4)

    memory = jnp.zeros((2, 200, 16))
    decoded = beam_search(endless, first_state(CONFIG, memory[:, :16], 3), memory, 50)
    assert decoded.tokens.shape == (2, 50)
    assert decoded.tokens.all() and (decoded.frames < 200).all()


def test_scheduled_sampling_feeds_the_decoder_its_own_tokens(variables):
    memory, keys = noise(2, 12, 16), jax.random.split(jax.random.key(0))
    teach = partial(NETWORK.apply, variables, memory, method="teach")
    ones, twos = jnp.ones((2, 8), int), jnp.full((2, 8), 2)
    assert np.array_equal(teach(ones, 1.0, keys)[0], teach(twos, 1.0, keys)[0])
    assert not np.allclose(teach(ones, 0.3, keys)[0], teach(twos, 0.3, keys)[0])
    assert not np.allclose(teach(ones, 0.3, keys)[0], teach(ones)[0])


def test_beside_a_crf_the_attention_decoder_leaves_the_encoder_alone_and_the_ctc_head_its_last_layers():
    config = replace(HALCYON_PRESETS["small"], stem_channels=8, encoder_width=8, encoder_layers=2, ctc_layer=1)
    network, signal, labels = Halcyon(config), noise(1, 50), jnp.ones((1, 4), int)
    found = jax.jit(network.init)(jax.random.key(0), signal, labels)

    def reached(output):
        def loss(params):
            return jax.tree.leaves(network.apply(found | {"params": params}, signal, labels)[output])[0].sum()

        encoder = jax.jit(jax.grad(loss))(found["params"])["encoder"]
        return {name for name, own in encoder.items() if any(leaf.any() for leaf in jax.tree.leaves(own))}

    assert (reached(0), reached(1)) == ({"front_end", "layer_0"}, set())
