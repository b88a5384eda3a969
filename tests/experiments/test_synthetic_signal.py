from functools import partial

import jax
import numpy as np
import pytest

from experiments.synthetic_signal import sources
from experiments.synthetic_signal.compositions import composition_of, draw_bases
from experiments.synthetic_signal.mosaics import Splicer, library_of
from experiments.synthetic_signal.placed import AFTER, BEFORE, draw_examples, place
from experiments.synthetic_signal.pore import Mixture, Pore
from gatejax.nanopore.learning.labels import SEGMENT, LabelledRead, Segments
from gatejax.nanopore.levels import shipped_levels
from gatejax.sequences import decode, encode
from gatejax.training.splits import Split

DWELL = 9
TABLE = shipped_levels()


def levels_of(bases):
    return TABLE.means[TABLE.kmers(bases)]


def steady_segments(count, rng, noise=0.0, dwell=DWELL):
    """Rich in G and C, with every base held as long as the next."""
    bases = rng.choice(4, (count, SEGMENT // dwell), p=[0.18, 0.32, 0.32, 0.18]).astype(np.uint8)
    marks = np.zeros((count, SEGMENT), np.uint8)
    marks[:, dwell // 2 :: dwell] = bases + 1
    signal = np.array([levels_of(row).repeat(dwell) for row in bases]) + rng.normal(0, noise, marks.shape)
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
    assert len(np.unique(stretches, axis=0)) > 0.98 * len(stretches)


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


def test_the_pore_draws_from_the_distributions_that_it_is_fitted_by():
    rng = np.random.default_rng(0)
    placed = draw_examples(place([steady_segments(1, rng, 0.1)]), 4, rng).placed
    uniform, variables = rng.random((300, 3, 4), np.float32), jax.jit(Pore().init)(jax.random.key(0), placed)
    signal, owners = jax.jit(partial(Pore().apply, method="draw"))(variables, placed.bases, placed.traits, uniform)
    predict = jax.jit(partial(Pore().apply, method="predict"))
    mixture, moves = predict(variables, placed._replace(signal=signal, owners=owners))
    np.testing.assert_allclose(jax.vmap(Mixture.draw)(mixture, uniform[:, :2]).T, signal, atol=1e-4)
    np.testing.assert_array_equal((uniform[:, 2] < jax.nn.sigmoid(moves))[:-1].T, np.diff(owners))
    assert np.diff(owners).sum() > 20


@pytest.mark.parametrize("kind", ["mosaics", "drawn"])
def test_synthetic_reads_follow_their_labels_at_the_pace_of_the_training_reads_alone(kind, monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    training, held_out = steady_segments(100, rng, 0.1), steady_segments(200, rng, 0.1, dwell=2 * DWELL)
    reads = [
        LabelledRead("read", "pore", segments, [], [split] * len(segments.signal), 0)
        for segments, split in [(training, Split.TRAIN), (held_out, Split.TUNE)]
    ]
    monkeypatch.setattr(sources, "_labelled", lambda name: reads)
    monkeypatch.setattr(sources, "SHARES", {None: 1})
    monkeypatch.setattr(sources, "_PORE_STEPS", 60)
    source = sources.drawn_source(3, 0, tmp_path / "pore") if kind == "drawn" else sources.mosaic_source(3, 0)
    made = [task() for task in source.tasks]
    assert len({read.name for read in made}) == 3
    for read in made:
        for signal, marks in zip(*read.segments, strict=True):
            assert np.corrcoef(signal[marks > 0], levels_of(marks[marks > 0] - 1))[0, 1] > 0.93
    assert 1 / np.mean([read.segments.bases > 0 for read in made]) == pytest.approx(DWELL, rel=0.2)
