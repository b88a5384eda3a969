from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from experiments.benchmarks.paper_step import abstract_step
from gatejax.consensus.train.presets import TRAINING_PRESETS
from gatejax.errors import GatejaxError
from gatejax.nn.replication import check_batch, first_replica, replicate, shard
from gatejax.training.step import initial_state, make_step, matmul_precision

BATCH = np.random.default_rng(0).normal(size=(8, 3)).astype(np.float32)


def noisy_loss(params, statistics, batch, keys):
    return (batch @ params - jax.vmap(jax.random.normal)(keys)) ** 2, batch.mean()


@pytest.mark.parametrize("at_once", [None, 3, 1])
def test_two_devices_take_the_step_that_one_would_also_in_pieces(at_once):
    assert jax.local_device_count() == 2
    keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.fold_in(jax.random.key(7), 0), jnp.arange(8))
    gradient = jax.grad(lambda params: noisy_loss(params, None, BATCH, keys)[0].mean())(jnp.ones(3))
    sgd = optax.sgd(0.1)  # Adam would hide a wrong factor.
    state, _ = make_step(noisy_loss, sgd, 7, at_once=at_once)(
        replicate(initial_state(jnp.ones(3), sgd, jnp.zeros(()))), shard(BATCH)
    )
    state = first_replica(state)
    np.testing.assert_allclose(state.params, 1 - 0.1 * gradient, rtol=1e-5)
    assert state.statistics == pytest.approx(BATCH.mean(), abs=1e-6)


def test_on_a_gpu_the_products_of_gate_are_bfloat16_and_those_of_its_loss_are_not():
    step, state, batch = abstract_step(TRAINING_PRESETS["tiny"], 4, 2, "BF16_BF16_F32")
    text = jax.jit(step.differentiate).trace(state, batch).lower(lowering_platforms=("cuda",)).as_text()
    products = [line for line in text.splitlines() if "stablehlo.dot_general" in line]
    exact = [line for line in products if "lhs_precision_type = bf16" not in line]
    assert len(products) > 20
    # The loss's one, forwards and backwards, and five that only reverse a window's columns.
    assert ["HIGHEST" in line for line in exact] == [True] * 7


@pytest.mark.parametrize(
    ("device", "precision"),
    [
        ({"platform": "cpu"}, "float32"),
        ({"platform": "tpu"}, "bfloat16"),
        ({"platform": "gpu", "compute_capability": "7.5"}, "float32"),
        ({"platform": "gpu", "compute_capability": "10.0"}, "BF16_BF16_F32"),
    ],
)
def test_only_a_device_that_has_bfloat16_gets_it(device, precision):
    assert matmul_precision(SimpleNamespace(**device)) == precision


def test_a_batch_that_the_devices_do_not_divide_is_refused():
    with pytest.raises(GatejaxError, match="a batch of 7 does not divide among 2 devices; 6 or 8 would"):
        check_batch(7)
