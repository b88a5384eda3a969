import json

import jax
import numpy as np
import pytest
from scipy.special import logsumexp

from gatejax.nn import alignment_loss, alignment_loss_from_logits


def every_alignment(probabilities, label, gamma):
    if len(probabilities) == 0:
        return [gamma * len(label)]
    costs = [rest - np.log(probabilities[0, 0]) for rest in every_alignment(probabilities[1:], label, gamma)]
    if label:
        match = -np.log(probabilities[0, label[0]])
        costs += [rest + match for rest in every_alignment(probabilities[1:], label[1:], gamma)]
        costs += [rest + gamma for rest in every_alignment(probabilities, label[1:], gamma)]
    return costs


@pytest.mark.parametrize(("gamma", "epsilon"), [(10.0, 0.1), (1.5, 1.0), (2.0, 0.0)])
def test_equals_the_sum_over_all_alignments(gamma, epsilon):
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet(np.ones(5), (30, 4))
    labels = rng.integers(1, 5, (30, 5)) * (np.arange(5) < np.arange(30)[:, None] % 6)
    costs = [np.array(every_alignment(p, list(y[y > 0]), gamma)) for p, y in zip(probabilities, labels, strict=True)]
    expected = [-epsilon * logsumexp(-one / epsilon) if epsilon else one.min() for one in costs]
    np.testing.assert_allclose(alignment_loss(probabilities, labels, gamma, epsilon), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("number", range(24))
def test_matches_deepconsensus(data, number):
    case = json.loads((data / "alignment_loss_cases.json").read_text())["cases"][number]
    settings = np.array([case["label"]], np.int32), float(case["del_cost"]), float(case["loss_reg"] or 0)
    loss, gradient = jax.jit(jax.value_and_grad(lambda p: alignment_loss(p[None], *settings)[0]))(
        np.array(case["probs"])
    )
    assert loss == pytest.approx(case["loss"], rel=1e-4, abs=1e-4)
    assert np.isfinite(gradient).all()
    if case.get("grad_wrt_probs") is not None:
        np.testing.assert_allclose(gradient, case["grad_wrt_probs"], rtol=2e-3, atol=2e-3)


def test_padding_may_stand_anywhere():
    probabilities = np.tile(np.random.default_rng(0).dirichlet(np.ones(5), 6), (2, 1, 1))
    first, second = alignment_loss(probabilities, np.array([[1, 3, 2, 0, 0], [0, 1, 0, 3, 2]]))
    assert first == second


@pytest.mark.parametrize("epsilon", [0.0, 0.1])
def test_gradients_are_finite_for_certain_mistakes_and_empty_labels(epsilon):
    probabilities, labels = np.eye(5)[[[1, 1, 1]] * 2], np.array([[2, 2, 2, 2], [0, 0, 0, 0]])
    assert np.isfinite(jax.grad(lambda p: alignment_loss(p, labels, epsilon=epsilon).sum())(probabilities)).all()


def test_logits_give_the_same_loss():
    logits, labels = np.random.default_rng(0).normal(size=(2, 6, 5)), np.array([[1, 2, 3], [4, 4, 0]])
    expected = alignment_loss(jax.nn.softmax(logits), labels)
    np.testing.assert_allclose(alignment_loss_from_logits(logits, labels), expected, rtol=1e-5)


def test_negative_epsilon_is_refused():
    with pytest.raises(ValueError, match="epsilon"):
        alignment_loss(np.ones((1, 2, 5)), np.ones((1, 2), int), epsilon=-1.0)


def test_a_label_that_is_no_symbol_gives_nan():
    losses = alignment_loss(np.ones((3, 4, 5)), np.array([[1, 4, 0], [1, 5, 0], [1, 4, -1]]))
    assert np.isnan(losses).tolist() == [False, True, True]
