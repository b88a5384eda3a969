import numpy as np
import pytest

from experiments.common.plain_simulator import plain_subreads
from gatejax.consensus.align.periodic import FREE_BASE, cycles_of, prefix_costs
from gatejax.consensus.align.tracts import find_tracts
from gatejax.consensus.hmm.climbing import Climber
from gatejax.consensus.hmm.error_model import tabulate
from gatejax.consensus.hmm.pieces import pieces_of
from gatejax.dna.genomes import tandem_repeat
from gatejax.dna.sequences import encode
from tests.consensus.hard import flanked


@pytest.mark.parametrize("unit", ["A", "AT", "CAG"])
def test_an_edits_score_is_the_change_in_the_whole_log_posterior(unit, model):
    rng = np.random.default_rng(0)
    template = flanked(rng, unit * (60 // len(unit)), "GCT", unit * (30 // len(unit)), flank=16)
    subreads = plain_subreads(template, template, 4, rng)[1:-1]
    climber = Climber(pieces_of(subreads, [False, True] * 2), tabulate(model.prior), [encode(unit)], (8, 8))
    scored, before = climber.score(template, 6.0), climber.log_posterior(template, 6.0)
    position, removed, added, source, pool = scored.edits
    # Passes stop voting on a hopeless edit, so only the others have exact scores.
    exact = np.flatnonzero(((scored.llrs.max(0) > -4) | (scored.run >= 0)) & (scored.gains > -25))
    assert len(exact) > 50 and (scored.run[exact] >= 0).sum() >= 4
    for at in exact:
        parts = template[: position[at]], pool[source[at] :][: added[at]], template[position[at] + removed[at] :]
        change = climber.log_posterior(np.concatenate(parts), 6.0) - before
        assert scored.gains[at] == pytest.approx(change, abs=0.3)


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
