"""Templates for simulated molecules."""

from collections.abc import Sequence

import numpy as np

from gatejax.sequences import UNKNOWN, Bases, reverse_complement


def random_template(length: int, rng: np.random.Generator) -> Bases:
    """Random bases of a random GC content, with a homopolymer or short tandem repeat about every 400."""
    gc = rng.uniform(0.3, 0.65)
    template = rng.choice(4, length, p=np.array([1 - gc, gc, gc, 1 - gc]) / 2).astype(np.uint8)
    for start in rng.integers(length, size=rng.poisson(length / 400)):
        unit = template[start : start + rng.choice([1, 1, 1, 2, 2, 3, 4, 6])].copy()
        repeat = template[start : start + len(unit) + 3 + rng.geometric(0.12)]
        repeat[:] = np.resize(unit, len(repeat))
    return template


def draw_template(contigs: Sequence[Bases], length: int, rng: np.random.Generator) -> Bases:
    """A piece of either strand of a contig, shorter if the contig is. Unknown bases become random ones."""
    sizes = np.array([len(contig) for contig in contigs])
    contig = contigs[rng.choice(len(contigs), p=sizes / sizes.sum())]
    start = rng.integers(max(len(contig) - length, 0) + 1)
    template = contig[start : start + length].copy()
    template[template == UNKNOWN] = rng.integers(4, size=(template == UNKNOWN).sum())
    return reverse_complement(template) if rng.random() < 0.5 else template


def mutate(template: Bases, rate: float, rng: np.random.Generator) -> Bases:
    """Substitutes, drops or doubles bases, each a third of `rate`."""
    event = np.where(rng.random(len(template)) < rate, rng.integers(1, 4, len(template)), 0)
    changed = np.where(event == 1, (template + rng.integers(1, 4, len(template))) % 4, template)
    return np.repeat(changed, np.array([1, 1, 0, 2])[event]).astype(np.uint8)
