import shutil
from collections import Counter

import numpy as np
import pytest

from gatejax.consensus.train.labelled import Dropped, Labelled
from gatejax.dna.sequences import decode, encode, reverse_complement
from gatejax.errors import GatejaxError
from gatejax.pacbio.bam.drafts import sequences_by_zmw
from gatejax.pacbio.bam.records import zmw_name
from gatejax.pacbio.truth.sources import real_source
from gatejax.streaming.chunks import Chunk
from gatejax.training.datasets.splits import Split


def results(folder, truth, bed=None, table=None, chunk=Chunk(), subreads="subreads_to_ccs.bam"):  # noqa: B008
    with real_source(folder / subreads, folder / "ccs.bam", truth, bed, table, chunk) as source:
        return [task() for task in source.tasks]


def truths(found):
    return {zmw_name(one.molecule.draft.name): one.truth for one in found if isinstance(one, Labelled)}


def junk(length):
    return decode(np.random.default_rng(length).integers(4, size=length))


@pytest.mark.parametrize("subreads", ["subreads_to_ccs.bam", "subreads.bam"])
def test_the_truth_is_found_on_either_strand_and_only_where_it_reaches(subreads, run, tmp_path):
    known = sequences_by_zmw(run / "truth.fasta")
    forward, reverse, half, absent = known
    contigs = [known[forward].lower(), decode(reverse_complement(encode(known[reverse])))]
    contigs = [junk(700) + contigs[0] + junk(800) + contigs[1] + junk(900), known[half][700:]]
    (tmp_path / "assembly.fa").write_text("".join(f">tig{i} note\r\n{text}\r\n" for i, text in enumerate(contigs)))
    found = results(run, tmp_path / "assembly.fa", subreads=subreads)
    assert found[3] == Dropped.UNMAPPED
    for name, expected in [(forward, known[forward]), (reverse, known[reverse]), (half, known[half][700:])]:
        assert truths(found)[name].sequence in expected
        assert len(truths(found)[name].sequence) > len(expected) - 10
    assert 680 < truths(found)[half].start < 720
    assert absent not in truths(found)


def test_splits_follow_the_truth_onto_its_reverse_strand(run, tmp_path):
    name, text = next(iter(sequences_by_zmw(run / "truth.fasta").items()))
    (tmp_path / "assembly.fa").write_text(
        f">tig\n{junk(7500)}{decode(reverse_complement(encode(text)))}{junk(20_000)}\n"
    )
    splits = truths(results(run, tmp_path / "assembly.fa"))[name].splits
    assert (splits[20:980] == Split.TUNE).all()  # Bases 8,000 to 9,000 of the contig.
    assert (splits[1020:] == Split.TRAIN).all()


def test_deepconsensus_truth_files_agree_with_mapping(data):
    folder = data / "pacbio" / "hg002_train"
    found = results(folder, folder / "truth_to_ccs.bam", folder / "truth.bed", folder / "truth_split.tsv")
    assert Counter(one for one in found if isinstance(one, Dropped)) == dict.fromkeys(
        [Dropped.FEW_PASSES, Dropped.FAR, Dropped.UNMAPPED], 1
    )
    mapped = truths(results(folder, folder / "truth.fasta"))
    assert mapped.keys() == truths(found).keys()
    for name, truth in truths(found).items():
        assert mapped[name].sequence[20:-20] in truth.sequence  # The aligners clip the ends differently.
        assert abs(len(mapped[name].sequence) - len(truth.sequence)) < 40
        assert (truth.splits == Split.TRAIN).all()


def test_a_bed_file_and_a_table_decide_the_split(data, tmp_path):
    folder = data / "pacbio" / "hg002_train"
    (tmp_path / "bed").write_text("".join((folder / "truth.bed").read_text().splitlines(keepends=True)[1:]))
    (tmp_path / "table").write_text("tig00021280\tchr21\n")
    found = results(folder, folder / "truth_to_ccs.bam", tmp_path / "bed", tmp_path / "table")
    assert found[:2] == [Dropped.NOT_IN_BED, Dropped.NO_SPLIT]
    assert [set(truth.splits) for truth in truths(found).values()] == [{Split.TUNE}]


def test_chunks_share_out_the_molecules(run):
    shares = [list(truths(results(run, run / "truth.fasta", chunk=Chunk(number, 3)))) for number in (1, 2, 3)]
    assert sorted(name for share in shares for name in share) == sorted(sequences_by_zmw(run / "truth.fasta"))
    assert list(map(len, shares)) == [2, 1, 1]


def test_a_chunk_reads_nothing_of_the_others(run, tmp_path):
    shutil.copytree(run, tmp_path, dirs_exist_ok=True)
    content = bytearray((tmp_path / "subreads.bam").read_bytes())
    content[len(content) // 3 : len(content) // 3 + 100] = bytes(100)
    (tmp_path / "subreads.bam").write_bytes(content)
    assert len(truths(results(tmp_path, run / "truth.fasta", chunk=Chunk(4, 4), subreads="subreads.bam"))) == 1


@pytest.mark.parametrize(
    ("truth", "bed", "table", "cause"),
    [
        ("truth.fasta", "truth.bed", None, "is an assembly, which needs none"),
        ("truth.fasta", None, "truth_split.tsv", "names no contig of"),
        ("truth_to_ccs.bam", None, "truth_split.tsv", "needs --truth-bed"),
        ("truth_to_ccs.bam", "truth_split.tsv", None, "fewer than 4 columns"),
        ("subreads_to_ccs.bam", None, None, "as the reads and as their truth"),
        ("subreads.bam", None, None, "holds subreads"),
        ("absent.fasta", None, None, "no such file"),
    ],
)
def test_truth_files_that_do_not_go_together_are_refused(truth, bed, table, cause, data):
    folder = data / "pacbio" / "hg002_train"
    with pytest.raises(GatejaxError, match=cause):
        results(folder, *(name and folder / name for name in (truth, bed, table)))


def test_with_no_ccs_our_own_drafts_are_labelled(run):
    known = sequences_by_zmw(run / "truth.fasta")
    with real_source(run / "subreads.bam", None, run / "truth.fasta", None, None, Chunk()) as source:
        found = truths(task() for task in source.tasks)
    assert found.keys() == known.keys()
    assert all(truth.sequence in known[name] and len(truth.sequence) > 1490 for name, truth in found.items())
