import numpy as np
import pytest

from gatejax.consensus.align.subreads import align_all
from gatejax.consensus.draft.gaps import fill_gaps
from gatejax.consensus.molecule import Subread
from gatejax.dna.sequences import encode, reverse_complement

TEMPLATE = np.random.default_rng(0).integers(4, size=900).astype(np.uint8)
LACKING = np.delete(TEMPLATE, [*range(200, 215), *range(700, 720)])


def clean(bases):
    return Subread(bases, np.zeros_like(bases), np.zeros_like(bases))


@pytest.mark.parametrize("strand", [TEMPLATE, reverse_complement(TEMPLATE)], ids=["forward", "reverse"])
def test_every_gap_is_copied_from_a_pass_of_either_strand(strand):
    np.testing.assert_array_equal(fill_gaps(LACKING, align_all(LACKING, [clean(strand)] * 6)), TEMPLATE)


def test_what_only_one_strand_of_two_shows_is_no_gap():
    subreads = [clean(TEMPLATE), clean(reverse_complement(LACKING))] * 5
    assert fill_gaps(LACKING, align_all(LACKING, subreads)) is None


@pytest.mark.parametrize("passes", [4, 10, 40])
def test_noise_is_no_gap(simulate, passes):
    one = simulate(passes=passes)
    assert fill_gaps(encode(one.truth), align_all(encode(one.truth), one.subreads)) is None
