from dataclasses import replace

import numpy as np

from gatejax.consensus.train.calibrating import fit_curves, without_excess
from gatejax.consensus.train.labelled import labelled_whole
from gatejax.dna.genomes import mutate
from gatejax.dna.sequences import decode, encode
from gatejax.training.datasets.splits import Split


def test_errors_lower_the_qualities_only_if_they_lie_in_the_validation_split(simulate, model):
    one = simulate(length=4000)
    wrong = decode(mutate(encode(one.truth[:2000]), 0.03, np.random.default_rng(0)))
    whole = labelled_whole(one.molecule, wrong + one.truth[2000:], Split.TUNE)

    def most_lowered(first_half):
        splits = np.where(np.arange(len(whole.truth.splits)) < len(wrong), first_half, Split.TUNE)
        labelled = replace(whole, truth=replace(whole.truth, splits=splits))
        return (model.curves - fit_curves(model, [labelled], model.curves, 1, lambda _: None)).max()

    assert most_lowered(Split.TUNE) > 10 > most_lowered(Split.TRAIN)


def test_a_curve_with_no_bases_is_the_fallback_or_else_cautious(model):
    np.testing.assert_allclose(fit_curves(model, [], model.curves, 1, print), model.curves, atol=0.01)
    assert fit_curves(model, [], None, 1, print).max() < 40


def test_one_ruined_read_counts_for_little_but_qualities_that_are_all_too_high_count_in_full():
    def read(errors):
        return np.float32([np.zeros(1000), np.full(1000, 20), np.arange(1000) < errors])

    *usual, ruined = without_excess([read(10)] * 298 + [read(25), read(700)])
    assert {one[2].sum() for one in usual} == {10, 25} and round(ruined[2].sum()) == 25
    np.testing.assert_array_equal(ruined[:2], read(700)[:2])
    assert {one[2].sum() for one in without_excess([read(200)] * 300)} == {200}
