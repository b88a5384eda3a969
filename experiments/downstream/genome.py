"""Simulates a reference with repeats, and a diploid sample of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from gatejax.dna.genomes import mutate, random_template
from gatejax.dna.sequences import Bases, decode, reverse_complement

CONTIG = "chr1"
MARGIN = 25_000  # Coverage falls off towards the ends, so nothing is counted there.
# Each family's length, copies for every 350 kb between the margins, and divergence. A 15 kb read cannot span the last.
_REPEATS = ((300, 40, 0.1), (6000, 4, 0.01), (16_000, 2, 0.0005))
_SNPS, _INDELS, _HOMOZYGOUS = 1e-3, 3e-4, 0.35
_LEAST_APART = 30
_VCF_COLUMNS = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tsample"


class Variant(NamedTuple):
    """A small variant, as a VCF record has it."""

    position: int  # From 0.
    ref: str
    alt: str
    genotype: str


@dataclass(frozen=True)
class Genome:
    """A reference, the variants of a diploid sample, and the folder that holds their files."""

    bases: Bases
    repeated: Bool[np.ndarray, "length"]
    variants: list[Variant]
    folder: Path

    @property
    def fasta(self) -> Path:
        """The file of the reference."""
        return self.folder / "reference.fasta"

    @property
    def vcf(self) -> Path:
        """The file of the sample's true variants."""
        return self.folder / "truth.vcf"

    @property
    def bed(self) -> Path:
        """The file of the region that is counted."""
        return self.folder / "counted.bed"

    def counts(self, position: int) -> bool:
        """Returns whether a position lies in the region that is counted."""
        return MARGIN <= position < len(self.bases) - MARGIN

    def haplotype(self, number: int) -> str:
        """Returns the sequence of the sample's haplotype 0 or 1."""
        text, pieces, done = decode(self.bases), [], 0
        for position, ref, alt, genotype in self.variants:
            if genotype.split("|")[number] == "1":
                pieces += [text[done:position], alt]
                done = position + len(ref)
        return "".join([*pieces, text[done:]])

    def write_vcf(self, path: Path, variants: list[Variant]) -> Path:
        """Writes variants on this reference to a VCF file, and returns its path."""
        header = ["##fileformat=VCFv4.2", f"##contig=<ID={CONTIG},length={len(self.bases)}>"]
        header += ['##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">', _VCF_COLUMNS]
        rows = [f"{CONTIG}\t{at + 1}\t.\t{ref}\t{alt}\t.\tPASS\t.\tGT\t{gt}" for at, ref, alt, gt in variants]
        path.write_text("\n".join([*header, *rows, ""]))
        return path


def make_genome(folder: Path, length: int, seed: int) -> Genome:
    """Simulates a genome, writes its files, and returns it."""
    if length < 3 * MARGIN:
        raise SystemExit(f"The genome needs {3 * MARGIN:,} bases or more.")
    rng = np.random.default_rng([seed, length])
    bases, repeated = random_template(length, rng), np.zeros(length, bool)
    for size, copies, divergence in reversed(_REPEATS):
        unit = random_template(size, rng)
        for _ in range(copies * (length - 2 * MARGIN) // 350_000):
            copy = mutate(unit if rng.random() < 0.5 else reverse_complement(unit), divergence, rng)
            starts = rng.integers(MARGIN, length - MARGIN - len(copy), 1000)
            start = next(start for start in starts if not repeated[start - 2000 : start + len(copy) + 2000].any())
            bases[start : start + len(copy)], repeated[start : start + len(copy)] = copy, True
    genome = Genome(bases, repeated, _variants(decode(bases), rng), folder)
    folder.mkdir(parents=True, exist_ok=True)
    genome.fasta.write_text(f">{CONTIG}\n{decode(bases)}\n")
    genome.bed.write_text(f"{CONTIG}\t{MARGIN}\t{length - MARGIN}\n")
    genome.write_vcf(genome.vcf, genome.variants)
    return genome


def _variants(text: str, rng: np.random.Generator) -> list[Variant]:
    """Draws the sample's SNPs and indels.

    An indel drops or doubles a few bases. Half lie in homopolymers, as in a human genome.
    """
    variants, position = [], 0
    while (position := position + _LEAST_APART + rng.geometric(_SNPS + _INDELS)) < len(text) - 1000:
        genotype = "1|1" if rng.random() < _HOMOZYGOUS else str(rng.choice(["0|1", "1|0"]))
        if rng.random() < _SNPS / (_SNPS + _INDELS):
            alleles = text[position], str(rng.choice([base for base in "ACGT" if base != text[position]]))
        else:
            if rng.random() < 0.5:
                runs = (at for at in range(position, position + 500) if len(set(text[at + 1 : at + 6])) == 1)
                position = next(runs, position)
            longer = text[position : position + 1 + min(rng.geometric(0.6), 10)]
            alleles = (longer, longer[0]) if rng.random() < 0.5 else (longer[0], longer)
        variants.append(Variant(position, *alleles, genotype))
    return variants
