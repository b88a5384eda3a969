"""Adapters that the instrument left in the subreads, and the tags that count the ones it called."""

from dataclasses import replace

import edlib
import numpy as np
import pytest

import gatejax
from gatejax import Outcome
from gatejax.consensus.molecule import (
    ADAPTER,
    ADAPTER_AFTER,
    ADAPTER_BEFORE,
    BAD_ADAPTER_AFTER,
    BAD_ADAPTER_BEFORE,
    Undrafted,
)
from gatejax.dna.sequences import decode, encode, reverse_complement
from gatejax.evaluation.concordance import count_errors, oriented
from gatejax.pacbio.drafting import Drafter
from gatejax.pacbio.simulation.molecules import read_once
from tests.helpers import drop_tags, records, rewrite
from tests.pacbio.test_drafting import CONDITIONS, joined, placed, random, sequenced

HAIRPIN = encode(ADAPTER)
MIRRORED = reverse_complement(HAIRPIN)
BOTH = ADAPTER_BEFORE | ADAPTER_AFTER


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def drafts(model):
    return lambda subreads, **options: Drafter(model.prior, **options)(Undrafted("movie/1", placed(subreads)))


def barcodes(rng):
    """What lies between two barcoded adapters that were ligated to each other."""
    barcode = random(16, rng)
    return np.concatenate([barcode, reverse_complement(barcode)])


def changed(bases, count):
    """With substitutions at even distances."""
    result = bases.copy()
    places = np.linspace(2, len(bases) - 3, count).astype(int)
    result[places] = (result[places] + 2) % 4
    return result


def assert_is_insert(molecule, insert, passes, slack=5, lost=0):
    sequence = oriented(molecule.draft.sequence, decode(insert))
    assert count_errors(sequence, decode(insert)) <= slack + 0.004 * len(insert)
    assert passes - lost <= molecule.draft.tag("np") <= passes


RESIDUES = {
    "whole": lambda rng: [HAIRPIN],
    "mirrored, behind barcodes": lambda rng: [barcodes(rng), MIRRORED],
    "with a short stem": lambda rng: [barcodes(rng), HAIRPIN[:36], HAIRPIN[-3:]],
    "damaged": lambda rng: [random(17, rng), changed(HAIRPIN, 7)],
    "twice": lambda rng: [HAIRPIN, barcodes(rng), MIRRORED],
    "cut off": lambda rng: [HAIRPIN[-19:]],
    "half": lambda rng: [barcodes(rng), HAIRPIN[:23]],
    "behind another insert": lambda rng: [random(400, rng), HAIRPIN],
}


@pytest.mark.parametrize("kind", RESIDUES)
def test_an_adapter_in_the_insert_is_cut_off_with_what_lies_beyond_it(drafts, rng, kind):
    insert = random(900, rng)
    template = np.concatenate([*RESIDUES[kind](rng), insert])
    (molecule,) = drafts(sequenced(reverse_complement(template) if rng.integers(2) else template, rng))
    assert_is_insert(molecule, insert, 10)


@pytest.mark.parametrize("by_strand", [False, True])
def test_adapters_at_both_ends_are_cut_off(drafts, rng, by_strand):
    insert = random(700, rng)
    template = np.concatenate([barcodes(rng), HAIRPIN, insert, HAIRPIN, random(10, rng)])
    for molecule in drafts(sequenced(template, rng, 20), by_strand=by_strand):
        assert_is_insert(molecule, insert, 10 if by_strand else 20)


@pytest.mark.parametrize("length", [150, 1500])
@pytest.mark.parametrize("passes", [9, 10])
def test_an_adapter_that_the_instrument_cut_from_one_strand_is_cut_from_the_other(drafts, rng, length, passes):
    insert = random(length, rng)
    longer = np.concatenate([insert, MIRRORED, barcodes(rng)])
    (molecule,) = drafts(sequenced(longer, rng, passes, other=insert))
    assert_is_insert(molecule, insert, passes, slack=7)


@pytest.mark.parametrize("copies", [1, 2, 6])
def test_an_adapter_dimer_gives_no_read(drafts, rng, copies):
    template = np.concatenate([part for _ in range(copies) for part in (random(28, rng), MIRRORED)])
    (zmw_result,) = drafts(sequenced(template, rng, 20))
    assert (zmw_result.outcome, zmw_result.reason) == (Outcome.TOO_SHORT, "an adapter dimer")


def with_missed_adapters(insert, sizes, rng, adapter=HAIRPIN):
    """Subreads that hold these numbers of passes, of which the first and the last are partial."""
    passes = iter(sequenced(insert, rng, sum(sizes) - 2))
    return [
        joined(*[part for _ in range(size) for part in (read_once(adapter, CONDITIONS, rng), next(passes))][1:])
        for size in sizes
    ]


@pytest.mark.parametrize("length", [120, 1500])
@pytest.mark.parametrize("sizes", [[12], [7, 5], [4, 4, 4], [1, 2, 2, 2, 2, 2, 1], [3, 1, 5, 2, 1]])
def test_hairpins_that_were_missed_at_either_end_or_both_cost_no_pass(drafts, rng, sizes, length):
    insert = random(length, rng)
    (molecule,) = drafts(with_missed_adapters(insert, sizes, rng))
    assert_is_insert(molecule, insert, 10, lost=length < 200)


@pytest.mark.parametrize("adapter", [changed(HAIRPIN, 12), HAIRPIN[:35]], ids=["substituted", "truncated"])
def test_a_damaged_hairpin_is_known_by_its_fold(drafts, rng, adapter):
    insert = random(1000, rng)
    (molecule,) = drafts(with_missed_adapters(insert, [2] * 8, rng, adapter))
    assert_is_insert(molecule, insert, 14, slack=6)


@pytest.mark.parametrize("arm", [5, 30, 300, 800])
def test_a_fold_that_is_off_centre_leaves_the_longer_side(drafts, rng, arm):
    insert = random(1000, rng)
    (molecule,) = drafts(sequenced(np.concatenate([insert, HAIRPIN, reverse_complement(insert)[:arm]]), rng))
    assert_is_insert(molecule, insert, 10)


LOOKALIKES = {
    "in the middle": lambda rng: [random(400, rng), changed(HAIRPIN, 10), random(400, rng)],
    "near an end": lambda rng: [random(20, rng), changed(MIRRORED, 13), random(800, rng)],
    "half, in the middle": lambda rng: [random(400, rng), HAIRPIN[:28], random(400, rng)],
    "its microsatellites": lambda rng: [encode("AAC" * 8 + "GGA" * 8), random(800, rng), encode("GA" * 15)],
    "a palindrome with a loop": lambda rng: [arm := random(400, rng), random(45, rng), reverse_complement(arm)],
    "as short as a dimer's barcodes": lambda rng: [random(45, rng)],
}


@pytest.mark.parametrize("kind", LOOKALIKES)
def test_an_insert_that_only_resembles_an_artefact_is_kept_whole(drafts, rng, kind):
    insert = np.concatenate(LOOKALIKES[kind](rng))
    subreads = sequenced(insert, rng)
    (molecule,) = drafts(subreads)
    assert_is_insert(molecule, insert, 10, lost=1)
    assert {len(one.subread.bases) for one in molecule.passes} <= {len(one.bases) for one in subreads}


def test_real_amplicons_lose_their_adapters_and_dimers_are_dropped(data, tmp_path):
    lengths = {}
    for name, zmws in {"august": (4719028, 4653408, 4456834), "march": (4456728, 4522118)}.items():
        path = rewrite(
            data / "pacbio" / "amplicons" / f"{name}.subreads.bam",
            tmp_path / f"{name}.bam",
            select=lambda old, zmws=zmws: [record for record in old if record.get_tag("zm") in zmws],
        )
        for read in gatejax.polish(path):
            lengths[int(read.name.split("/")[1])] = len(read.sequence)
            for adapter in (ADAPTER, decode(MIRRORED)):
                assert edlib.align(adapter, read.sequence, "HW")["editDistance"] >= 15
    assert lengths == pytest.approx({4653408: 2292, 4456834: 2020, 4456728: 2028, 4522118: 1450}, abs=4)


def flagged(subreads, bad_start=False):
    """Sets `flanks`. The first full pass reads the template, so the adapter before it is at the template's start."""
    result = []
    for index, subread in enumerate(subreads):
        flanks = (ADAPTER_BEFORE if index > 0 else 0) | (ADAPTER_AFTER if index < len(subreads) - 1 else 0)
        at_start, bad = (ADAPTER_BEFORE, BAD_ADAPTER_BEFORE) if index % 2 else (ADAPTER_AFTER, BAD_ADAPTER_AFTER)
        result.append(replace(subread, flanks=flanks | bad if bad_start and flanks & at_start else flanks))
    return result


def adapter_counts(molecule):
    return list(molecule.draft.tag("ac")), molecule.draft.tag("ma")


def test_ac_counts_each_pass_that_an_adapter_flanks(drafts, rng):
    subreads = flagged(sequenced(random(800, rng), rng, 8))
    assert [adapter_counts(one) for one in drafts(subreads)] == [([10, 0, 8, 0], 0)]
    assert [adapter_counts(one) for one in drafts(subreads, by_strand=True)] == [([5, 0, 4, 0], 0), ([4, 0, 5, 0], 0)]


def test_a_missing_adapter_is_at_the_same_end_of_the_molecule_whichever_strand_the_read_is(drafts, rng):
    subreads = flagged(sequenced(random(800, rng), rng, 8), bad_start=True)
    assert [adapter_counts(one) for one in drafts(subreads)] == [([0, 10, 8, 0], 1)]
    assert [adapter_counts(one) for one in drafts(subreads[2:])] == [([7, 0, 0, 8], 2)]
    assert [adapter_counts(one) for one in drafts(subreads, by_strand=True)] == [([0, 5, 4, 0], 1), ([4, 0, 0, 5], 2)]


def test_one_bad_adapter_call_does_not_make_an_adapter_missing(drafts, rng):
    subreads = flagged(sequenced(random(800, rng), rng, 8))
    subreads[3] = replace(subreads[3], flanks=BOTH | BAD_ADAPTER_BEFORE)
    assert [adapter_counts(one) for one in drafts(subreads)] == [([9, 1, 8, 0], 0)]


def test_a_false_adapter_inside_the_insert_is_not_counted(drafts, rng):
    subreads = flagged(sequenced(random(1500, rng), rng, 8))
    subreads[3:4] = replace(subreads[3][:700], flanks=BOTH), replace(subreads[3][745:], flanks=BOTH)
    assert [adapter_counts(one) for one in drafts(subreads)] == [([10, 0, 8, 0], 0)]


def test_hairpins_that_were_cut_out_count_as_detected(drafts, rng):
    subreads = flagged(with_missed_adapters(random(800, rng), [1, 2, 2, 2, 2, 1], rng))
    assert [adapter_counts(one) for one in drafts(subreads)] == [([10, 0, 8, 0], 0)]


def test_subreads_with_no_cx_give_neither_tag(run, drafted, tmp_path):
    def names(read):
        return {name for name, _, _ in read.tags} & {"ac", "ma"}

    bare = gatejax.polish(rewrite(run / "subreads.bam", tmp_path / "in.bam", drop_tags("cx")), evidence_only=True)
    assert [names(read) for read in drafted] == [{"ac", "ma"}] * 4
    assert [names(read) for read in bare] == [set()] * 4


@pytest.mark.parametrize("name", ["sequel2", "kinetics"])
def test_ac_and_ma_are_the_vendors(data, tmp_path, name):
    folder = data / "pacbio" / name
    gatejax.polish(folder / "subreads.bam", None, tmp_path / "out.bam", evidence_only=True)
    written = {record.query_name: record for record in records(tmp_path / "out.bam")}
    for theirs in records(folder / "ccs.bam"):
        ours = written[theirs.query_name]
        counts = ours.get_tag("ac")
        if oriented(ours.query_sequence, theirs.query_sequence) != ours.query_sequence:
            counts = counts[2:] + counts[:2]
        assert (counts.typecode, ours.get_tag("ma")) == ("i", theirs.get_tag("ma"))
        # Two subreads of ZMW 32 fold back, and so start and stop at one end. ccs takes one of them for a pass.
        assert list(counts) == ([16, 0, 10, 0] if "/32/" in ours.query_name else list(theirs.get_tag("ac")))
