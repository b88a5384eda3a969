from dataclasses import replace

import jax
import numpy as np
import pytest

from gatejax.consensus.call.windows import blank_windows
from gatejax.nn import PRESETS, Gate
from gatejax.nn.gate.embeddings import KINETICS_CAP, SN_CAP, StackedEmbedding

SMALL, PAPER = PRESETS["small"], PRESETS["paper"]
TINY_PAPER = replace(PAPER, layers=1, width=16, feed_forward=16, passes=4)
BY_PASS = ("bases", "pw", "ip", "strand", "hidden", "habits", "votes")


def random_windows(passes, columns=12):
    rng, windows = np.random.default_rng(0), blank_windows(2, passes, columns)
    for name, low, high in [("bases", 0, 5), ("pw", 0, 40), ("ip", 0, 40), ("strand", 1, 3), ("draft", 0, 5)]:
        getattr(windows, name)[:] = rng.integers(low, high, getattr(windows, name).shape)
    windows.evidence[:], windows.votes[:] = (
        rng.uniform(-16, 0, (2, columns, 5)),
        rng.integers(-99, 99, windows.votes.shape),
    )
    return windows


def network(config, windows):
    """With random weights throughout, since an untrained head hides everything below it."""
    rng, shapes = np.random.default_rng(1), jax.eval_shape(Gate(config).init, jax.random.key(0), windows)
    variables = jax.tree.map(lambda x: rng.normal(0, 0.1, x.shape).astype(np.float32), shapes)
    return jax.jit(lambda windows, **options: Gate(config).apply(variables, windows, bool(options), **options))


def test_the_paper_preset_has_the_published_shape():
    windows = blank_windows(1, 20, 100)
    logits, variables = jax.eval_shape(Gate(PAPER).init_with_output, jax.random.key(0), windows)
    params = variables["params"]
    assert logits.shape == (1, 120, 5)
    assert set(params) == {"embedding", "encoder", "head"}  # The stack is 560 wide, with no projection.
    assert set(params["encoder"]) == {"norm", *(f"layer_{index}" for index in range(6))}
    assert params["encoder"]["layer_5"]["expand"]["kernel"].shape == (560, 2048)


def test_the_paper_preset_caps_kinetics_and_sn():
    embedding, windows = StackedEmbedding(4), random_windows(4)
    variables = embedding.init(jax.random.key(0), windows)

    def embed(name, value):
        return embedding.apply(variables, windows._replace(**{name: np.full_like(getattr(windows, name), value)}))

    for name, cap in [("pw", KINETICS_CAP + 1), ("ip", KINETICS_CAP + 1), ("sn", SN_CAP)]:
        assert (embed(name, cap) == embed(name, 200)).all()
        assert (embed(name, cap) != embed(name, cap - 1)).any()


def test_dropout_acts_only_in_training():
    windows = random_windows(4)
    apply = network(TINY_PAPER, windows)
    assert (apply(windows) == apply(windows)).all()
    assert (apply(windows, rngs={"dropout": jax.random.key(0)}) != apply(windows)).any()


def test_untrained_it_gives_the_evidence():
    windows = random_windows(4)
    logits, _ = jax.jit(Gate(SMALL).init_with_output)(jax.random.key(0), windows)
    np.testing.assert_array_equal(logits[:, :12], windows.evidence)
    assert (logits[:, 12:].argmax(-1) == 0).all()


def test_order_and_padding_of_passes_do_not_matter_but_every_pass_does():
    windows = random_windows(60)
    apply, order = network(SMALL, windows), np.random.default_rng(2).permutation(60)
    shuffled = windows._replace(**{name: getattr(windows, name)[:, order] for name in BY_PASS})
    np.testing.assert_allclose(apply(shuffled), apply(windows), atol=1e-3)

    fewer = windows._replace(**{name: getattr(windows, name)[:, :59] for name in BY_PASS})
    blank = blank_windows(2, 1, 12)
    padded = fewer._replace(**{n: np.concatenate([getattr(fewer, n), getattr(blank, n)], 1) for n in BY_PASS})
    np.testing.assert_allclose(apply(padded), apply(fewer), atol=1e-3)
    assert np.abs(apply(fewer) - apply(windows)).max() > 1e-2


@pytest.mark.parametrize("config", [replace(SMALL, evidence=False), TINY_PAPER])
def test_without_evidence_none_is_read(config):
    windows = random_windows(4)
    apply = network(config, windows)
    assert (apply(windows._replace(evidence=windows.evidence * 0, votes=windows.votes * 0)) == apply(windows)).all()
