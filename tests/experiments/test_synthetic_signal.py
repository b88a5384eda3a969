import numpy as np
import pytest

from experiments.synthetic_signal.compositions import composition_of, draw_bases
from experiments.synthetic_signal.drawn import drawn_reads
from experiments.synthetic_signal.fitting import fit
from experiments.synthetic_signal.mosaics import Splicer, library_of
from experiments.synthetic_signal.placed import AFTER, BEFORE, draw_examples, place
from experiments.synthetic_signal.sources import segments_of
from gatejax.nanopore.learning.labels import SEGMENT, LabelledRead, Segments
from gatejax.nanopore.levels import shipped_levels
from gatejax.sequences import decode, encode
from gatejax.training.splits import Split

DWELL = 9
TABLE = shipped_levels()


def levels_of(bases):
    return TABLE.means[TABLE.kmers(bases)]


def steady_segments(count, rng, noise=0.0):
    """Rich in G and C, with every base held for DWELL samples."""
    bases = rng.choice(4, (count, SEGMENT // DWELL), p=[0.18, 0.32, 0.32, 0.18]).astype(np.uint8)
    marks = np.zeros((count, SEGMENT), np.uint8)
    marks[:, DWELL // 2 :: DWELL] = bases + 1
    signal = np.array([levels_of(row).repeat(DWELL) for row in bases]) + rng.normal(0, noise, marks.shape)
    return Segments(signal.astype(np.float16), marks)


def test_drawn_bases_have_the_composition_asked_for():
    rng = np.random.default_rng(0)
    repeat = composition_of(encode("ACCGT" * 10**5))
    assert "ACCGT" * 3 in decode(draw_bases(repeat, 1, 2000, rng)[0, -20:])
    assert np.bincount(draw_bases(composition_of(), 100, 400, rng).ravel()) == pytest.approx([10_000] * 4, rel=0.03)


def test_a_mosaic_fits_its_bases_and_leans_to_a_composition_without_favouring_few_pieces():
    rng = np.random.default_rng(0)
    library = library_of(steady_segments(1500, rng), TABLE)
    signal, bases, places = Splicer(library, composition_of()).splice(300_000, rng)
    assert np.abs(signal[places] - levels_of(bases))[5:-5].max() < 0.02
    assert 0.52 < np.isin(bases, [1, 2]).mean() < 0.6
    stretches = np.lib.stride_tricks.sliding_window_view(bases, 16)
    assert len(np.unique(stretches, axis=0)) > 0.965 * len(stretches)


def test_an_examples_samples_lie_at_the_levels_of_their_bases_whose_neighbours_are_all_known():
    rng = np.random.default_rng(0)
    segments = steady_segments(3, rng, 0.01)
    placed = place([segments._replace(signal=1.2 * segments.signal + 0.3)])
    (signal, bases, owners, _), counted = draw_examples(placed, 200, rng)
    expected = np.take_along_axis(np.array([levels_of(row) for row in bases]), owners, 1)
    assert counted.mean() > 0.9
    assert np.abs(signal - expected)[counted].mean() < 0.015
    assert (owners[:, 0] == BEFORE).all()
    real = b" ".join((row[row > 0] - 1).tobytes() for row in segments.bases)
    assert all(
        row[: own[kept].max() + AFTER + 1].tobytes() in real
        for row, own, kept in zip(bases, owners, counted, strict=True)
    )


def test_a_fitted_pore_draws_signal_that_follows_its_labels_at_the_pace_that_it_learnt():
    rng = np.random.default_rng(0)
    placed = place([steady_segments(20, rng, 0.1)])
    reads = list(drawn_reads(fit(placed, 60), placed.traits, "pore", composition_of(), 3, rng))
    assert len({read.name for read in reads}) == 3
    for signal, marks in zip(*segments_of(reads, Split.TRAIN), strict=True):
        assert np.corrcoef(signal[marks > 0], levels_of(marks[marks > 0] - 1))[0, 1] > 0.93
        assert SEGMENT / np.count_nonzero(marks) == pytest.approx(DWELL, rel=0.2)


def test_held_out_segments_are_no_source_of_synthetic_signal():
    segments = steady_segments(3, np.random.default_rng(0))
    read = LabelledRead("read", "pore", segments, [0, 1, 2], [Split.TRAIN, Split.TUNE, Split.TEST], 0)
    np.testing.assert_array_equal(segments_of([read], Split.TRAIN).signal, segments.signal[:1])
