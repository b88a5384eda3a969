"""A read is not perfect if a long part of it does not align."""

import csv

import numpy as np
import pytest

import gatejax
from gatejax.dna.sequences import decode
from tests.evaluation.planting import bam, read, turned

JUNK = decode(np.random.default_rng(1).integers(4, size=3000).astype(np.uint8))


@pytest.mark.parametrize("strand", [str, turned])
@pytest.mark.parametrize("start", [0, 4000, 9000])
@pytest.mark.parametrize(("before", "after"), [(0, 3000), (3000, 0), (1500, 1500), (0, 120)])
def test_junk_at_either_end_counts_against_the_read(genome, strand, start, before, after):
    true, junk = genome[start : start + 3000], before + after
    flawed = read("one", strand(JUNK[:before] + true + JUNK[3000 - after :]), 40, passes=9)
    result = gatejax.evaluate([flawed], {"chr1": genome}, baseline=[read("one", true)], preset="map-hifi")
    own = result.summary["reads"]
    assert own["accuracy"]["median_identity"] == pytest.approx(3000 / (3000 + junk), abs=0.003)
    assert own["accuracy"]["mean_q"] == pytest.approx(-10 * np.log10(junk / (3000 + junk)), abs=0.3)
    assert own["accuracy"]["perfect_reads"] == own["by_passes"][0]["perfect_reads"] == 0
    assert [own["yield"][level]["reads"] for level in ("q20", "q40", "perfect")] == [0, 0, 0]
    assert result.summary["comparison"]["worse"] == 1 and "do not align" in str(result)


def test_a_chimera_is_charged_but_a_barcode_a_circle_and_a_gap_are_not(genome):
    reads = [
        read("chimera", genome[1000:4000] + turned(genome[5000:7000])),
        read("barcoded", JUNK[:60] + genome[1000:4000] + JUNK[-60:]),
        read("circle", genome[-2000:] + genome[:1000]),
        read("gap", genome[6000:8500]),
    ]
    result = gatejax.evaluate(reads, {"chr1": genome[:8000] + "N" * 1000 + genome[9000:]}, preset="map-hifi")
    assert result.reads["clipped"].tolist() == pytest.approx([2000, 120, 1000, 500], abs=10)
    assert result.reads["unaligned"].tolist() == pytest.approx([2000, 0, 0, 0], abs=10)


@pytest.mark.parametrize("flag", [0, 16])
def test_stored_clips_count_if_they_start_in_the_regions(tmp_path, genome, flag):
    (bed := tmp_path / "r.bed").write_text("chr1\t0\t1500\nchr1\t11000\t12000\n")
    rows = [
        ("soft", flag, "chr1", 1000, "300S1000M700S", JUNK[:300] + genome[1000:2000] + JUNK[:700]),
        ("hard", flag, "chr1", 1000, "300H1000M700H", genome[1000:2000]),
        ("short", flag, "chr1", 1000, "60M60H", genome[1000:1060]),
        ("circle", flag, "chr1", 11_000, "1000M700H", genome[11_000:], "SA:Z:chr1,1,+,1000S700M,60,0;"),
    ]
    path = bam(tmp_path / "in.bam", {"chr1": len(genome)}, rows)
    assert gatejax.evaluate(path, {"chr1": genome}).reads["unaligned"].tolist() == [1000, 1000, 60, 0]
    gatejax.evaluate(path, {"chr1": genome}, tmp_path / "report", regions=bed)
    table = list(csv.DictReader((tmp_path / "report" / "reads.tsv").read_text().splitlines(), delimiter="\t"))
    assert [row["unaligned"] for row in table] == ["300", "300", "60", "0"]
    assert [float(row["identity"]) for row in table] == [0.625, 0.625, 0.5, 1]
    assert "The least accurate reads" in (tmp_path / "report" / "report.html").read_text()
