"""The studies' own arithmetic, on reads and assemblies whose faults are known."""

import numpy as np
import pytest

from experiments.downstream.assembly import COLUMNS, assess, ng50
from experiments.downstream.genome import make_genome
from experiments.downstream.libraries import write_fastq
from experiments.downstream.variants import KINDS, call_variants, compare_variants
from gatejax.io.read_files import Record
from tests.evaluation.planting import other_than, turned
from tests.helpers import need_programs


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    need_programs("minimap2", "samtools", "bcftools")
    return make_genome(tmp_path_factory.mktemp("genome"), 80_000, 0)


def test_perfect_reads_of_one_haplotype_miss_just_the_others_variants(genome):
    text = genome.haplotype(0)
    reads = (Record(str(at), text[at : at + 5000], np.full(5000, 40, np.uint8), "", []) for at in range(0, 70_000, 500))
    counts = compare_variants(call_variants(write_fastq(genome.folder / "reads.fastq", reads), genome), genome)
    genotypes = [one.genotype for one in genome.variants if genome.counts(one.position)]
    totals = {
        zmw_result: sum(counts[kind, zmw_result] for kind in KINDS)
        for zmw_result in ("true", "false", "missed", "genotype")
    }
    assert totals == {
        "true": len(genotypes),
        "false": 0,
        "missed": genotypes.count("0|1"),
        "genotype": genotypes.count("1|0"),
    }
    assert min(totals["missed"], totals["genotype"], *(counts[kind, "true"] for kind in KINDS)) > 3


def test_an_assemblys_planted_faults_are_found(genome):
    def assessed(*contigs):
        (path := genome.folder / "assembly.fasta").write_text(
            "".join(f">{n}\n{one}\n" for n, one in enumerate(contigs))
        )
        return dict(zip(COLUMNS, assess(path, genome), strict=True))

    text = genome.haplotype(1)
    row = assessed(text[:31_234] + other_than(text[31_234]) + text[31_235:45_678] + text[45_679:])
    assert [row[name] for name in COLUMNS[-4:]] == [1, 0, 1, 0]
    assert (row["Errors"], row["NG50"], row["Complete"], row["Duplicated"]) == (2, len(text) - 1, "100.0%", "0.0%")
    row = assessed(text[:40_000], text[20_000:38_000])
    assert 0 < float(row["Duplicated"][:-1]) <= float(row["Complete"][:-1]) < 70 and row["Missed SNPs"] > 0
    assert (row["Breaks"], row["Unaligned bases"]) == (0, 0)
    row = assessed(text[:20_000] + turned(text[20_000:50_000]) + text[50_000:] + text[:9000][::-1])
    assert row["Breaks"] == 2 and abs(row["Unaligned bases"] - 9000) < 300
    assert (ng50([10, 40, 20], 100), ng50([10], 100)) == (20, 0)
