import numpy as np
import pytest

from gatejax import GatejaxError
from gatejax.dna.sequences import decode, encode, reverse_complement
from gatejax.pacbio.bam.drafts import sequences_by_zmw
from gatejax.pacbio.bam.records import zmw_name
from gatejax.pacbio.simulation.run import FILES, Run, write_run
from tests.helpers import records


def test_alignments_are_true_to_their_drafts_and_as_noisy_as_real_ones(run):
    drafts, aligned, same, columns = sequences_by_zmw(run / "ccs.bam"), records(run / "subreads_to_ccs.bam"), 0, 0
    for record in aligned:
        draft, pairs = drafts[zmw_name(record.query_name)], record.get_aligned_pairs(matches_only=True)
        counts = record.get_cigar_stats()[0]
        assert counts[0] == 0  # PacBio forbids M.
        assert sum(record.query_sequence[i] == draft[j] for i, j in pairs) == counts[7]
        assert len(record.get_tag("pw")) == len(record.get_tag("ip")) == record.query_length
        same, columns = same + counts[7], columns + sum(counts[index] for index in (1, 2, 7, 8))
    assert 0.8 < same / columns < 0.95
    assert {record.is_reverse for record in aligned} == {False, True}


def test_a_seed_fixes_the_files(tmp_path):
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        write_run(Run(2, 300, seed=seed), tmp_path / name)
    a, b, c = ([(tmp_path / name / file).read_bytes() for file in FILES] for name in "abc")
    assert a == b != c


def test_inserts_come_from_the_genome(tmp_path):
    genome = decode(np.random.default_rng(0).integers(4, size=2000).astype(np.uint8))
    (tmp_path / "genome.fa").write_text(f">chr1 a contig\n{genome.lower()}\n")
    write_run(Run(3, 300, genome=tmp_path / "genome.fa"), tmp_path)
    both, truths = genome + decode(reverse_complement(encode(genome))), sequences_by_zmw(tmp_path / "truth.fasta")
    assert [truth in both for truth in truths.values()] == [True] * 3


def test_existing_files_are_not_replaced(tmp_path):
    (tmp_path / "ccs.bam").write_text("real data")
    with pytest.raises(GatejaxError, match="already exists"):
        write_run(Run(1, 300), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["real data"]
