"""Our indexes against those of PacBio's own `pbindex`."""

import shutil
from array import array

import pytest

import gatejax
from gatejax.pacbio.bam.pbi import index_path, write_index
from tests.helpers import call, need_programs, rewrite


@pytest.fixture
def check(tmp_path):
    need_programs("pbindex")

    def same_as_pbindex(bam):
        copy = shutil.copy(bam, tmp_path / "copy.bam")
        assert call("pbindex", copy).returncode == 0
        ours, theirs = (call("pbindexdump", index_path(path)).stdout for path in (bam, copy))
        assert "numReads" in theirs
        assert ours == theirs

    return same_as_pbindex


@pytest.mark.parametrize("name", ["subreads.bam", "subreads_to_ccs.bam", "ccs.bam"])
def test_a_simulated_run(run, check, name):
    check(run / name)


@pytest.mark.parametrize("options", [{}, {"min_quality": 61}, {"by_strand": True, "min_quality": 0}])
def test_polished_reads_of_which_some_have_barcodes(run, tmp_path, check, options):
    def barcode(record):
        if record.get_tag("zm") % 2:
            record.set_tag("bc", array("H", [7, 300]))
            record.set_tag("bq", 93)

    source = rewrite(run / "subreads.bam", tmp_path / "in.bam", barcode)
    gatejax.polish(source, None, tmp_path / "out.bam", evidence_only=True, **options)
    check(tmp_path / "out.bam")


def test_trimmed_ccs_reads(run, tmp_path, check):
    def trim(record):
        record.set_tag("qs", 16)
        record.set_tag("qe", 16 + record.query_length)

    gatejax.polish(run / "subreads.bam", rewrite(run / "ccs.bam", tmp_path / "in.bam", trim), tmp_path / "out.bam")
    check(tmp_path / "out.bam")


def test_a_real_file_of_many_blocks(data, tmp_path, check):
    bam = shutil.copy(data / "pacbio" / "amplicons" / "august.subreads.bam", tmp_path / "in.bam")
    write_index(bam, index_path(bam))
    check(bam)
