import os
import shutil
from array import array

import numpy as np
import pysam
import pytest

import gatejax
from gatejax import GatejaxError, Outcome
from gatejax.pacbio.bam.headers import GroupKey, fields_of, group_id
from tests.helpers import header, records, rewrite


def polish(run, output, ccs=None, **options):
    return gatejax.polish(run / "subreads_to_ccs.bam", ccs or run / "ccs.bam", output, **options)


@pytest.mark.parametrize("name", ["a.fastq", "a.fq.gz", "a.fasta", "a.FA.gz"])
def test_text_holds_the_reads_with_np_and_rq(run, polished, tmp_path, name):
    polish(run, tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(b"\x1f\x8b") == name.endswith(".gz")
    for written, read in zip(pysam.FastxFile(str(tmp_path / name)), polished, strict=True):
        assert (written.name, written.sequence) == (read.name, read.sequence)
        assert written.comment == f"np:i:9\trq:f:{read.rq:.6f}"
        assert written.quality == (bytes(read.qualities + 33).decode() if "q" in name else None)


def test_bam_keeps_tags_of_the_molecule_and_drops_those_of_the_old_bases(run, polished, tmp_path):
    def annotate(record):
        per_base = [(name, array("B", [5] * record.query_length)) for name in ("fi", "rp", "xx")]
        others = [
            ("bc", array("H", [3, 3])),
            ("bq", 90),
            ("ec", 9.5),
            ("rq", 0.5),
            ("MM", "C+m,0;"),
            ("ML", array("B", [9])),
            ("MN", record.query_length + 1),  # Calls that were made for another sequence cannot be carried over.
        ]
        for name, value in per_base + others:
            record.set_tag(name, value)

    summary = polish(run, tmp_path / "out.bam", rewrite(run / "ccs.bam", tmp_path / "ccs.bam", annotate))
    assert "MM and ML" in str(summary)
    for record, read in zip(records(tmp_path / "out.bam"), polished, strict=True):
        tags = dict(record.get_tags())
        assert set(tags) == {"RG", "np", "zm", "sn", "bc", "bq", "ec", "rq"}
        assert (tags["bc"], tags["bq"], tags["ec"], tags["np"]) == (array("H", [3, 3]), 90, 9.5, 9)
        assert (record.flag, record.mapping_quality, record.query_sequence) == (4, 255, read.sequence)
        assert tags["rq"] == pytest.approx(1 - np.mean(10 ** (np.array(record.query_qualities) / -10)), abs=1e-6)
        assert max(record.query_qualities) <= 60


def test_each_run_adds_a_program_line_that_text_cannot_break(run, tmp_path):
    polish(run, tmp_path / "once.bam")
    gatejax.polish(run / "subreads.bam", tmp_path / "once.bam", tmp_path / "twice.bam", command="a\tID:x\n@CO")
    programs = fields_of(header(tmp_path / "twice.bam"), "@PG")
    assert [one["ID"] for one in programs] == ["gatejax-simulate", "gatejax", "gatejax.1"]
    assert (programs[-1]["PP"], programs[-1]["CL"]) == ("gatejax", r"a\tID:x\n@CO")


def test_text_drafts_get_a_read_group_by_the_specification(run, tmp_path):
    (tmp_path / "ccs.fa").write_text(
        "".join(f">{r.query_name}\n{r.query_sequence}\n" for r in records(run / "ccs.bam"))
    )
    polish(run, tmp_path / "out.bam", tmp_path / "ccs.fa")
    assert fields_of(header(tmp_path / "out.bam"), "@RG") == fields_of(header(run / "ccs.bam"), "@RG")
    for new, old in zip(records(tmp_path / "out.bam"), records(run / "ccs.bam"), strict=True):
        assert [new.get_tag(name) for name in ("RG", "zm", "sn")] == [old.get_tag(name) for name in ("RG", "zm", "sn")]
    assert group_id(GroupKey("movie32")) == "f5b4ffb6"


@pytest.mark.parametrize(
    ("option", "outcome"), [({"min_quality": 61}, Outcome.LOW_QUALITY), ({"min_length": 9999}, Outcome.TOO_SHORT)]
)
def test_filtering_everything_leaves_an_empty_file(run, tmp_path, option, outcome):
    assert polish(run, tmp_path / "out.fq", **option).outcomes == {outcome: 4}
    assert (tmp_path / "out.fq").read_bytes() == b""


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_an_output_that_is_an_input_is_refused(run, tmp_path, link):
    ccs = output = shutil.copy(run / "ccs.bam", tmp_path / "ccs.bam")
    if link:
        link(ccs, output := tmp_path / "other.bam")
    with pytest.raises(GatejaxError, match="also an input"):
        polish(run, output, ccs)
    assert ccs.read_bytes() == (run / "ccs.bam").read_bytes()


@pytest.mark.parametrize(
    ("name", "cause"), [("no/out.bam", "cannot write"), ("a.txt", "must end"), ("a.bam.gz", "must end")]
)
def test_an_unusable_output_is_named(run, tmp_path, name, cause):
    with pytest.raises(GatejaxError, match=f"{name}: .*{cause}"):
        polish(run, tmp_path / name)
    assert not list(tmp_path.iterdir())
