import numpy as np

from gatejax.evaluation.calibration import KNOTS, error_of, fit_curve


def test_a_curve_recovers_a_known_overconfidence():
    rng = np.random.default_rng(0)
    raw = rng.uniform(0, 45, 1_000_000)
    curve = fit_curve(raw, (rng.random(len(raw)) < error_of(0.8 * raw)).astype(int))
    np.testing.assert_allclose(curve[:9], 0.8 * KNOTS[:9], atol=1)
    assert (np.diff(curve) >= 0).all()
