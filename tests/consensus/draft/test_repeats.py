from dataclasses import replace

import numpy as np
import pytest

from gatejax.consensus.draft import tandem
from gatejax.consensus.hmm.wide_band import WideBand
from gatejax.dna.genomes import tandem_repeat
from gatejax.dna.sequences import UNKNOWN
from gatejax.pacbio.outcomes import Outcome
from tests.consensus.hard import distance, flanked, polisher, predicted, zmw


@pytest.fixture(scope="module")
def polish():
    return polisher()


@pytest.mark.parametrize("divergence", [0, 0.03])
@pytest.mark.parametrize(("period", "length"), [(10, 600), (17, 2000), (30, 900), (40, 400), (48, 960), (100, 1500)])
def test_long_units_are_counted_right(period, length, divergence, polish):
    for seed in range(4):
        rng = np.random.default_rng([period, seed])
        template = flanked(rng, tandem_repeat(period, length, divergence, rng))
        ((zmw_result, read),) = polish(zmw(rng, template))
        assert zmw_result.outcome == Outcome.POLISHED
        assert abs(len(read.sequence) - len(template)) <= 5 and distance(read, template) <= 5


@pytest.mark.parametrize("period", [3, 6, 30])
@pytest.mark.parametrize("scale", [0.7, 1.3])
def test_a_draft_of_the_wrong_length_does_not_pull_the_read(period, scale, polish):
    rng = np.random.default_rng(period)
    repeat = tandem_repeat(period, 300, 0, rng)
    template = flanked(rng, repeat)
    wrong = np.concatenate([template[:300], np.resize(repeat, int(300 * scale) // period * period), template[-300:]])
    ((_, read),) = polish(zmw(rng, template, passes=30, draft=wrong))
    assert distance(read, template) == 0


@pytest.mark.parametrize(("period", "most_bias"), [(1, 0.012), (2, 0.007), (3, 0.003), (5, 0.002)])
def test_short_units_have_little_bias_and_qualities_that_foresee_their_errors(period, most_bias, polish):
    excess, errors, foreseen = 0, 0, 0.0
    for seed in range(30):
        rng = np.random.default_rng([period, seed])
        template = flanked(rng, tandem_repeat(period, 600, 0, rng))
        ((_, read),) = polish(zmw(rng, template))
        excess, errors = excess + len(read.sequence) - len(template), errors + distance(read, template)
        foreseen += predicted(read)
    assert abs(excess) / (30 * 600) < most_bias
    assert 0.5 < foreseen / errors < 2


@pytest.mark.parametrize(
    "parts",
    [
        ["CGG" * 9, "AGG", "CGG" * 9, "AGG", "CGG" * 40],
        ["CAG" * 40, "CAACAGCCGCCA", "CCG" * 20],
        ["CAG" * 60, "TTGTCATTCGTTACTTGTAC", "CAG" * 60],
        ["AAAAG" * 20, "AAGGG" * 60],
    ],
)
def test_interruptions_and_compound_repeats_are_kept(parts, polish):
    for seed in range(7):
        rng = np.random.default_rng(seed)
        template = flanked(rng, *parts)
        ((_, read),) = polish(zmw(rng, template, passes=30))
        assert distance(read, template) == 0


@pytest.mark.parametrize("left", [0, 300])
def test_a_repeat_may_reach_the_ends_of_the_insert(left, polish):
    rng = np.random.default_rng(1)
    template = flanked(rng, "TTAGGG" * 100)[300 - left : -300]
    ((_, read),) = polish(zmw(rng, template, passes=20))
    assert distance(read, template) <= 1


def test_doubt_about_a_length_lowers_rq_and_costs_the_read_only_under_a_given_threshold(polish):
    rng = np.random.default_rng(0)
    item = zmw(rng, flanked(rng, "A" * 2000, flank=50))
    ((zmw_result, read),) = polish(item)
    assert zmw_result.outcome == Outcome.POLISHED and read.rq < 0.99
    assert polisher(20)(item)[0][0].outcome == Outcome.LOW_QUALITY


def test_a_polished_draft_keeps_a_length_that_the_passes_cannot_tell_from_theirs(polish):
    right = {True: 0, False: 0}
    for seed in range(12):
        rng = np.random.default_rng(seed)
        template = flanked(rng, "AC" * 400)
        item = zmw(rng, template, draft=template)
        unpolished = replace(item, draft=replace(item.draft, tags=[("rq", -1.0, "f")]))
        for is_polished, given in [(True, item), (False, unpolished)]:
            ((_, read),) = polish(given)
            right[is_polished] += abs(len(read.sequence) - len(template)) <= 1
            assert predicted(read) > 2
    assert right[True] >= 8 and right[False] <= 5


def test_a_long_allele_survives_a_pass_that_is_far_too_short(polish):
    rng = np.random.default_rng(0)
    template = flanked(rng, "GGCCCC" * 1500, flank=500)
    ((zmw_result, read),) = polish(zmw(rng, template))
    assert zmw_result.outcome == Outcome.POLISHED and distance(read, template) <= 12 and predicted(read) < 25


def test_unknown_bases_in_a_tract_that_lacks_a_unit_never_reach_the_kernels(polish, monkeypatch):
    rng = np.random.default_rng(1)
    unit = rng.integers(4, size=30, dtype=np.uint8)
    template = flanked(rng, np.tile(unit, 20))
    draft = np.delete(template, slice(300, 330))
    draft[585:589] = UNKNOWN
    templates, score = [], WideBand.log_likelihoods
    monkeypatch.setattr(WideBand, "log_likelihoods", lambda band, bases: templates.append(bases) or score(band, bases))
    ((_, read),) = polish(zmw(rng, template, passes=20, draft=draft))
    assert templates and max(map(max, templates)) < UNKNOWN
    assert distance(read, template) == 0


@pytest.mark.parametrize("lacking", [1, -1])
def test_a_unit_is_put_right_among_interruptions_even_if_the_gaps_point_elsewhere(lacking, polish, monkeypatch):
    rng = np.random.default_rng(2)
    unit = rng.integers(4, size=15, dtype=np.uint8)
    runs = [np.concatenate([np.tile(unit, 4), (unit[:1] + 1) % 4, unit[1:]])] * 4
    template, draft = (
        flanked(np.random.default_rng(0), *runs, np.tile(unit, copies), *runs) for copies in (3, 3 - lacking)
    )
    monkeypatch.setattr(tandem, "_places", lambda passes, length, tract, lacking: [tract.start + 20])
    ((_, read),) = polish(zmw(rng, template, passes=20, draft=draft))
    assert distance(read, template) == 0


def test_a_repeat_of_mixed_motifs_is_not_taken_for_a_heteroduplex(polish):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        template = flanked(rng, "".join(rng.choice(["AAAAG", "AAAGG", "AAGGG"], 150)))
        assert polish(zmw(rng, template))[0][0].outcome != Outcome.HETERODUPLEX


def test_tracts_that_touch_do_not_multiply_the_doubt(polish):
    rng = np.random.default_rng(0)
    template = flanked(rng, *(unit * 100 for unit in ("CAG", "TCTG", "AT", "GAA", "AAGGG", "TTAGGG")))
    ((_, read),) = polish(zmw(rng, template))
    assert distance(read, template) <= 10 and predicted(read) < 15
