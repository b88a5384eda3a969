"""Drafts from subreads alone, on simulated passes of one mild chemistry."""

from dataclasses import replace

import numpy as np
import pytest

from gatejax import Outcome
from gatejax.consensus.align.subreads import align_all
from gatejax.consensus.call.caller import Caller
from gatejax.consensus.hmm.evidence import converge
from gatejax.consensus.hmm.multi_base_edits import apply_multi_base_edits
from gatejax.consensus.hmm.paths import lay_out
from gatejax.consensus.molecule import ADAPTER, Subread, Undrafted
from gatejax.dna.sequences import decode, encode, reverse_complement
from gatejax.evaluation.concordance import count_errors, oriented
from gatejax.pacbio import drafting
from gatejax.pacbio.drafting import Drafter
from gatejax.pacbio.reads import finish
from gatejax.pacbio.simulation.chemistry import measured_chemistries, vary
from gatejax.pacbio.simulation.molecules import read_once
from tests.consensus.hard import distance

CONDITIONS = vary(measured_chemistries(), np.random.default_rng(3))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def random(length, rng):
    return rng.integers(4, size=length).astype(np.uint8)


def sequenced(template, rng, passes=10, other=None):
    """A partial pass, the full ones from `template`'s strand on, and another partial one."""
    strands = reverse_complement(template if other is None else other), template
    pieces = [strands[index % 2] for index in range(passes + 2)]
    pieces[0], pieces[-1] = pieces[0][len(template) // 2 :], pieces[-1][: len(template) // 3]
    return [read_once(piece, CONDITIONS, rng) for piece in pieces]


def placed(subreads):
    starts = np.cumsum([0] + [len(one.bases) + 45 for one in subreads])
    return [replace(one, start=int(start)) for one, start in zip(subreads, starts, strict=False)]


def joined(*parts):
    return Subread(*(np.concatenate([getattr(one, name) for one in parts]) for name in ("bases", "pw", "ip")))


@pytest.fixture
def draft(model):
    def make(subreads, **options):
        (drafted,) = Drafter(model.prior, **options)(Undrafted("movie/1", subreads))
        return drafted

    return make


def errors(molecule, template):
    return count_errors(oriented(molecule.draft.sequence, decode(template)), decode(template))


@pytest.mark.parametrize("length", [30, 150, 2000, 50_000])
def test_a_draft_is_accurate_and_takes_the_first_full_pass_for_forward(draft, rng, length):
    template = random(length, rng)
    molecule = draft(sequenced(template, rng))
    assert count_errors(molecule.draft.sequence, decode(template)) <= 0.003 * length
    assert molecule.draft.tag("np") == 10
    assert len(molecule.passes) == 12 or length == 30


@pytest.mark.parametrize("seed", range(4))
def test_the_ends_are_exact_whichever_pass_the_draft_starts_from(draft, seed):
    rng = np.random.default_rng(seed)
    template = random(1500, rng)
    subreads = sequenced(template, rng, 14)
    usual = sorted(subreads[1:-1], key=lambda one: len(one.bases))[6]
    # The pass of the median length lacks its start, and ends in as much junk.
    subreads = [
        joined(one[80:], read_once(random(80, rng), CONDITIONS, rng)[:80]) if one is usual else one for one in subreads
    ]
    sequence, truth = draft(subreads).draft.sequence, decode(template)
    assert (sequence[:15], sequence[-15:]) == (truth[:15], truth[-15:])


def test_a_burst_in_every_pass_leaves_no_trace(draft, rng):
    template = random(3000, rng)
    subreads = sequenced(template, rng)
    for index in range(1, 11):
        one, burst = subreads[index], read_once(random(300, rng), CONDITIONS, rng)
        subreads[index] = joined(one[: 250 * index], burst, one[250 * index :])
    assert errors(draft(subreads), template) <= 9


@pytest.mark.parametrize("sizes", [[1, 1, 1, 2, 1, 1, 1, 1, 1, 1, 1], [2] * 6, [1, 3, 3, 3, 1, 1]])
def test_missed_adapters_give_the_insert_and_all_its_passes(draft, rng, sizes):
    template = random(2000, rng)
    adapter = encode(ADAPTER)
    passes = iter(sequenced(template, rng))
    subreads = [
        joined(*[part for _ in range(size) for part in (read_once(adapter, CONDITIONS, rng), next(passes))][1:])
        for size in sizes
    ]
    molecule = draft(subreads)
    assert errors(molecule, template) <= 8
    assert molecule.draft.tag("np") == 10


def test_a_palindrome_with_no_adapter_is_kept_whole_and_its_passes_alternate(draft, rng):
    arm = random(800, rng)
    template = np.concatenate([arm, reverse_complement(arm)])
    subreads = placed(sequenced(template, rng))
    molecule = draft(subreads[:4] + subreads[5:])
    assert errors(molecule, template) <= 10
    assert [one.reverse for one in molecule.passes[1:-1]] == [
        number % 2 == 0 for number in (1, 2, 3, 5, 6, 7, 8, 9, 10)
    ]


@pytest.mark.parametrize(("spacer", "cut"), [(0, 500), (120, 500), (120, 1000)])
def test_a_false_adapter_neither_halves_an_inverted_repeat_nor_upsets_its_strands(draft, rng, spacer, cut):
    arm = random(1000, rng)
    template = np.concatenate([arm, random(spacer, rng), reverse_complement(arm)])
    subreads = placed(sequenced(template, rng))
    molecule = draft([*subreads[:6], subreads[6][:cut], subreads[6][cut + 45 :], *subreads[7:]])
    assert errors(molecule, template) <= 8
    assert [one.reverse for one in molecule.passes if one.span > 1900] == [n % 2 == 0 for n in range(1, 11) if n != 6]


@pytest.mark.parametrize("seed", range(6))
def test_both_strands_of_a_palindrome_get_their_passes(model, seed):
    rng = np.random.default_rng(seed)
    arm = random(300, rng)
    subreads = placed(sequenced(np.concatenate([arm, reverse_complement(arm)]), rng, 16))
    strands = Drafter(model.prior, by_strand=True)(Undrafted("movie/1", subreads))
    assert [one.draft.tag("np") for one in strands] == [8, 8]


@pytest.mark.parametrize(("unit", "flank"), [("CAG", 300), ("CAG", 0), ("AT", 300), ("A", 300)])
def test_a_long_tandem_repeat_keeps_about_its_length(draft, model, rng, unit, flank):
    template = np.concatenate([random(flank, rng), np.resize(encode(unit), 900), random(flank, rng)])
    read = finish(draft(sequenced(template, rng)), Caller(model, evidence_only=True)).read
    assert distance(read, template) <= (0.07 if unit == "A" else 0.02) * 900


def test_exact_copies_of_a_long_unit_are_all_kept(draft, rng):
    template = np.tile(random(1000, rng), 4)
    assert errors(draft(sequenced(template, rng)), template) <= 16


def test_a_leap_adds_a_repeat_unit_that_single_edits_cannot(model, rng):
    left, right = decode(random(150, rng)), decode(random(150, rng))
    truth, lacking = left + "GACTGCTGA" + right, encode(left + "GACTGA" + right)
    stuck = 0
    for _ in range(6):
        paths, _ = lay_out(lacking, align_all(lacking, sequenced(encode(truth), rng, 16)))
        evidence, _ = converge(paths, model.prior)
        if "GACTGA" in decode(stalled := evidence.paths.draft):
            stuck += 1
            assert "GACTGCTGA" in decode(
                apply_multi_base_edits(evidence.paths, model.prior, np.zeros(len(stalled), bool))[0]
            )
    assert stuck


def test_strands_that_differ_give_no_joint_read_but_one_each(model, draft, rng):
    template = random(1500, rng)
    other = np.concatenate([template[:700], random(30, rng), template[700:]])
    subreads = sequenced(template, rng, 20, other)
    assert draft(subreads).outcome == Outcome.HETERODUPLEX
    forward, reverse = Drafter(model.prior, by_strand=True)(Undrafted("movie/1", subreads))
    assert (forward.draft.name, reverse.draft.name) == ("movie/1/ccs/fwd", "movie/1/ccs/rev")
    assert count_errors(forward.draft.sequence, decode(template)) <= 12
    assert count_errors(reverse.draft.sequence, decode(reverse_complement(other))) <= 12


def test_each_refusal_has_its_reason(model, draft, rng, monkeypatch):
    template = random(600, rng)
    assert draft(sequenced(template, rng, 2)).outcome == Outcome.FEW_PASSES
    assert draft(sequenced(template, rng, 2), min_passes=2).draft.tag("np") == 2
    assert draft([read_once(random(600, rng), CONDITIONS, rng) for _ in range(8)]).outcome == Outcome.NO_CONSENSUS
    assert draft(sequenced(template[:6], rng)).outcome == Outcome.TOO_SHORT
    assert draft([]).outcome == Outcome.TOO_SHORT
    dim = Undrafted("movie/1", sequenced(template, rng), sn=(9.0, 9.0, 2.4, 9.0))
    assert [one.outcome for one in Drafter(model.prior, by_strand=True)(dim)] == [Outcome.LOW_SNR] * 2
    monkeypatch.setattr(drafting, "MAX_DRAFT_LENGTH", 500)
    assert draft(sequenced(template, rng)).outcome == Outcome.TOO_LONG


def test_a_partial_pass_that_nearly_spans_the_insert_is_not_counted(draft, rng):
    template = random(2000, rng)
    subreads = sequenced(template, rng, 4)
    subreads[0] = read_once(reverse_complement(template)[100:], CONDITIONS, rng)
    assert draft(subreads).draft.tag("np") == 4


def test_only_60_passes_are_used(draft, rng):
    molecule = draft(sequenced(random(100, rng), rng, 300))
    assert len(molecule.passes) == molecule.draft.tag("np") == 60


@pytest.mark.parametrize("seed", range(8))
def test_any_subreads_give_a_draft_or_a_reason(model, seed):
    rng = np.random.default_rng(seed)
    for _ in range(25):
        letters, length = rng.integers(1, 6), rng.choice([3, 15, 60, 400])
        template = rng.integers(letters, size=length).astype(np.uint8)
        pieces = [
            template[slice(*sorted(rng.integers(-length, 2 * length, 2).clip(0)))] for _ in range(rng.integers(1, 9))
        ]
        subreads = [Subread(piece, piece * 0, piece * 0) for piece in pieces if len(piece)]
        by_strand = bool(rng.integers(2))
        results = Drafter(model.prior, int(rng.integers(3)), by_strand)(Undrafted("movie/1", subreads))
        assert len(results) == 1 + by_strand
        assert all(hasattr(one, "outcome") or (one.passes and len(one.draft.sequence) >= 10) for one in results)
