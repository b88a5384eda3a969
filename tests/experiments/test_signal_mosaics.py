import numpy as np
import pytest

from experiments.signal_mosaics import Splicer, composition_of, library_of
from gatejax.nanopore.learning.labels import SEGMENT, Segments
from gatejax.nanopore.levels import shipped_levels

DWELL = 9


@pytest.mark.parametrize("target", [[0.25] * 4, [0.3, 0.2, 0.2, 0.3]])
def test_a_mosaics_signal_fits_its_bases_and_leans_to_the_composition_asked_for(target):
    rng, table = np.random.default_rng(0), shipped_levels()
    bases = rng.choice(4, (1500, SEGMENT // DWELL), p=[0.21, 0.29, 0.29, 0.21]).astype(np.uint8)
    marks = np.zeros((len(bases), SEGMENT), np.uint8)
    marks[:, DWELL // 2 :: DWELL] = bases + 1
    signal = np.array([table.means[table.kmers(row)].repeat(DWELL) for row in bases], np.float16)
    composition = composition_of(rng.choice(4, 10**6, p=target).astype(np.uint8))
    signal, own, places = Splicer(library_of(Segments(signal, marks), "", table), composition).splice(100_000, rng)
    assert np.abs(signal[places] - table.means[table.kmers(own)])[5:-5].max() < 0.02
    assert np.isin(own, [1, 2]).mean() == pytest.approx(2 * target[1], abs=0.05)
