import codecs
import gzip
import re
import textwrap

import pysam
import pytest

import gatejax
from experiments.accuracy.basecalling import guppy_calls
from experiments.common.real_signal import lambda_paths
from tests.evaluation.planting import bam, fastq, plant, read, turned


def test_counts_agree_with_samtools_on_real_alignments(data, tmp_path):
    aligned = data / "pacbio" / "chm13_aligned" / "deepconsensus_to_chm13.bam"
    (reference := tmp_path / "chr20.fasta").write_bytes((data / "genomes" / "chm13_chr20_200kb.fasta").read_bytes())
    result = gatejax.evaluate(aligned, reference)
    assert (result.summary["reads"]["reads"]["scored"], result.summary["reads"]["reads"]["overhanging"]) == (102, 12)

    inside, marked = str(tmp_path / "inside.bam"), tmp_path / "marked.sam"
    pysam.view("-F", "0x900", "-e", "endpos <= 200000", "-o", inside, str(aligned), catch_stdout=False)
    marked.write_text(pysam.calmd(inside, str(reference)))
    expected = {}
    for record in pysam.AlignmentFile(str(marked)):
        mismatches, lengths = (
            re.findall("[ACGT]", re.sub(r"\^[A-Z]+", "", record.get_tag("MD"))),
            record.get_cigar_stats()[0],
        )
        expected[record.query_name] = len(mismatches), lengths[pysam.CINS], lengths[pysam.CDEL], record.get_tag("NM")
    columns = zip(*(result.reads[name] for name in ("mismatches", "insertions", "deletions", "errors")), strict=True)
    own = dict(zip(result.reads.names, columns, strict=True))
    assert len(expected) == 102 and expected == {name: own[name] for name in expected}


def test_ccs_and_guppy_score_what_is_known_of_them(data):
    folder = data / "pacbio" / "hg002_test"
    mapped, whole = (gatejax.evaluate(folder / "ccs.bam", folder / "truth.fasta", by_name=own) for own in (False, True))
    assert whole.reads["errors"].tolist() == [56, 9]
    assert abs(mapped.reads["errors"].sum() - 65) <= 2
    guppy = gatejax.evaluate(guppy_calls(lambda_paths()[0]), data / "genomes" / "lambda.fasta").summary["reads"]
    assert guppy["reads"]["scored"] == 24 and round(100 * guppy["accuracy"]["median_identity"], 1) == 95.6


SAVED = {
    "gzipped": gzip.compress,
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "bom": lambda text: codecs.BOM_UTF8 + text,
    "lower case": lambda text: re.sub(rb"(?m)(?:^|(?<=\t))[ACGT]+(?=\s)", lambda found: found[0].lower(), text),
    "padded": lambda text: text.replace(b"\n", b" \n") + b"\n",
    "no last newline": bytes.rstrip,
}


@pytest.mark.parametrize("how", SAVED)
def test_files_as_they_are_really_saved_give_the_same_result(tmp_path, genome, how):
    sequence = plant(genome[:5000], mismatches=3, other_deletions=2)
    snp = next(at for at in range(5000) if sequence[at] != genome[at])
    texts = {
        "reads": f">one\n{sequence}\n",
        "reference": ">chr1\n" + "\n".join(textwrap.wrap(genome, 60)) + "\n",
        "regions": "chr1\t50\t4000\n",
        "variants": f"#CHROM\tPOS\nchr1\t{snp + 1}\t.\t{genome[snp]}\t{sequence[snp]}\t.\tPASS\t.\n",
    }
    summaries = []
    for name, save in {"clean": bytes, "saved": SAVED[how]}.items():
        (folder := tmp_path / name).mkdir()
        for role, text in texts.items():
            (folder / role).write_bytes(save(text.encode()))
            (folder / role).chmod(0o444)
        summaries.append(gatejax.evaluate(**{role: folder / role for role in texts}).summary)
        assert {path.name for path in folder.iterdir()} == set(texts)
    assert summaries[0] == summaries[1] and summaries[0]["reads"]["errors"]["errors"] == 4


def test_each_format_of_reads_gives_the_same_errors(tmp_path, genome, reference):
    sequence = plant(genome[:3000], mismatches=2)
    files = [
        fastq(tmp_path / "r.fastq", [read("one", turned(sequence).replace("T", "U"))]),
        bam(tmp_path / "unaligned.bam", {}, [("one", 4, "*", -1, "*", sequence)]),
        bam(tmp_path / "with_header.bam", {"other": 5}, [("one", 4, "*", -1, "*", sequence)]),
        bam(tmp_path / "aligned.bam", {"chr1": 12_000}, [("one", 16, "chr1", 0, "3000M", sequence, "NM:i:2")]),
    ]
    assert [gatejax.evaluate(path, reference).reads["mismatches"].tolist() for path in files] == [[2]] * 4


def test_a_bam_is_scored_by_its_primary_alignments_on_a_slice_of_its_reference(tmp_path, genome, reference):
    rows = [
        ("clipped", 16, "chr1", 100, "7H5S200M3S", "AAAAA" + genome[100:300] + "CCC"),
        ("clipped", 2048, "chr1", 900, "50M", genome[900:950]),
        ("clipped", 256, "chr1", 0, "50M", "*"),
        ("spliced", 0, "chr1", 0, "50M100N50M", genome[:50] + genome[150:200]),
        ("orphan", 2048, "chr1", 900, "50M", genome[900:950]),
        ("over", 0, "chr1", 11_990, "20M", genome[-10:] + "A" * 10),
        ("beyond", 0, "chr1", 12_000, "4M", "ACGT"),
        ("other", 0, "chr2", 0, "4M", "ACGT"),
        ("unmapped", 4, "*", -1, "*", genome[:3000]),
    ]
    path = bam(tmp_path / "in.bam", {"chr1": 50_000, "chr2": 100}, rows)
    own = gatejax.evaluate(path, reference).summary["reads"]
    counts = {"total": 7, "scored": 2, "overhanging": 1, "off_the_reference": 2, "unmapped": 1, "only_supplementary": 1}
    assert {key: count for key, count in own["reads"].items() if count} == counts
    assert (own["bases"]["scored"], own["bases"]["clipped"], own["errors"]["errors"]) == (300, 15, 0)


@pytest.mark.parametrize(
    ("contig", "length", "start", "cigar", "tags", "cause"),
    [
        ("1", 12_000, 0, "3000M", [], "its first contig is '1'"),
        ("chr1", 11_000, 0, "3000M", [], "has 11,000 bases, not 12,000"),
        ("chr1", 12_000, 0, "3000=", [], "says that it matches"),
        ("chr1", 12_000, 0, "3000M", ["NM:i:1"], "says that it matches"),
        ("chr1", 12_000, 7, "3000M", [], "says that it matches"),
    ],
)
def test_a_bam_of_another_reference_is_refused_and_can_be_realigned(
    tmp_path, genome, reference, contig, length, start, cigar, tags, cause
):
    row = "one", 0, contig, start, cigar, plant(genome[:3000], mismatches=2), *tags
    path = bam(tmp_path / "in.bam", {contig: length}, [row])
    with pytest.raises(gatejax.GatejaxError, match=f"aligned to another reference .*{cause}"):
        gatejax.evaluate(path, reference)
    assert gatejax.evaluate(path, reference, realign=True).reads["errors"].tolist() == [2]


BAD = {
    "no read of 1 maps": ("reads", b">one\n" + b"ACCGT" * 200),
    "holds no reads": ("baseline", b""),
    "not a whole FASTA or FASTQ": ("reads", b"@one\nACGT\n+\nII"),
    "is not DNA": ("reads", b">one\nMEETQ\n"),
    "swapped": ("reference", b"@one\nACGT\n+\nIIII\n"),
    "two contigs are named": ("reference", b">a\nACGT\n>a x\nACGT\n"),
    "holds no sequence": ("reference", b""),
    "truncated|not a whole": ("reference", gzip.compress(b">a\n" + b"ACGT" * 9000)[:-12]),
    "has no region on .* 'chr1'": ("regions", b"1\t0\t100\n"),
    "line 2 is not a contig": ("regions", b"chr1\t0\t100\nchr1\t9\t-1\n"),
    "line 1 is not a contig": ("regions", b"chr1\t1,500\t5,000\n"),
    "truncated or corrupt": ("regions", gzip.compress(b"chr1\t0\t100\n")[:-6]),
    "has no record on": ("variants", b"#CHROM\n1\t5\t.\tA\tC\t.\t.\t.\n"),
    "line 1 is not a VCF record": ("variants", b"chr1\t0\t100\n"),
    "no #CHROM line": ("variants", b""),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_named_and_leaves_nothing(tmp_path, genome, reference, message):
    role, content = BAD[message]
    (bad := tmp_path / "bad").write_bytes(content)
    inputs = {"reads": fastq(tmp_path / "r.fastq", [read("one", genome[:2000])]), "reference": reference, role: bad}
    with pytest.raises(gatejax.GatejaxError, match=f"bad: .*({message})"):
        gatejax.evaluate(**inputs, output=tmp_path / "report")
    assert not (tmp_path / "report").exists()


def test_odd_but_valid_text_is_read(tmp_path, genome):
    (reference := tmp_path / "r.fa").write_bytes(b">tig1;size=5 caf\xe9\n" + genome.encode())
    (bed := tmp_path / "r.bed").write_text("tig1;size=5\t0\t500\n")
    reads = fastq(tmp_path / "r.fq", [read("one", genome[:2000]), read("empty", "")])
    own = gatejax.evaluate(reads, reference, regions=bed).summary["reads"]
    assert (own["bases"]["scored"], own["reads"]["no_bases"]) == (500, 1)
