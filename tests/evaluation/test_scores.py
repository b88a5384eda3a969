import re
from itertools import groupby

import numpy as np
import pytest

import gatejax
from gatejax.evaluation.intervals import median_interval, ratio_interval
from gatejax.evaluation.tally import CLASSES
from tests.evaluation.planting import bam, other_than, plant, read, turned

PLANTED = dict(zip(CLASSES, [1, 2, 3, 4, 5], strict=True))


@pytest.mark.parametrize("strand", [str, turned])
@pytest.mark.parametrize("options", [{}, {"preset": "map-hifi"}, {"by_name": True}])
def test_planted_errors_of_each_class_come_out_exactly(genome, strand, options):
    truth = genome[1000:6000]
    reference = {"one": truth} if options.get("by_name") else {"chr1": genome}
    result = gatejax.evaluate([read("one", strand(plant(truth, **PLANTED)))], reference, **options)
    own = result.summary["reads"]
    assert own["errors"] == PLANTED | {"errors": 15}
    assert result.reads["reverse"].tolist() == [strand is turned]
    assert own["accuracy"]["identity"] == pytest.approx(4990 / 5005)
    assert own["accuracy"]["mean_q"] == pytest.approx(-10 * np.log10(15 / 5005))
    assert [own["rates"][kind]["overall"] for kind in own["rates"]] == [1 / 5000, 5 / 5000, 9 / 5000]


@pytest.mark.parametrize("seed", range(5))
def test_the_strand_of_the_reference_changes_no_figure(genome, seed):
    rng = np.random.default_rng(seed)
    sequence = plant(genome, **{name: int(rng.integers(1, 9)) for name in rng.permutation(CLASSES)})
    one = read("one", sequence, rng.integers(1, 60, len(sequence)))
    forward, reverse = (gatejax.evaluate([one], {"chr1": strand(genome)}).summary["reads"] for strand in (str, turned))
    assert forward == reverse


@pytest.mark.parametrize(("flag", "cigar"), [(0, "4M1D7M"), (0, "7M1D4M"), (16, "4M1D7M"), (16, "6M1D5M")])
def test_a_deletion_is_charged_to_the_first_base_of_its_run_wherever_the_aligner_put_it(tmp_path, flag, cigar):
    path = bam(tmp_path / "in.sam.bam", {"c": 12}, [("one", flag, "c", 0, cigar, "CGTCAAACTGC")])
    text = tmp_path / "in.sam"
    # The qualities count up along the read as it was sequenced.
    scores = "".join(chr(34 + at) for at in range(11))[:: -1 if flag else 1]
    text.write_text(f"@SQ\tSN:c\tLN:12\none\t{flag}\tc\t1\t60\t{cigar}\t*\t0\t0\tCGTCAAACTGC\t{scores}\n")
    rows = gatejax.evaluate(text, {"c": "CGTCAAAACTGC"}).summary["reads"]["base_qualities"]
    assert [(row["q"], row["errors"]) for row in rows if row["errors"]] == [(5, 1)]
    assert gatejax.evaluate(path, {"c": "CGTCAAAACTGC"}).summary["reads"]["base_qualities"] == []


def test_homopolymers_are_counted_by_length_and_by_how_they_were_called(genome):
    def with_runs(*runs):
        return "".join(f"{genome[300 * at : 300 * at + 300]}C{run}G" for at, run in enumerate(runs)) + genome[-300:]

    truth = with_runs(*["A" * 12] * 5, "T" * 25)
    called = with_runs("A" * 12, "A" * 10, "A" * 13, "AAAAATAAAAAA", "AAAAAATAAAAAA", "T" * 24)
    rows = gatejax.evaluate([read("one", called)], {"one": truth}, by_name=True).summary["reads"]["by_homopolymer"]
    by_length = {row.pop("length"): list(row.values()) for row in rows}
    assert by_length.pop(12) == [5, 1, 1, 1, 2]
    assert by_length.pop(20) == [1, 0, 1, 0, 0]
    inner = [len(list(run)) for _, run in groupby(truth)][1:-1]
    assert by_length == {size: [inner.count(size)] * 2 + [0] * 3 for size in set(inner) - {12, 25}}


def test_yield_passes_and_qualities_follow_each_reads_errors(genome):
    truth = genome[:10_000]
    reads = [
        read(f"m/{count}/ccs", plant(truth, mismatches=count), 30, passes=20 if count < 2 else 4)
        for count in (0, 1, 10, 11)
    ]
    own = gatejax.evaluate(reads, {"chr1": genome}).summary["reads"]
    assert [own["yield"][level]["reads"] for level in ("q10", "q20", "q30", "q40", "perfect")] == [4, 4, 3, 2, 1]
    assert own["yield"]["q30"]["bases"] == 30_000
    assert own["accuracy"]["mean_q"] == pytest.approx((40 + 30 + 29.586) / 3, abs=1e-3)
    assert [(row["least_passes"], row["reads"], row["errors"]) for row in own["by_passes"]] == [(4, 2, 21), (20, 2, 1)]
    assert own["base_qualities"] == [{"q": 30, "bases": 40_000, "predicted_errors": pytest.approx(40), "errors": 22}]
    assert own["read_qualities"]["mean_predicted_q"] == pytest.approx(30)


def test_the_change_from_a_baseline_is_on_the_molecules_that_both_have(genome):
    truth = genome[:4000]
    reads = [read("m/1/ccs", plant(truth, mismatches=1)), read("m/2/ccs", truth), read("m/3/ccs", truth)]
    baseline = [
        read("m/4/ccs", plant(truth, mismatches=20)),
        read("m/2", truth, passes=7),
        read("m/1/ccs", turned(plant(truth, mismatches=4, other_deletions=6)), passes=5),
    ]
    result = gatejax.evaluate(reads, {"chr1": genome}, baseline=baseline)
    comparison = result.summary["comparison"]
    assert [comparison[key] for key in ("reads", "better", "same", "worse")] == [2, 1, 1, 0]
    changes = {name: own["percent_change"] for name, own in comparison["errors"].items() if own["baseline"]}
    assert changes == pytest.approx({"mismatches": -75, "other_deletions": -100, "errors": -90, "true_bases": 0})
    assert result.reads["passes"].tolist() == [5, 7, -1]
    assert result.summary["baseline"]["errors"]["errors"] == 30
    assert "not compared" in str(gatejax.evaluate(reads, {"chr1": genome}, baseline=baseline[:1]))


def test_every_read_and_base_is_accounted_for(genome):
    junk = genome[::-1]
    reads = [
        read("clipped", "N" * 700 + genome[:3000]),
        read("unmapped", junk[:2000]),
        read("empty", ""),
        read("clipped", genome[:1000]),
    ]
    result = gatejax.evaluate(reads, {"chr1": genome[:100] + "N" * 10 + genome[110:]})
    own = result.summary["reads"]
    counts = {key: count for key, count in own["reads"].items() if count}
    assert counts == {"total": 4, "scored": 1, "unmapped": 1, "no_bases": 1, "repeated_name": 1}
    bases = {key: count for key, count in own["bases"].items() if count}
    assert bases == {"total": 6700, "scored": 2990, "masked": 10, "clipped": 700, "in_unscored_reads": 3000}
    assert "3 of its 4 reads" in str(result) and "over 5% is clipped" in str(result)


def vcf(path, *records):
    header = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tsample\n"
    rows = (
        f"chr1\t{at + 1}\t.\t{own}\t{other}\t9\t{passed}\t.\tGT:DP\t{gt}:9\n" for at, own, other, passed, gt in records
    )
    path.write_text(header + "".join(rows))
    return path


@pytest.mark.parametrize("strand", [str, turned])
def test_a_vcf_masks_a_variant_anywhere_in_its_repeat_and_nothing_else(tmp_path, genome, strand):
    parts = [genome[at : at + 500] for at in range(0, 2500, 500)]
    truth = "{}T{}T{}C{}G{}A{}".format(parts[0], "CAG" * 9, parts[1], "A" * 12, parts[2], parts[3])
    sample = "{}T{}T{}C{}G{}C{}".format(parts[0], "CAG" * 11, parts[1], "A" * 11, parts[2], parts[3])
    run, snp = truth.index("A" * 12), len(truth) - 501
    records = [
        (500, "T", "TCAGCAG", "PASS", "0/1"),
        (run + 10, "AA", "A", ".", "1|1"),
        (snp, "A", "G,C", "PASS", "0/2"),
    ]
    reads = [read("one", strand(plant(sample, mismatches=1)))]

    def errors(*own):
        return gatejax.evaluate(reads, {"chr1": truth}, variants=vcf(tmp_path / "v.vcf", *own)).reads["errors"][0]

    assert (errors(), errors(*records)) == (9, 1)
    assert (
        errors(*records[:2], (snp, "A", "C", "LowQual", "0/1"))
        == errors(*records[:2], (snp, "A", "C", ".", "0/0"))
        == 2
    )
    with pytest.raises(gatejax.GatejaxError, match=r"line 3 has a REF .* another reference"):
        errors((snp, "T", "C", "PASS", "0/1"))


def test_a_bed_restricts_what_is_scored(tmp_path, genome):
    flawed = "".join(
        other_than(base) if at in (999, 1000, 1999, 2000) else base for at, base in enumerate(genome[:4000])
    )
    (bed := tmp_path / "r.bed").write_text("track name=x\nchr1\t1500\t2000\nchr1\t1000\t1600\nchr9\t0\t5\n")
    reads = [read("in", turned(flawed)), read("out", genome[5000:8000])]
    own = gatejax.evaluate(reads, {"chr1": genome}, regions=bed).summary["reads"]
    assert (own["errors"]["errors"], own["bases"]["scored"], own["bases"]["outside_the_regions"]) == (2, 1000, 3000)
    assert (own["reads"]["outside_the_regions"], own["yield"]["q20"]["bases"]) == (1, 1000)


def test_threads_change_nothing(genome):
    reads = [read(str(at), plant(genome[at : at + 900], mismatches=at % 3), 20) for at in range(450)]
    one, three = (gatejax.evaluate(reads, {"chr1": genome}, threads=count) for count in (1, 3))
    assert one.summary == three.summary and one.reads.names == [own.name for own in reads]
    assert re.search(r"Errors in all reads +450", str(one))


@pytest.mark.parametrize("reads", [6, 40, 2000])
def test_intervals_hold_the_truth_about_as_often_as_they_claim(reads):
    rng, trials = np.random.default_rng(reads), 100 if reads < 100 else 20
    held = np.zeros(2)
    for _ in range(trials):
        rates = rng.gamma(4, 5, reads)
        low, high = ratio_interval(rng.poisson(0.4 * rates), rng.poisson(rates), others_are_errors=True)
        below, above = median_interval(rng.normal(size=reads))
        held += low < 0.4 < high, below < 0 < above
        assert np.log(high / low) < 6 / reads**0.5
    assert (held >= 0.9 * trials).all()
    assert median_interval(np.arange(5.0)) is None
    assert median_interval(np.arange(1.0, 25)) == [7, 18]  # As in the tables of the sign test.


@pytest.mark.parametrize(("lost", "gained"), [(1, 2), (3, 1), (3, 3), (2, 5)])
def test_a_perfect_read_of_complex_variants_has_no_errors_on_either_strand(tmp_path, genome, lost, gained):
    rng = np.random.default_rng(gained)
    records = [
        (at, genome[at : at + lost], "".join(rng.choice([*"ACGT"], gained)), ".", "1") for at in range(200, 11_800, 200)
    ]
    sample = genome
    for at, own, other, *_ in reversed(records):
        sample = sample[:at] + other + sample[at + len(own) :]
    reads = [read("forward", sample), read("reverse", turned(sample))]
    result = gatejax.evaluate(reads, {"chr1": genome}, variants=vcf(tmp_path / "v.vcf", *records))
    assert result.reads["errors"].tolist() == [0, 0] and (result.reads["masked"] < 10 * len(records)).all()


def test_symbolic_variants_are_masked_and_rows_with_no_place_are_told(tmp_path, genome):
    rows = [
        "chr1\t3000\t.\tN\t<DEL>\t.\t.\tSVLEN=-300",
        "chr1\t6000\t.\tN\t<INS>\t.\t.\tEND=6000;SVLEN=200",
        "2\t1\t.\tA\tC\t.\t.\t.",
    ]
    (path := tmp_path / "v.vcf").write_text("\n".join(["#CHROM", *rows]))
    sample = genome[:3000] + genome[3300:6000] + genome[:197][::-1] + genome[5997:]
    result = gatejax.evaluate(
        [read("forward", sample), read("reverse", turned(sample))], {"chr1": genome}, variants=path
    )
    assert result.reads["errors"].tolist() == [0, 0] and "no place for 1 of its rows" in str(result)


def test_losing_bases_is_no_gain(genome):
    whole = plant(genome[:5000], mismatches=5) + plant(genome[5000:10_000], mismatches=5)
    result = gatejax.evaluate([read("one", whole[:5000])], {"chr1": genome}, baseline=[read("one", whole)])
    assert result.summary["comparison"]["error_rate_percent_change"] == 0 and "-50.0% scored bases" in str(result)
