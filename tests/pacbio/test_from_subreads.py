"""`polish` with no drafts, from files to files."""

import json
from array import array

import numpy as np
import pysam
import pytest

import gatejax
from gatejax import GatejaxError, Outcome
from gatejax.dna.sequences import decode, encode, reverse_complement
from gatejax.evaluation.concordance import compare, count_errors, oriented
from gatejax.pacbio.bam.drafts import read_drafts, sequences_by_zmw
from gatejax.pacbio.bam.headers import GroupKey, description_of, fields_of, group_id
from gatejax.pacbio.bam.kinetics import FRAMES_OF_CODE
from gatejax.pacbio.bam.records import zmw_name
from tests.helpers import contents, drop_tags, header, in_movie, of_zmw, records, rewrite, with_header


def errors(reads, truths):
    pairs = [(read.sequence, sequences_by_zmw(truths)[zmw_name(read.name)]) for read in reads]
    return sum(count_errors(oriented(read, truth), truth) for read, truth in pairs)


def test_hg002_has_at_most_11_errors(data):
    folder = data / "pacbio" / "hg002_test"
    reads = gatejax.polish(folder / "subreads.bam")
    assert len(reads) == 2
    assert errors(reads, folder / "truth.fasta") <= 11


def test_sequel_ii_gives_every_read_that_ccs_did_with_the_same_tags(data, tmp_path):
    folder = data / "pacbio" / "sequel2"
    assert gatejax.polish(folder / "subreads.bam", None, tmp_path / "out.bam", evidence_only=True).molecules == 15
    own = {record.query_name: record for record in records(tmp_path / "out.bam")}
    for theirs in records(folder / "ccs.bam"):
        ours = own[theirs.query_name]
        assert [ours.get_tag(name) for name in ("RG", "zm", "sn")] == [
            theirs.get_tag(name) for name in ("RG", "zm", "sn")
        ]
        for name in ("np", "ec"):
            gained = ours.get_tag(name) - theirs.get_tag(name)
            # Two subreads of hole 32 have a missed adapter, and we use both of their passes.
            assert 2 <= gained <= 3 if "/32/" in ours.query_name else abs(gained) < 0.2
        assert count_errors(oriented(ours.query_sequence, theirs.query_sequence), theirs.query_sequence) < 100
    (group,), (expected,) = (fields_of(header(path), "@RG") for path in (tmp_path / "out.bam", folder / "ccs.bam"))
    assert group == {name: value for name, value in expected.items() if name != "CM"}


@pytest.mark.parametrize("ccs", [None, "ccs.bam"])
def test_kinetics_follow_the_vendors(data, ccs):
    folder = data / "pacbio" / "kinetics"
    (vendor,) = read_drafts(folder / "ccs.bam")
    read = gatejax.polish(folder / "subreads.bam", ccs and folder / ccs, hifi_kinetics=True, evidence_only=True)[0]
    tags = {name: value for name, value, _ in read.tags}
    places = compare(read.sequence, vendor.sequence).truth_offsets()[:-1].clip(max=len(vendor.sequence) - 1)
    for name, step in {"fi": 1, "fp": 1, "ri": -1, "rp": -1}.items():
        ours, theirs = (FRAMES_OF_CODE[list(codes)][::step] for codes in (tags[name], vendor.tag(name)))
        assert np.corrcoef(ours, theirs[places])[0, 1] >= 0.85
    assert tags["fn"] + tags["rn"] == 29


@pytest.mark.parametrize("by_strand", [False, True])
def test_kinetics_lie_on_the_bases_of_their_own_strand(run, tmp_path, by_strand):
    def mark(record):
        record.set_tag("ip", array("B", (10 + 10 * encode(record.query_sequence)).tolist()))

    marked = rewrite(run / "subreads.bam", tmp_path / "in.bam", mark, of_zmw(0))
    gatejax.polish(
        marked, None, tmp_path / "out.bam", min_quality=0, hifi_kinetics=True, by_strand=by_strand, evidence_only=True
    )
    written = records(tmp_path / "out.bam")
    assert len(written) == 1 + by_strand
    for record in written:
        bases = encode(record.query_sequence)
        for name, strand in {"ip": bases}.items() if by_strand else [("fi", bases), ("ri", reverse_complement(bases))]:
            assert np.mean(np.array(record.get_tag(name)) == 10 + 10 * strand) > 0.85
        assert record.has_tag("fp") != record.has_tag("pw")
    assert all("Ipd:CodecV1=ip" in line for line in header(tmp_path / "out.bam") if line.startswith("@RG"))


def test_kinetics_that_cannot_be_had_or_kept_are_refused(run, tmp_path):
    with pytest.raises(GatejaxError, match=r"only a \.bam"):
        gatejax.polish(run / "subreads.bam", None, tmp_path / "out.fq", hifi_kinetics=True)
    with pytest.raises(GatejaxError, match=r"in\.bam: its subreads have no kinetics"):
        gatejax.polish(rewrite(run / "subreads.bam", tmp_path / "in.bam", drop_tags("ip", "pw")), hifi_kinetics=True)


def turn_cx(record):
    record.set_tag("cx", record.get_tag("cx") | 16)


@pytest.mark.parametrize(
    "change",
    [{"each": drop_tags("cx", "zm", "qs", "qe", "RG")}, {"each": turn_cx},
     {"select": lambda old: sorted(old * 2, key=lambda record: record.query_name)}],
)  # fmt: skip
def test_neither_cx_nor_order_within_a_molecule_nor_repeated_records_matter(run, drafted, tmp_path, change):
    assert contents(gatejax.polish(rewrite(run / "subreads.bam", tmp_path / "in.bam", **change))) == contents(drafted)


def test_alignments_are_ignored(run, drafted):
    assert (
        errors(gatejax.polish(run / "subreads_to_ccs.bam"), run / "truth.fasta")
        <= errors(drafted, run / "truth.fasta") + 2
    )


@pytest.mark.parametrize("ccs", [None, "ccs.bam"])
def test_each_strand_has_its_own_read_and_read_group(run, tmp_path, ccs):
    options = {"by_strand": True, "min_quality": 0, "evidence_only": True}
    assert gatejax.polish(run / "subreads.bam", ccs and run / ccs, tmp_path / "out.bam", **options).molecules == 8
    written, groups = records(tmp_path / "out.bam"), fields_of(header(tmp_path / "out.bam"), "@RG")
    strands = {group["ID"]: description_of(group).get("STRAND") for group in groups}
    assert [(one.query_name[-7:], strands[one.get_tag("RG")], one.get_tag("np")) for one in written] == [
        ("ccs/fwd", "FORWARD", 5), ("ccs/rev", "REVERSE", 4),
    ] * 4  # fmt: skip
    forward, reverse = (one.query_sequence for one in written[:2])
    assert count_errors(forward, decode(reverse_complement(encode(reverse)))) < 0.06 * len(forward)


@pytest.mark.parametrize("ccs", [None, "ccs.bam"])
def test_min_passes_counts_full_passes(run, ccs):
    counts = [len(gatejax.polish(run / "subreads.bam", ccs and run / ccs, min_passes=least)) for least in (9, 10)]
    assert counts == [4, 0]


def test_barcodes_and_their_read_groups_are_kept(run, tmp_path):
    def barcode(record):
        number = record.get_tag("zm") % 2
        record.set_tag("bc", array("H", [number, number]))
        record.set_tag("bq", 80)
        record.set_tag("RG", f"{record.get_tag('RG')}/{number}--{number}")

    def groups(line):
        return [line.replace("\tPL", f"/{n}--{n}\tSM:sample{n}\tPL") for n in (0, 1)] if line[:3] == "@RG" else [line]

    barcoded = with_header(rewrite(run / "subreads.bam", tmp_path / "a.bam", barcode), tmp_path / "b.bam", groups)
    gatejax.polish(barcoded, None, tmp_path / "out.bam")
    samples = {group["ID"]: group["SM"] for group in fields_of(header(tmp_path / "out.bam"), "@RG")}
    base = records(run / "ccs.bam")[0].get_tag("RG")
    assert samples == {f"{base}/0--0": "sample0", f"{base}/1--1": "sample1"}
    found = [
        (samples[one.get_tag("RG")], list(one.get_tag("bc")), one.get_tag("bq"))
        for one in records(tmp_path / "out.bam")
    ]
    assert found == [("sample0", [0, 0], 80), ("sample1", [1, 1], 80)] * 2


def test_two_movies_can_share_a_hole_even_if_the_header_names_only_one(run, drafted, tmp_path):
    def two(old):
        again = records(run / "subreads.bam")
        return of_zmw(0)(old) + [in_movie("other")(record) or record for record in of_zmw(0)(again)]

    gatejax.polish(rewrite(run / "subreads.bam", tmp_path / "in.bam", select=two), None, tmp_path / "out.bam")
    first, second = records(tmp_path / "out.bam")
    assert (first.query_name, second.query_name) == (drafted[0].name, "other/0/ccs")
    assert first.query_sequence == second.query_sequence == drafted[0].sequence
    movies = {group["ID"]: group["PU"] for group in fields_of(header(tmp_path / "out.bam"), "@RG")}
    assert movies[second.get_tag("RG")] == "other"
    assert second.get_tag("RG") == group_id(GroupKey("other"))


def test_every_molecule_is_in_the_summaries_and_the_table(run, tmp_path):
    def spoil(old):
        for record in of_zmw(1)(old):
            record.set_tag("sn", array("f", [9, 9, 1, 9]))
        for record in of_zmw(2)(old):
            in_movie("=1+1")(record)
        return [record for record in old if record.get_tag("zm") != 3] + of_zmw(3)(old)[:3]

    source = rewrite(run / "subreads.bam", tmp_path / "in.bam", select=spoil)
    summary = gatejax.polish(source, None, tmp_path / "out.fq", table=tmp_path / "table.tsv")
    assert summary.outcomes == {Outcome.POLISHED: 2, Outcome.LOW_SNR: 1, Outcome.FEW_PASSES: 1}
    assert (tmp_path / "out.fq.summary.txt").read_text() == f"{summary}\n"
    counts = json.loads((tmp_path / "out.fq.summary.json").read_text())
    assert counts["outcomes"] == {outcome: summary.outcomes[outcome] for outcome in Outcome}
    assert (counts["molecules"], counts["reads"]) == (4, 2)
    names, *rows = (line.split("\t") for line in (tmp_path / "table.tsv").read_text().splitlines())
    table = dict(zip(names, zip(*rows, strict=True), strict=True))
    assert table["outcome"] == (Outcome.POLISHED, Outcome.LOW_SNR, Outcome.POLISHED, Outcome.FEW_PASSES)
    assert (table["subreads"], table["passes"]) == (("11", "11", "11", "3"), ("9", "", "9", ""))
    assert table["read"][1:] == ("", "'=1+1/2/ccs", "")
    assert sum(int(length) for length in table["length"] if length) == counts["bases"]


@pytest.mark.parametrize("table", ["out.bam", "out.bam.pbi", "in.bam"])
def test_the_table_never_replaces_another_file(run, tmp_path, table):
    source = rewrite(run / "subreads.bam", tmp_path / "in.bam")
    with pytest.raises(GatejaxError, match=r"of its own|also an input"):
        gatejax.polish(source, None, tmp_path / "out.bam", table=tmp_path / table)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("barcoded.subreads.bam", {Outcome.FEW_PASSES: 3}), ("empty.subreads.bam", {}),
     ("no_kinetics.subreads.bam", {Outcome.POLISHED: 6}), ("*.tiny.subreads.bam", {Outcome.POLISHED: 2}),
     ("*.xml", {Outcome.POLISHED: 2}), ("*.scraps.bam", "holds SCRAP reads.*subreads.bam"),
     ("revio_hifi.bam", "HiFi.*Revio keeps none"), ("by_strand.ccs.bam", "holds CCS"),
     ("two_movies.ccs.bam", "holds CCS"), ("empty.ccs.bam", "holds CCS")],
)  # fmt: skip
def test_each_real_format_gives_its_reads_or_names_the_cause(data, tmp_path, name, expected):
    (path,) = (data / "pacbio" / "formats").glob(name)
    if isinstance(expected, dict):
        assert gatejax.polish(path, None, tmp_path / "out.bam", evidence_only=True).outcomes == expected
        return
    with pytest.raises(GatejaxError, match=expected):
        gatejax.polish(path, None, tmp_path / "out.bam")
    if "empty" not in name:
        with pytest.raises(GatejaxError, match=expected):
            gatejax.polish(with_header(path, tmp_path / "bare.bam", lambda line: [line] * (line[:3] != "@RG")))


def test_scattered_or_renamed_subreads_stop_the_run(run, tmp_path):
    (folder := tmp_path / "out").mkdir()
    scattered = rewrite(run / "subreads.bam", tmp_path / "a.bam", select=lambda old: old[::2] + old[1::2])
    renamed = rewrite(run / "subreads.bam", tmp_path / "b.bam", lambda record: setattr(record, "query_name", "SRR1.1"))
    mapped = with_header(
        run / "subreads.bam", tmp_path / "c.bam", lambda line: [line, "@SQ\tSN:chr1\tLN:9"][: 1 + (line[:3] == "@HD")]
    )
    pysam.sort("-o", str(tmp_path / "d.bam"), str(mapped))
    causes = {scattered: "not together", renamed: "not named movie/zmw", tmp_path / "d.bam": "sorted by position"}
    for path, cause in causes.items():
        with pytest.raises(GatejaxError, match=f"{path.name}: .*{cause}"):
            gatejax.polish(path, None, folder / "out.bam", evidence_only=True, table=folder / "table.tsv")
    assert not list(folder.iterdir())
