"""The banded float32 kernels, against a plain and unbanded forward algorithm."""

import numpy as np
import pytest

from gatejax.consensus.align.subreads import align_all
from gatejax.consensus.hmm import edits
from gatejax.consensus.hmm.edit_scores import LLR_LIMIT, score_edits
from gatejax.consensus.hmm.edits import as_replacements
from gatejax.consensus.hmm.error_model import IP_BIN, PW_BIN, strand_contexts
from gatejax.consensus.hmm.forward_backward import weights_of
from gatejax.consensus.hmm.paths import lay_out
from gatejax.consensus.hmm.tracing import retrace
from gatejax.consensus.molecule import DELETE, INSERT, MATCH
from gatejax.dna.sequences import reverse_complement


def log_likelihood(template, subread, model):
    bases, pw, ip = subread.bases, PW_BIN[subread.pw], IP_BIN[subread.ip]
    entered = np.eye(len(bases) + 1)[0]
    for context in strand_contexts(template)[0]:
        emitted = model.bases[context][:, bases] * model.pw[context][:, bases, pw] * model.ip[context][:, bases, ip]
        (plain, after), inserted = model.moves[context], np.zeros_like(entered)
        for i in range(len(bases)):
            inserted[i + 1] = (entered[i] * plain[INSERT] + inserted[i] * after[INSERT]) * emitted[INSERT, i]
        matched = (entered * plain[MATCH] + inserted * after[MATCH])[:-1] * emitted[MATCH]
        entered = entered * plain[DELETE] + inserted * after[DELETE] + np.append(0, matched)
    return np.log(entered[-1])


@pytest.mark.parametrize("seed", [0, 1])
def test_votes_are_likelihood_ratios_on_both_strands(simulate, model, seed):
    draft = np.random.default_rng(seed).integers(4, size=90).astype(np.uint8)
    draft[40:46] = 2
    passes = align_all(draft, simulate(seed, passes=14, template=draft).subreads)
    whole = [one for one in passes if one.span == 90 and one.cigar[one.cigar[:, 0] != MATCH, 1].max(initial=0) < 4]
    whole = [one for one in whole if one.cigar[one.cigar[:, 0] != DELETE, 1].sum() == len(one.subread.bases)]
    chosen = [next(one for one in whole if one.reverse == reverse) for reverse in (False, True)]
    (paths, _), everywhere = lay_out(draft, chosen), np.array([[0, 90]])
    kernel_inputs = paths, strand_contexts(draft), weights_of(model.prior)
    retrace(*kernel_inputs, everywhere)
    candidates = np.array([(position, kind) for position in (33, 40, 45) for kind in range(edits.KINDS)])
    for one, llrs in zip(chosen, score_edits(*kernel_inputs, as_replacements(draft, candidates)), strict=True):
        templates = [
            draft,
            *(edits.apply(paths, as_replacements(draft, candidate[None]))[0].draft for candidate in candidates),
        ]
        old, *new = (
            log_likelihood(reverse_complement(t) if one.reverse else t, one.subread, model.prior) for t in templates
        )
        np.testing.assert_allclose(llrs, np.clip(np.array(new) - old, -LLR_LIMIT, LLR_LIMIT), atol=0.03)
