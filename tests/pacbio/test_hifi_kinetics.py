"""Zeros in HiFi kinetics, which PacBio's tools take for an end that no pass covers."""

from array import array

import numpy as np
import pytest

import gatejax
from gatejax.consensus.align.subreads import align_all
from gatejax.consensus.hmm.paths import lay_out
from gatejax.consensus.molecule import Subread
from gatejax.dna.sequences import reverse_complement
from gatejax.pacbio.hifi_kinetics import kinetics_tags
from gatejax.pacbio.simulation.run import Run, write_run
from tests.helpers import call, need_programs, records

READ = np.random.default_rng(0).integers(4, size=1000).astype(np.uint8)


def marked(bases):
    """A subread whose kinetics, in frames, are 10 for A, 20 for C, 30 for G and 40 for T."""
    return Subread(bases, 11 + 10 * bases, 11 + 10 * bases)


def kinetics(*subreads, draft=READ):
    paths, _ = lay_out(draft, align_all(draft, subreads))
    return {name: value for name, value, _ in kinetics_tags(READ, paths, False)}


def test_kinetics_follow_the_bases_that_the_network_added_to_the_draft_or_took_from_it():
    draft = np.insert(np.delete(READ, [200, 600]), 400, [0, 1, 2])
    slow = Subread(draft, *[(11 + np.arange(len(draft)) % 50).astype(np.uint8)] * 2)
    found = np.array(kinetics(slow, draft=draft)["fi"])
    for start, shift in [(50, 0), (250, -1), (450, 2), (650, 1)]:
        assert found[start : start + 100].tolist() == (10 + (np.arange(start, start + 100) + shift) % 50).tolist()


def test_a_base_that_every_pass_lacks_gets_its_strands_mean_for_that_letter():
    other = reverse_complement(READ)
    tags = kinetics(marked(np.delete(READ, [0, 300, 999])), marked(np.delete(other, [100, 500])))
    for name, strand in {"fi": READ, "fp": READ, "ri": other, "rp": other}.items():
        assert list(tags[name]) == list(10 + 10 * strand)


def test_only_an_end_that_no_pass_of_the_strand_covers_is_zero():
    tags = kinetics(marked(READ[60:]), marked(reverse_complement(READ)[:-40]))
    assert [np.flatnonzero(np.array(tags[name]) == 0).tolist() for name in ("fi", "fp")] == [[*range(60)]] * 2
    assert [np.flatnonzero(np.array(tags[name]) == 0).tolist() for name in ("ri", "rp")] == [[*range(960, 1000)]] * 2


def test_a_measured_zero_becomes_one_frame():
    tags = kinetics(Subread(READ, np.ones_like(READ), np.ones_like(READ)))
    assert set(tags["fi"]) == set(tags["fp"]) == {1}


def test_a_strand_with_no_kinetics_counts_no_pass():
    tags = kinetics(Subread(READ, READ * 0, READ * 0), marked(reverse_complement(READ)))
    assert (tags["fi"], tags["fp"], tags["fn"], tags["rn"]) == (array("B"), array("B"), 0, 1)


@pytest.mark.parametrize("passes", [3, 9])
def test_pbbam_makes_a_whole_read_of_every_strand(tmp_path, passes):
    need_programs("ccs-kinetics-bystrandify")
    write_run(Run(molecules=4, length=1500, passes=passes, seed=1), tmp_path / "run")
    hifi, strands = tmp_path / "hifi.bam", tmp_path / "strands.bam"
    gatejax.polish(tmp_path / "run" / "subreads.bam", None, hifi, min_quality=0, hifi_kinetics=True, evidence_only=True)
    result = call("ccs-kinetics-bystrandify", hifi, strands)
    assert (result.returncode, result.stderr) == (0, "")
    assert len(records(hifi)) == 4
    assert [(one.query_name, one.query_length) for one in records(strands)] == [
        (f"{one.query_name}/{label}", one.query_length) for one in records(hifi) for label in ("fwd", "rev")
    ]
