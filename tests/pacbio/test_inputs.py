"""Input that must work, in all the forms that it takes, and input that must stop the run."""

import gzip
import os
from array import array

import pysam
import pytest

import gatejax
from gatejax import GatejaxError, Outcome
from gatejax.dna.sequences import decode, encode, reverse_complement
from gatejax.pacbio.bam import gathering
from gatejax.pacbio.bam.drafts import read_drafts
from gatejax.pacbio.bam.kinetics import FRAMES_OF_CODE
from tests.helpers import contents, drop_tags, errors, of_zmw, records, rewrite


@pytest.fixture
def aligned(run):
    return run / "subreads_to_ccs.bam"


@pytest.fixture
def ccs(run):
    return run / "ccs.bam"


def with_m_operations(record):
    record.cigartuples = [(0 if operation in (7, 8) else operation, n) for operation, n in record.cigartuples]


def with_frames(record):
    for tag in ("pw", "ip"):
        record.set_tag(tag, array("H", FRAMES_OF_CODE[list(record.get_tag(tag))].tolist()))


def with_soft_clips(record):
    cigar, before, after = record.cigartuples, *((3, 7) if record.is_reverse else (7, 3))
    record.query_sequence, record.cigartuples = "A" * 7 + record.query_sequence + "C" * 3, [(4, 7), *cigar, (4, 3)]
    for tag in ("pw", "ip"):
        record.set_tag(tag, array("B", [9] * before + list(record.get_tag(tag)) + [9] * after))


@pytest.mark.parametrize("edit", [with_m_operations, with_frames, with_soft_clips, drop_tags("rq", "zm", "RG", "sn")])
def test_equivalent_subreads_give_the_same_reads(aligned, ccs, polished, tmp_path, edit):
    assert contents(gatejax.polish(rewrite(aligned, tmp_path / "in.bam", edit), ccs)) == contents(polished)


def test_unaligned_subreads_give_the_same_reads(run, ccs, polished):
    assert contents(gatejax.polish(run / "subreads.bam", ccs)) == contents(polished)


@pytest.mark.parametrize("tags", [["pw"], ["pw", "ip"]])
def test_kinetics_are_optional(run, aligned, ccs, tmp_path, tags):
    reads = gatejax.polish(rewrite(aligned, tmp_path / "in.bam", drop_tags(*tags)), ccs)
    assert len(reads) == 4
    assert errors(reads, run) < errors(read_drafts(ccs), run)


TEXTS = {
    "ccs.fasta": lambda name, bases: f">{name}\n{bases}\n".encode(),
    "windows.fa": lambda name, bases: f">{name} np=9\r\n{bases[:60].lower()}\r\n{bases[60:]}\r\n\r\n".encode(),
    "ccs.fastq": lambda name, bases: f"@{name}\n{bases}\n+\n{'5' * len(bases)}\n".encode(),
    "ccs.fq.gz": lambda name, bases: gzip.compress(f"@{name}\n{bases}\n+\n{'5' * len(bases)}\n".encode()),
}


@pytest.mark.parametrize("name", TEXTS)
def test_drafts_may_be_text_in_any_order(aligned, ccs, polished, tmp_path, name):
    (tmp_path / name).write_bytes(b"".join(TEXTS[name](one.name, one.sequence) for one in list(read_drafts(ccs))[::-1]))
    assert contents(gatejax.polish(aligned, tmp_path / name)) == contents(polished)


def test_unknown_bases_are_called(run, aligned, ccs, polished, tmp_path):
    def mask(record):
        record.query_sequence = record.query_sequence[:700] + "NNNNN" + record.query_sequence[705:]

    for subreads in (aligned, run / "subreads.bam"):
        reads = gatejax.polish(subreads, rewrite(ccs, tmp_path / "ccs.bam", mask))
        assert ["N" in read.sequence for read in reads] == [False] * 4
        assert errors(reads, run) <= errors(polished, run) + 2


def test_a_draft_without_subreads_is_passed_through(aligned, ccs, tmp_path):
    summary = gatejax.polish(rewrite(aligned, tmp_path / "in.bam", select=of_zmw(1, False)), ccs, tmp_path / "out.bam")
    assert summary.outcomes == {Outcome.POLISHED: 3, Outcome.NO_SUBREADS: 1}
    assert records(tmp_path / "out.bam")[-1].query_sequence == records(ccs)[1].query_sequence


def test_unaligned_subreads_without_a_draft_are_counted(run, ccs, tmp_path):
    summary = gatejax.polish(
        run / "subreads.bam", rewrite(ccs, tmp_path / "in.bam", select=of_zmw(1)), tmp_path / "o.fq"
    )
    assert summary.outcomes == {Outcome.POLISHED: 1, Outcome.NO_DRAFT: 3}


@pytest.mark.parametrize("name", ["out.bam", "out.fastq"])
def test_a_header_and_no_reads_gives_an_empty_file(aligned, ccs, tmp_path, name):
    empty = [rewrite(path, tmp_path / path.name, select=lambda _: []) for path in (aligned, ccs)]
    assert gatejax.polish(*empty, tmp_path / name).molecules == 0
    assert not list(read_drafts(tmp_path / name))


def test_one_bad_molecule_is_counted_and_skipped(aligned, ccs, tmp_path):
    def misplace(record):
        record.reference_start += 5000 * (record.get_tag("zm") == 2)

    summary = gatejax.polish(rewrite(aligned, tmp_path / "in.bam", misplace), ccs, tmp_path / "out.fq")
    assert summary.outcomes == {Outcome.POLISHED: 3, Outcome.MALFORMED: 1}
    assert "/2/" in str(summary)


def test_a_draft_past_the_limit_is_counted(aligned, ccs, tmp_path, monkeypatch):
    monkeypatch.setattr(gathering, "MAX_DRAFT_LENGTH", 1000)
    assert gatejax.polish(aligned, ccs, tmp_path / "out.fq").outcomes == {Outcome.TOO_LONG: 4}


def saved(path, content):
    path.write_bytes(content)
    return path


def cut_inside(source, target):
    """Cut short, but with the end marker that `samtools quickcheck` looks for."""
    whole = source.read_bytes()
    return saved(target, whole[: len(whole) * 3 // 4] + whole[-28:])


def shorten(record):
    record.query_sequence = record.query_sequence[1:]


BAD = {
    "bad.bam: no such file": lambda a, c, bad: (bad, c),
    "bad.fa: no such file": lambda a, c, bad: (a, bad.with_suffix(".fa")),
    "is a folder": lambda a, c, bad: (bad.parent, c),
    "bad.bam: the file is truncated$": lambda a, c, bad: (saved(bad, a.read_bytes()[:-100]), c),
    "bad.bam: the file is truncated or corrupt": lambda a, c, bad: (cut_inside(a, bad), c),
    "bad.bam: not a .*BAM": lambda a, c, bad: (saved(bad, b"some words\n"), c),
    "bad.bam: .* ZMW is lost": lambda a, c, bad: (saved(bad, b"@read\nACGT\n+\nIIII\n"), c),
    "bad.txt: not a .*FASTA": lambda a, c, bad: (a, saved(bad.with_suffix(".txt"), b"some words\n")),
    "bad.fq: not a whole": lambda a, c, bad: (a, saved(bad.with_suffix(".fq"), b"@m/1/ccs\nACGT\n+\nII")),
    "bad.fq: .* has no qualities": lambda a, c, bad: (a, saved(bad.with_suffix(".fq"), b"@m/1/ccs\nACG")),
    "bad.fa: .* has no bases": lambda a, c, bad: (a, saved(bad.with_suffix(".fa"), b">m/1/ccs\rACGT\r")),
    "bad.sam: the file is truncated": lambda a, c, bad: (saved(bad.with_suffix(".sam"), b"@HD\tVN:1.6\nm/1/0"), c),
    "bad.xml: is XML": lambda a, c, bad: (a, saved(bad.with_suffix(".xml"), b"<?xml version='1.0'?>")),
    "bad.bam: not a BAM file, nor": lambda a, c, bad: (a, saved(bad, b"")),
    "bad.bam: must be a file": lambda a, c, bad: (os.mkfifo(bad) or bad, c),
    "xxx: file name too long": lambda a, c, bad: (bad.with_name("x" * 300), c),
    "bad.fa: .* is not DNA": lambda a, c, bad: (a, saved(bad.with_suffix(".fa"), b">m/1/ccs\nPEPTIDE\n")),
    "ccs.bam: holds CCS reads": lambda a, c, bad: (c, a),
    "to_ccs.bam: holds subreads": lambda a, c, bad: (a, a),
    "bad.bam: has no draft .*/2/ccs": lambda a, c, bad: (a, rewrite(c, bad, select=of_zmw(2, False))),
    "bad.bam: two drafts": lambda a, c, bad: (a, rewrite(c, bad, select=lambda old: old * 2)),
    "bad.bam: .* was aligned to a draft of": lambda a, c, bad: (a, rewrite(c, bad, shorten)),
    "bad.bam: .* not together": lambda a, c, bad: (rewrite(a, bad, select=lambda old: old[1:] + old[:1]), c),
    "bad.fa: .* another run": lambda a, c, bad: (
        a.with_name("subreads.bam"),
        saved(bad.with_suffix(".fa"), b">m/1/ccs\nAC"),
    ),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_names_the_file_and_the_cause_and_leaves_nothing(aligned, ccs, tmp_path, capfd, message):
    (folder := tmp_path / "out").mkdir()
    with pytest.raises(GatejaxError, match=message):
        gatejax.polish(*BAD[message](aligned, ccs, tmp_path / "bad.bam"), folder / "polished.bam")
    assert not list(folder.iterdir())
    assert capfd.readouterr().err == ""


def test_subreads_sorted_by_coordinate_give_the_same_reads(aligned, ccs, polished, tmp_path):
    pysam.sort("-o", str(tmp_path / "sorted.bam"), str(aligned))
    assert contents(gatejax.polish(tmp_path / "sorted.bam", ccs)) == contents(polished)


def test_drafts_are_known_by_their_content(aligned, ccs, polished, tmp_path):
    assert contents(gatejax.polish(aligned, saved(tmp_path / "drafts", ccs.read_bytes()))) == contents(polished)


def test_by_strand_drafts_each_get_half_of_the_passes(run, ccs, tmp_path):
    draft = records(ccs)[0]
    both = {"fwd": draft.query_sequence, "rev": decode(reverse_complement(encode(draft.query_sequence)))}
    text = "".join(f">{draft.query_name}/{strand}\n{sequence}\n" for strand, sequence in both.items())
    reads = gatejax.polish(run / "subreads.bam", saved(tmp_path / "ccs.fa", text.encode()), min_quality=0)
    assert [read.name[-3:] for read in reads] == ["fwd", "rev"]
    assert all(4 <= read.passes <= 6 for read in reads)


def test_a_large_unsigned_tag_is_kept(aligned, ccs, tmp_path):
    tagged = rewrite(ccs, tmp_path / "ccs.bam", lambda record: record.set_tag("XI", 3_000_000_000, "I"))
    gatejax.polish(aligned, tagged, tmp_path / "out.bam")
    assert "XI:i:3000000000" in records(tmp_path / "out.bam")[0].to_string()
