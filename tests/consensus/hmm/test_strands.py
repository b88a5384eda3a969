import numpy as np
import pysam
import pytest

import gatejax
from experiments.common.hard_zmws import Insert, Simulator, simulate
from gatejax.dna.genomes import mutate, with_difference
from gatejax.evaluation.calibration import error_of
from gatejax.pacbio.outcomes import Outcome
from tests.consensus.hard import distance, flanked, polisher, predicted, zmw
from tests.helpers import header

SITE = 300


@pytest.fixture(scope="module")
def polish():
    return polisher()


@pytest.fixture(scope="module")
def hd_finder():
    return polisher(hd_finder=True)


@pytest.mark.parametrize("with_draft", [False, True])
@pytest.mark.parametrize("size", [0, 1, -1, 4, -10, 19])
def test_a_read_is_one_strands_with_a_low_quality_at_the_site(size, with_draft, polish, hd_finder):
    rng = np.random.default_rng(abs(size))
    template = flanked(rng, "ACGT")
    allele = with_difference(template, SITE + 1, size, rng)
    item = zmw(rng, template, allele, 24, template if with_draft else None)
    ((_, read),) = polish(item)
    assert sorted(distance(read, strand) for strand in (template, allele)) == [0, max(abs(size), 1)]
    assert read.qualities[SITE - 4 : SITE + 8].min() <= 10
    near = error_of(read.qualities[SITE - 40 : SITE + 60]).sum()
    assert near == pytest.approx(max(abs(size), 1) / 2, rel=0.3, abs=0.1)
    strands = [read for _, read in hd_finder(item)]
    assert [read.name for read in strands] == ["movie/1/ccs/fwd", "movie/1/ccs/rev"]
    assert sorted(np.argmin([distance(read, template), distance(read, allele)]) for read in strands) == [0, 1]


def test_many_sites_all_follow_one_strand_and_cost_the_read_only_under_a_given_threshold(polish):
    rng = np.random.default_rng(0)
    template = flanked(rng)
    allele = mutate(template, 0.04, rng)
    item = zmw(rng, template, allele, 30)
    ((_, read),) = polish(item)
    assert min(distance(read, template), distance(read, allele)) == 0 and read.rq < 0.99
    assert polisher(20)(item)[0][0].outcome == Outcome.LOW_QUALITY


@pytest.mark.parametrize(
    ("unit", "copies"), [("CAG", (25, 29)), ("CA", (17, 20)), ("AGAT", (8, 10)), ("ACGGTCATTGCAGTC", (20, 21))]
)
def test_strands_may_differ_in_a_repeats_length(unit, copies, polish):
    template, allele = (flanked(np.random.default_rng(0), unit * count) for count in copies)
    ((_, read),) = polish(zmw(np.random.default_rng(1), template, allele, 24))
    assert min(distance(read, template), distance(read, allele)) == 0
    assert read.qualities.min() <= 10


@pytest.mark.parametrize("size", [25, 200])
def test_a_wide_difference_is_skipped_unless_it_is_split_or_has_a_draft(size, polish, hd_finder):
    rng = np.random.default_rng(size)
    template = flanked(rng)
    allele = with_difference(template, SITE, size, rng)
    item = zmw(rng, template, allele, 20)
    assert [zmw_result.outcome for zmw_result, _ in polish(item)] == [Outcome.HETERODUPLEX]
    assert sorted(len(read.sequence) for _, read in hd_finder(item)) == pytest.approx([600, 600 + size], abs=2)
    ((_, read),) = polish(zmw(rng, template, allele, 20, template))
    assert predicted(read) > size / 5


def test_hd_finder_leaves_other_zmws_whole(hd_finder):
    rng = np.random.default_rng(0)
    assert all(len(hd_finder(zmw(rng, flanked(rng), passes=passes))) == 1 for passes in [10, 24] * 15)


def test_hd_finder_writes_a_read_group_for_each_strand_and_one_for_both(tmp_path):
    def draw(differs):
        def insert(rng):
            template = flanked(rng)
            return Insert(template, with_difference(template, SITE, 0, rng) if differs else template)

        return insert

    batch = simulate(tmp_path, "validation", Simulator.PLAIN, "mixed", [draw(False), draw(True)], 24)
    summary = gatejax.polish(batch.folder / "subreads.bam", output=tmp_path / "out.bam", hd_finder=True)
    groups = {line.split("\t")[1][3:]: line for line in header(tmp_path / "out.bam") if line.startswith("@RG")}
    with pysam.AlignmentFile(tmp_path / "out.bam", check_sq=False) as bam:
        both, forward, reverse = (groups[record.get_tag("RG")] for record in bam)
    assert "STRAND" not in both and "STRAND=FORWARD" in forward and "STRAND=REVERSE" in reverse
    assert summary.reads == 3


def test_strands_that_differ_by_just_under_the_limit_give_a_read(polish):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        template = flanked(rng)
        assert polish(zmw(rng, template, with_difference(template, SITE, 18, rng), 20))[0][1]


def test_a_homopolymer_that_the_strands_read_at_other_lengths_gives_a_read_that_doubts_it(polish):
    template, misread = (flanked(np.random.default_rng(0), "A" * length) for length in (600, 800))
    ((_, read),) = polish(zmw(np.random.default_rng(1), template, misread))
    assert 60 < predicted(read) < 140
