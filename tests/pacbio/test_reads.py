from dataclasses import replace

import numpy as np
import pytest

from gatejax import Outcome
from gatejax.consensus.align.subreads import align_all
from gatejax.consensus.call.caller import Caller
from gatejax.consensus.molecule import Draft, Molecule
from gatejax.dna.sequences import encode
from gatejax.evaluation.concordance import count_errors
from gatejax.pacbio.reads import finish


@pytest.fixture(scope="module")
def caller(model):
    return Caller(model)


def perfect_draft(one, passes):
    return Draft("movie/1/ccs", one.truth, np.full(len(one.truth), 40, np.uint8), [("np", passes, "i")])


def test_one_pass_gives_a_read_of_low_quality(simulate, caller):
    one = simulate(passes=1)
    outcome, read, *_ = finish(Molecule(one.molecule.draft, unaligned=one.subreads[1:2]), caller)
    assert outcome == Outcome.POLISHED
    assert 0.7 < read.rq < 0.97


def test_500_passes_give_a_perfect_read(simulate, caller):
    one = simulate(length=400, passes=500)
    read = finish(one.molecule, caller).read
    assert (read.sequence, read.passes >= 480) == (one.truth, True)
    assert read.rq > 0.99999


def test_a_good_draft_is_not_spoilt_when_most_of_its_subreads_are_missing(simulate, caller):
    one = simulate(passes=12)
    outcome, read, *_ = finish(Molecule(perfect_draft(one, 12), unaligned=one.subreads[1:4]), caller)
    assert (outcome, read.sequence) == (Outcome.MISSING_SUBREADS, one.truth)


def test_the_draft_stands_where_too_few_passes_reach(simulate, caller):
    one = simulate(passes=8)
    subreads = simulate(passes=8, template=encode(one.truth[:600])).subreads + one.subreads[1:2]
    outcome, read, *_ = finish(Molecule(perfect_draft(one, 1), unaligned=subreads), caller)
    assert outcome == Outcome.POLISHED
    assert read.sequence.endswith(one.truth[620:])
    assert set(read.qualities[-550:]) == {40}


def test_a_single_strand_draft_hears_only_its_own_strand(simulate, caller):
    own = simulate(passes=30)
    other = own.truth[:600] + "ACGT"[own.truth[600] == "A"] + own.truth[601:]
    draft = encode(own.truth)
    passes = [one for one in align_all(draft, own.subreads) if not one.reverse]
    passes += [one for one in align_all(draft, simulate(passes=80, template=encode(other)).subreads) if one.reverse]
    molecule = Molecule(Draft("movie/1/ccs/fwd", own.truth), passes)
    pooled, alone = (finish(replace(molecule, single_strand=flag), caller)[1].sequence for flag in (False, True))
    assert count_errors(pooled, other) < count_errors(pooled, own.truth)
    assert count_errors(alone, own.truth) < count_errors(alone, other)


def test_a_single_strand_draft_is_not_polished_from_the_other_strand(simulate, caller):
    molecule = simulate().molecule
    reverse = [one for one in molecule.passes if one.reverse]
    assert finish(replace(molecule, passes=reverse, single_strand=True), caller)[0] == Outcome.NO_SUBREADS


def test_without_np_real_qualities_show_that_subreads_are_missing(simulate, caller):
    one = simulate(passes=12)
    real, placeholder = (np.resize(np.uint8(pattern), len(one.truth)) for pattern in ([45, 60, 93], [40]))
    outcomes = [
        finish(Molecule(Draft("movie/1/ccs", one.truth, qualities), unaligned=one.subreads[1:5]), caller)[0]
        for qualities in (real, placeholder)
    ]
    assert outcomes == [Outcome.MISSING_SUBREADS, Outcome.POLISHED]
