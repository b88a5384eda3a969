import numpy as np
import pytest

from experiments.common.plain_simulator import plain_subreads
from gatejax.consensus.align.periodic import FREE_BASE, cycles_of, prefix_costs
from gatejax.consensus.align.tracts import Tract, find_tracts, joined
from gatejax.consensus.draft.stretches import call_stretch
from gatejax.consensus.hmm.climbing import Climber
from gatejax.consensus.hmm.counting import count_bases, fit_to_repeat
from gatejax.consensus.hmm.error_model import (
    BURST_GOES_ON,
    BURST_STARTS,
    CONTEXTS,
    OBSERVATIONS,
    plain_model,
    strand_contexts,
    tabulate,
)
from gatejax.consensus.hmm.pieces import Pieces, pieces_of
from gatejax.consensus.hmm.wide_band import wide_band
from gatejax.dna.genomes import tandem_repeat
from gatejax.dna.sequences import encode
from tests.consensus.hard import flanked


def read(template, passes, rng):
    subreads = plain_subreads(template, template, passes, rng)[1:-1]
    return pieces_of([(subread, 0, len(subread.bases)) for subread in subreads], [False, True] * (passes // 2))


def plain_log_likelihood(template, seen, tables):
    """Sums over every alignment, with no band, in float64."""
    moves, emissions = tables.moves.reshape(-1, 2, 3).astype(float), tables.emissions.reshape(CONTEXTS, -1, 2)
    contexts = strand_contexts(template)[0]
    (match, insert, delete), (then_match, then_insert, then_delete) = moves[contexts].transpose(1, 2, 0)
    entered, inserted, burst = np.append(1, np.cumprod(delete)), np.zeros(len(template)), 0
    log_scale = 0.0
    for observation in seen:
        odds, burst = emissions[contexts, observation], entered * BURST_STARTS + burst * BURST_GOES_ON
        matched = (entered[:-1] * match + inserted * then_match) * odds[:, 0]
        inserted = (entered[:-1] * insert + inserted * then_insert) * odds[:, 1]
        entered = np.append(0, matched + inserted * then_delete) + burst * (1 - BURST_GOES_ON)
        for column in range(len(template)):
            entered[column + 1] += entered[column] * delete[column]
        total = entered.sum()
        entered, inserted, burst, log_scale = (
            entered / total,
            inserted / total,
            burst / total,
            log_scale + np.log(total),
        )
    return np.log(entered[-1]) + log_scale


@pytest.mark.parametrize(("unit", "copies"), [("A", 300), ("A", 250), ("AT", 135), ("CAGGT", 62)])
def test_the_band_sums_over_all_alignments_even_to_a_wrong_length_and_through_a_burst(unit, copies, model):
    rng, tables = np.random.default_rng(0), tabulate(model.prior)
    true = flanked(np.random.default_rng(1), unit * (300 // len(unit)), flank=16)
    other = flanked(np.random.default_rng(1), unit * copies, "C", flank=16)
    observations, bounds, reverse = read(true, 2, rng)
    seen = observations[slice(*bounds[0])]
    seen = np.insert(seen, 100, rng.integers(OBSERVATIONS, size=120))
    band = wide_band(Pieces(seen, np.array([[0, len(seen)]]), reverse[:1]), model.prior)
    expected = plain_log_likelihood(other, seen, tables) - plain_log_likelihood(true, seen, tables)
    assert (band.log_likelihoods(other) - band.log_likelihoods(true))[0] == pytest.approx(expected, abs=0.01)


def test_a_guide_changes_no_likelihood_even_if_it_lies_off_the_posterior(model):
    rng = np.random.default_rng(0)
    template = flanked(rng, "AC" * 500, flank=16)
    band = wide_band(read(template, 4, rng), model.prior)
    whole = band.survey(template)
    assert band.log_likelihoods(template, whole.guide) == pytest.approx(whole.log_likelihoods, abs=0.01)
    astray = whole.guide._replace(places=whole.guide.places**1.15)
    assert (band.log_likelihoods(template, astray) < whole.log_likelihoods - 1).all()
    assert band.survey(template, guide=astray).log_likelihoods == pytest.approx(whole.log_likelihoods, abs=0.05)


@pytest.mark.parametrize("unit", ["A", "AT", "CAG"])
def test_an_edits_score_is_the_change_in_the_whole_log_posterior(unit, model):
    rng = np.random.default_rng(0)
    template = flanked(rng, unit * (60 // len(unit)), "GCT", unit * (30 // len(unit)), flank=16)
    climber = Climber(wide_band(read(template, 4, rng), model.prior), cycles_of([encode(unit)]), (8, 8))
    rough = climber.rough_scores(template)
    exact = climber.made_exact(rough._replace(doubtful=np.arange(len(rough.gains))))
    changes = [climber.log_posterior(rough.applied([at])[0], rough.penalty) for at in range(len(rough.gains))]
    changes = np.array(changes) - climber.log_posterior(template, rough.penalty)
    likely = exact.gains > -25
    assert likely.sum() > 50 and (rough.run[likely] >= 0).sum() >= 4
    assert exact.gains[likely] == pytest.approx(changes[likely], abs=0.3)
    assert np.median(np.abs(rough.gains - changes)[likely]) < 1.5


@pytest.mark.parametrize(("period", "length", "most"), [(1, 600, 12), (3, 900, 6), (40, 4000, 2), (300, 3000, 2)])
def test_a_repeats_bases_are_counted_in_each_piece(period, length, most):
    rng = np.random.default_rng(period)
    repeat = tandem_repeat(period, length, 0, rng)
    pieces = read(flanked(rng, repeat, flank=20), 20, rng)
    fitted = fit_to_repeat(pieces, repeat[:period], plain_model()) if period == 3 else plain_model()
    counts = count_bases(pieces, repeat[:period], fitted).counts
    assert abs(np.median(counts) - len(repeat)) <= most
    assert period < 40 or (np.abs(counts - len(repeat)) < period / 2).all()


def test_a_piece_that_stops_short_does_not_pull_the_length(model):
    rng = np.random.default_rng(0)
    template = flanked(rng, "CAGGTA" * 200, flank=16)
    pieces = read(template, 10, rng)
    pieces.bounds[:3, 1] -= 200
    tract = Tract(16, len(template) - 16, 16, encode("CAGGTA"))
    patch = call_stretch(template, (8, 8), [tract], pieces, model.prior, kept_strand=False)
    assert np.array_equal(patch.bases, template[8:-8])


def test_tracts_of_one_unit_are_joined_if_they_nearly_touch():
    def tract(start, end, unit):
        return Tract(start, end, start, encode(unit))

    tracts = [tract(0, 90, "CAG"), tract(93, 200, "AGC"), tract(203, 300, "CGG"), tract(310, 500, "CGG")]
    assert [(tract.start, tract.end) for tract in joined(tracts)] == [(0, 200), (203, 300), (310, 500)]


def test_a_fit_to_a_repeat_forgets_the_rates_that_it_started_from():
    rng = np.random.default_rng(0)
    pieces = read(flanked(rng, "CAGT" * 500, flank=20), 20, rng)
    wrong = plain_model()._replace(moves=np.tile([[0.97, 0.015, 0.015], [0.72, 0.25, 0.03]], (CONTEXTS, 1, 1)))
    used = strand_contexts(encode("CAGTCAGT"))[0, 4:]
    from_wrong, from_plain = (fit_to_repeat(pieces, encode("CAGT"), start) for start in (wrong, plain_model()))
    assert from_wrong.moves[used, 0] == pytest.approx(from_plain.moves[used, 0], abs=0.008)


def test_the_prior_charges_for_imperfections_and_not_for_units():
    def cost(text, units):
        return prefix_costs(cycles_of([encode(unit) for unit in units]), encode(text), 5.0)[-1].min()

    assert cost("CAG" * 20, []) == pytest.approx(60 * FREE_BASE)
    assert cost("CAG" * 20, ["CAG"]) == 0
    assert [cost("CAG" * 9 + flaw + "CAG" * 9, ["CAG"]) for flaw in ("CAA", "CG", "CATG")] == [5, 5, 5]


@pytest.mark.parametrize("period", [1, 2, 5, 13, 47, 100, 320])
def test_a_tract_is_found_with_its_own_period(period):
    rng = np.random.default_rng(period)
    repeat = tandem_repeat(period, 1600, 0.02, rng)
    (tract,) = find_tracts(flanked(rng, repeat))
    assert len(tract.unit) == pytest.approx(period, rel=0.01)
    assert abs(tract.start - 300) <= 12 and abs(tract.end - 300 - len(repeat)) <= 12


def test_random_sequence_has_no_tract():
    assert not find_tracts(np.random.default_rng(0).integers(4, size=200_000, dtype=np.uint8))
