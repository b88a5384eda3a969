import numpy as np
import pytest

from gatejax.consensus.align.subreads import align_all
from gatejax.consensus.draft.refining import gather_evidence
from gatejax.consensus.hmm.error_model import plain_model
from gatejax.consensus.hmm.evidence import refit
from gatejax.consensus.hmm.paths import MAX_PASSES, lay_out
from gatejax.consensus.molecule import DELETE, MATCH, Subread
from gatejax.dna.genomes import mutate
from gatejax.dna.sequences import decode, encode
from gatejax.evaluation.concordance import count_errors


@pytest.mark.parametrize("seed", range(3))
def test_a_poor_draft_converges_near_the_truth(simulate, model, seed):
    one = simulate(seed, passes=20)
    draft = mutate(encode(one.truth), 0.05, np.random.default_rng(seed))
    evidence = gather_evidence(draft, align_all(draft, one.subreads), model.prior)
    assert count_errors(decode(evidence.paths.draft), one.truth) <= 4
    assert evidence.scores[evidence.rows[evidence.rows >= 0]].max() < 0.02


@pytest.mark.parametrize("missing", [12, 25, 60])
def test_a_stretch_that_the_draft_lacks_is_restored(simulate, model, missing):
    one = simulate(passes=20)
    draft = np.delete(encode(one.truth), slice(600, 600 + missing))
    assert (
        count_errors(decode(gather_evidence(draft, align_all(draft, one.subreads), model.prior).paths.draft), one.truth)
        <= 4
    )


def test_the_order_of_passes_does_not_matter_and_the_best_60_are_used(simulate, model):
    molecule = simulate(length=300, passes=70).molecule
    draft = encode(molecule.draft.sequence)
    first, second = (gather_evidence(draft, passes, model.prior) for passes in (molecule.passes, molecule.passes[::-1]))
    assert len(first.llrs) == MAX_PASSES
    np.testing.assert_array_equal(first.llrs, second.llrs)


def test_the_fit_finds_a_chemistry_that_it_never_saw():
    rng = np.random.default_rng(0)
    draft = rng.integers(4, size=6000).astype(np.uint8)
    reads = [draft[(draft != 2) | (rng.random(6000) > 0.15)] for _ in range(10)]  # It drops only G.
    passes = align_all(draft, [Subread(bases, bases * 0, bases * 0) for bases in reads])
    deletions = refit(lay_out(draft, passes)[0], plain_model()).moves[:16, MATCH, DELETE].reshape(4, 4).mean(0)
    assert deletions[2] == pytest.approx(0.15, abs=0.03)
    assert deletions[[0, 1, 3]].max() < 0.015
