import numba
import numpy as np
import pytest

from gatejax.consensus.align.affine import DIFFERENT, EXTEND, OPEN, SAME, Stretches, fill, space_for
from gatejax.consensus.molecule import DELETE, INSERT, MATCH
from gatejax.dna.genomes import mutate
from gatejax.dna.sequences import UNKNOWN


def gain(own, other):
    return np.where(own == other, SAME, np.where(own == UNKNOWN, 0, DIFFERENT))


def best_score(template, read):
    """Gotoh's, row by row, with no band."""
    steps = EXTEND * np.arange(len(read) + 1)
    best, deleting = np.append(0, OPEN + steps[1:]), np.full(len(read) + 1, -(10**9))
    for base in template:
        deleting = np.maximum(deleting, best + OPEN) + EXTEND
        best = np.maximum(deleting, np.append(-(10**9), best[:-1] + gain(base, read)))
        best = np.maximum(best, np.maximum.accumulate(best - steps) + steps + OPEN)
    return best[-1]


@numba.njit
def filled(template, read, stretches, band, is_open, space, cigar):
    runs, rows, columns, score = fill(template, read, stretches, band, is_open, space, cigar, 0)
    return cigar[:runs], rows, columns, score


def filled_score(template, read, band):
    cigar, space = np.empty((len(template) + len(read), 2), np.int32), space_for(len(template) + len(read), band)
    for part in space:
        part[:] = np.random.default_rng(0).integers(4, size=len(part))  # As an earlier use leaves it.
    cigar, *_, score = filled(template, read, Stretches(0, len(template), 0, len(read), 1), band, False, space, cigar)
    moves = np.repeat(*cigar.T)
    matches = gain(template[moves[moves != INSERT] == MATCH], read[moves[moves != DELETE] == MATCH]).sum()
    gaps = EXTEND * (moves != MATCH).sum() + OPEN * ((moves != MATCH) & (np.diff(moves, prepend=9) != 0)).sum()
    assert score == matches + gaps
    return score


def test_short_alignments_of_any_shape_are_optimal():
    rng = np.random.default_rng(0)
    for _ in range(300):
        template, read = (
            rng.integers(top, size=rng.choice([0, 1, 15, 16, 17, 40, 90])).astype(np.uint8) for top in (5, 4)
        )
        assert filled_score(template, read, 400) == best_score(template, read)


@pytest.mark.parametrize("rate", [0, 0.15])
def test_scores_past_16_bits_and_a_burst_within_the_band_are_optimal(rate):
    rng = np.random.default_rng(1)
    template = rng.integers(4, size=17_000 if not rate else 4000).astype(np.uint8)
    read = np.insert(mutate(template, rate, rng), 2000, rng.integers(4, size=120))
    assert filled_score(template, read, 200) == best_score(template, read)


def test_a_long_alignment_of_unrelated_sequences_still_takes_all_of_both():
    assert filled_score(np.zeros(30_000, np.uint8), np.ones(29_000, np.uint8), 200) < -32_768


def test_an_extension_ends_where_the_agreement_does():
    shared = np.random.default_rng(2).integers(4, size=100).astype(np.uint8)
    template, read = (
        np.append(own, np.full(50, base, np.uint8)) for own, base in [(shared, 0), (np.delete(shared, 30), 1)]
    )
    room = space_for(300, 96), np.empty((300, 2), np.int32)
    assert filled(template, read, Stretches(0, 150, 0, 149, 1), 96, True, *room)[1:3] == (100, 99)
    leftwards = Stretches(150, 150, 149, 149, -1)
    assert filled(template[::-1].copy(), read[::-1].copy(), leftwards, 96, True, *room)[1:3] == (100, 99)


def test_a_band_of_one_vector_follows_a_noisy_read():
    rng = np.random.default_rng(3)
    for _ in range(30):
        template = rng.integers(4, size=120).astype(np.uint8)
        read = mutate(template, 0.15, rng)
        assert filled_score(template, read, 16) == best_score(template, read)
