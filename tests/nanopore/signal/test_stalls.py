import numpy as np
import pytest

from gatejax.dna.sequences import encode
from gatejax.nanopore.signal.scaling import Scaling, scale
from gatejax.nanopore.signal.simulation import simulate_signals
from gatejax.nanopore.signal.stalls import moving_stretches

RNG = np.random.default_rng(0)
FLANK = RNG.integers(4, size=500).astype(np.uint8)


@pytest.fixture(scope="module")
def moving():
    """The signal of a strand that never stalls."""
    return simulate_signals([np.tile(FLANK, 3)], np.random.default_rng(1))[0][900:]


def flat(level, noise, samples):
    return np.random.default_rng(2).normal(level, noise, samples).round().astype(np.int16)


@pytest.mark.parametrize(
    ("level", "noise", "samples"),
    [(500, 12, 1500), (430, 12, 200_000), (520, 45, 4000), (200, 60, 4000), (1200, 10, 3000), (0, 0, 3000)],
    ids=["stall", "most of the read", "noisy", "blocked", "open pore", "zeros"],
)
@pytest.mark.parametrize("where", [0, 5033, None], ids=["start", "inside", "end"])
def test_a_stall_is_cut_out_and_leaves_the_scaling_as_it_was(moving, level, noise, samples, where):
    where = len(moving) if where is None else where
    scaled = scale(np.insert(moving, where, flat(level, noise, samples)), Scaling.QUANTILE)
    clean = scale(moving, Scaling.QUANTILE)
    assert abs(len(scaled.counts) - len(moving)) <= 200
    assert (scaled.centre, scaled.spread) == pytest.approx((clean.centre, clean.spread), abs=1.5)
    assert np.mean((scaled.in_raw(np.arange(len(scaled.counts))) - where) // samples == 0) < 0.005


def test_samples_are_found_again_in_the_raw_signal(moving):
    raw = np.concatenate([flat(500, 10, 700), moving[:4000], flat(450, 10, 900), moving[4000:], flat(200, 10, 2000)])
    scaled = scale(raw, Scaling.MED_MAD)
    assert len(scaled.stretches) == 2
    assert np.array_equal(raw[scaled.in_raw(np.arange(len(scaled.counts)))], scaled.counts)


@pytest.mark.parametrize("unit", ["AAGGG", "CAG", "GAA", "TTAGGG", "GGGGCC", "AT", "CA", "CT", "AAAAG", "CGG"])
@pytest.mark.parametrize("length", [600, 6000])
def test_a_tandem_repeat_is_no_stall(unit, length):
    template = np.concatenate([FLANK, np.resize(encode(unit), length), FLANK])
    (raw,) = simulate_signals([template], np.random.default_rng(1))
    assert np.diff(moving_stretches(raw)).sum() > len(raw) - 1000


@pytest.mark.parametrize(("shift", "step"), [(-5, 0.6), (-2.2, 0.6), (2, 7)], ids=["deep", "shallow", "open and shut"])
def test_a_flickering_tail_is_cut_off_even_if_it_is_most_of_the_read(moving, shift, step):
    rng = np.random.default_rng(0)
    tail = shift + step * (np.cumsum(rng.random(30_000) < 1 / 40) % 2 * 2 - 1) + rng.normal(0, 0.15, 30_000)
    stretches = moving_stretches(np.append(moving, moving.mean() + moving.std() * tail).astype(np.int16))
    kept = np.diff(stretches.clip(max=len(moving))).sum()
    assert kept > len(moving) - 200 and np.diff(stretches).sum() - kept < 1000


@pytest.mark.parametrize("samples", [300, 5000])
def test_a_constant_signal_is_not_scaled_and_noise_is_marked(moving, samples):
    assert scale(flat(7, 0, samples), Scaling.QUANTILE) is None
    assert scale(flat(500, 20, samples), Scaling.QUANTILE).is_noise
    assert not scale(moving[:samples], Scaling.QUANTILE).is_noise


def test_the_features_of_a_fixed_signal_stay_as_stored_models_learnt_them():
    raw = np.rint(500 + 90 * np.sin(np.arange(2000) / 7) + 30 * np.cos(np.arange(2000) / 3) ** 3).astype(np.int16)
    found = [(one.centre, one.spread) for one in (scale(raw, kind) for kind in (Scaling.MED_MAD, Scaling.QUANTILE))]
    median, (low, high) = np.median(raw), np.percentile(raw, [10, 90])
    assert found[0] == pytest.approx((median, 1.4826 * np.median(np.abs(raw - median))))
    assert found[1] == pytest.approx((low + 1.44 * (high - low) / 2.82, (high - low) / 2.82))
