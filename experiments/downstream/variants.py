"""Calls small variants from reads, with minimap2 and bcftools, and compares them with the truth."""

import subprocess
from collections import Counter
from pathlib import Path

from experiments.downstream.genome import Genome

SNP, INDEL = KINDS = "SNP", "indel"
LEAST_QUALITY = 10


def run(*command: object, given: bytes | None = None) -> bytes:
    """Runs a tool and returns its output, or exits with its error."""
    try:
        return subprocess.run(list(map(str, command)), input=given, capture_output=True, check=True).stdout
    except FileNotFoundError as error:
        raise SystemExit(f"This needs {command[0]}, which Debian packages.") from error
    except subprocess.CalledProcessError as error:
        raise SystemExit(f"{command[0]} failed:\n{error.stderr.decode(errors='replace')[-2000:]}") from error


def call_variants(reads: Path, genome: Genome, nanopore: bool = False) -> Path:
    """Calls variants with each tool's own settings for the sequencer, and returns the VCF file."""
    bam, vcf = reads.with_suffix(".bam"), reads.with_suffix(".vcf")
    alignments = run("minimap2", "-a", "-x", "map-ont" if nanopore else "map-hifi", genome.fasta, reads)
    run("samtools", "sort", "-o", bam, given=alignments)
    pileup = run("bcftools", "mpileup", "-Ou", "-X", "ont" if nanopore else "pacbio-ccs", "-f", genome.fasta, bam)
    calls = run("bcftools", "call", "-Ou", "-mv", *(["-P", "0.01"] if nanopore else []), given=pileup)
    run("bcftools", "view", "-i", f"QUAL>={LEAST_QUALITY}", "-o", vcf, given=calls)
    return vcf


def alleles_in(vcf: Path, genome: Genome) -> dict[tuple[int, str, str], int]:
    """Returns how many copies of each allele a VCF file calls, in the one form that `bcftools norm` gives it."""
    normal = run("bcftools", "norm", "-Ou", "-m-", "-f", genome.fasta, vcf)
    rows = (
        line.split()
        for line in run("bcftools", "query", "-f", r"%POS0 %REF %ALT [%GT]\n", given=normal).decode().splitlines()
    )
    return {(int(at), ref, alt): gt.count("1") for at, ref, alt, gt in rows if "1" in gt and genome.counts(int(at))}


def compare_variants(vcf: Path, genome: Genome, collapsed: bool = False) -> Counter[tuple[str, str]]:
    """Compares calls with the truth, and returns counts by kind of variant and by outcome.

    The outcomes are `true`, `false`, `missed` and `genotype`, which is a true allele in the wrong number.

    A `collapsed` assembly holds one haplotype or the other, so it can miss only what both have.
    """
    truth, calls, counts = alleles_in(genome.vcf, genome), alleles_in(vcf, genome), Counter[tuple[str, str]]()
    for allele in truth | calls:
        _, ref, alt = allele
        kind, true, called = SNP if len(ref) == len(alt) else INDEL, truth.get(allele), calls.get(allele)
        if collapsed and true == 1:
            continue
        counts[kind, "true"] += bool(true)
        counts[kind, "false"] += not true
        counts[kind, "missed"] += not called
        counts[kind, "genotype"] += bool(true and called and true != called)
    return counts
