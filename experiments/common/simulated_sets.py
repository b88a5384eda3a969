"""Simulates the training, validation and test molecules. Each is fixed by its split and its number."""

from functools import cache

import numpy as np

from experiments.common.real_molecules import data_folder
from gatejax.consensus.molecule import Subread
from gatejax.dna.genomes import draw_template, mutate, other_allele, random_template, with_tandem_repeat
from gatejax.dna.sequences import Bases, encode
from gatejax.pacbio.bam.drafts import sequences_by_zmw
from gatejax.pacbio.simulation.chemistry import Chemistry, measured_chemistries
from gatejax.pacbio.simulation.molecules import Simulated, draw_pass_count, read_molecule, with_crude_draft

# Each split has its own stretch of every genome.
SPLITS = {"train": (0.0, 0.8), "validation": (0.8, 0.9), "test": (0.9, 1.0)}
TEST_MOLECULES = 400
LENGTH = 5000
# From this number on, these shares of the molecules get a long tandem repeat, and strands that are two alleles.
FIRST_VARIED, REPEATS, HETERODUPLEXES = 100_000, 0.05, 0.1
GENOMES = {
    "human": ("chm13_chr20_200kb.fasta", "human_rfc1.fasta"),
    "bacterial": ("ecoli_k12.fasta.gz", "klebsiella_mgh78578.fasta.gz"),
}
SHARES = {"human": 0.55, "bacterial": 0.3, "random": 0.15}


@cache
def _contigs(kind: str, split: str) -> list[Bases]:
    whole = [
        encode(text) for name in GENOMES[kind] for text in sequences_by_zmw(data_folder() / "genomes" / name).values()
    ]
    return [
        contig[int(SPLITS[split][0] * len(contig)) : int(SPLITS[split][1] * len(contig))]
        for contig in whole
        if len(contig) > 100_000
    ]


@cache
def chemistries() -> list[Chemistry]:
    """Returns the measured chemistries, which are loaded once."""
    return measured_chemistries()


def draw_insert(split: str, length: int, rng: np.random.Generator) -> Bases:
    """Draws an insert from the split's stretch of a genome, or of random sequence."""
    kind = rng.choice(list(SHARES), p=list(SHARES.values()))
    template = random_template(length, rng) if kind == "random" else draw_template(_contigs(kind, split), length, rng)
    if split == "train" and kind == "human":
        template = mutate(template, 0.015, rng)  # There is so little of it that a network could learn it by heart.
    return template


def simulated(split: str, number: int, deep: bool = False) -> Simulated:
    """Returns one molecule of a split with a crude draft. A `deep` one has 12 to 60 passes."""
    return with_crude_draft(f"{split}/{number}", *subreads_and_truth(split, number, deep))


def subreads_and_truth(split: str, number: int, deep: bool = False) -> tuple[list[Subread], str]:
    """Returns the subreads and the true sequence of one molecule of a split."""
    rng = np.random.default_rng([list(SPLITS).index(split), number, *([1] if deep else [])])
    template = draw_insert(split, LENGTH, rng)
    passes = draw_pass_count(rng)
    if split == "train" and rng.random() < 0.7:
        passes = int(rng.integers(3, 9))  # Most errors, and so most of what there is to learn, lie in these.
    if deep:
        passes = int(np.exp(rng.uniform(np.log(12), np.log(60))))
    allele = None
    if number >= FIRST_VARIED:
        template = with_tandem_repeat(template, rng) if rng.random() < REPEATS else template
        allele = other_allele(template, rng) if rng.random() < HETERODUPLEXES else None
    return read_molecule(template, passes, chemistries(), rng, odd=0.08, allele=allele)
