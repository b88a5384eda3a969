from itertools import count

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from gatejax.errors import GatejaxError
from gatejax.training.loop import train
from gatejax.training.step import initial_state, make_step


def noisy_loss(params, statistics, batch, keys):
    return (batch @ params - jax.vmap(jax.random.normal)(keys)) ** 2, batch.mean()


def batches(start):
    return (np.random.default_rng(step).normal(size=(8, 3)).astype(np.float32) for step in count(start))


def last_state(optimiser, steps, state=None, loss=noisy_loss):
    state = state or initial_state(jnp.ones(3), optimiser, jnp.zeros(()))
    return list(train(state, make_step(loss, optimiser, seed=7), batches, steps, 100))[-1][0]


def test_two_devices_take_the_step_that_one_would():
    assert jax.local_device_count() == 2
    keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.fold_in(jax.random.key(7), 0), jnp.arange(8))
    gradient = jax.grad(lambda params: noisy_loss(params, None, next(batches(0)), keys)[0].mean())(jnp.ones(3))
    state = last_state(optax.sgd(0.1), 1)  # Adam would hide a wrong factor.
    np.testing.assert_allclose(state.params, 1 - 0.1 * gradient, rtol=1e-5)
    assert state.statistics == pytest.approx(next(batches(0)).mean(), abs=1e-6)


def test_a_resumed_run_repeats_an_unbroken_one():
    adam = optax.adam(0.1)
    resumed = last_state(adam, 6, last_state(adam, 3))
    assert resumed.step == 6
    np.testing.assert_array_equal(resumed.params, last_state(adam, 6).params)


def test_a_loss_that_is_not_finite_stops_the_run():
    with pytest.raises(GatejaxError, match="not finite at step 1"):
        last_state(optax.sgd(0.1), 5, loss=lambda params, statistics, batch, _: (batch @ params * jnp.nan, statistics))
