import numpy as np
import pytest

from gatejax.nanopore.signal.levels import shipped_levels
from gatejax.nanopore.signal.resquiggle import resquiggle
from gatejax.nanopore.signal.simulation import simulate_signals


def test_a_signal_follows_its_whole_template_at_a_real_pace():
    rng, table = np.random.default_rng(0), shipped_levels()
    templates = [rng.integers(4, size=length).astype(np.uint8) for length in (1, 499, 500, 1301, 1700)]
    raws = simulate_signals(templates, rng)
    assert len(raws[0]) < 900
    for template, raw in zip(templates[1:], raws[1:], strict=True):
        placement = resquiggle(raw.astype(np.float32), table.means[table.kmers(template)])
        assert placement.fits.mean() > 0.85
        assert np.diff(placement.edges[20:]).mean() == pytest.approx(10, abs=3.5)


def test_a_seed_decides_the_signal():
    template = np.arange(200, dtype=np.uint8) % 7 % 4
    first, again, other = (simulate_signals([template], np.random.default_rng(seed))[0] for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
