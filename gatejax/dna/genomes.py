"""Makes templates for simulated molecules: random or drawn from a genome, with repeats and variants."""

from collections.abc import Sequence

import numpy as np

from gatejax.dna.sequences import UNKNOWN, Bases, reverse_complement


def random_template(length: int, rng: np.random.Generator) -> Bases:
    """Returns random bases of a random GC content, with a homopolymer or short repeat about every 400."""
    gc = rng.uniform(0.3, 0.65)
    template = rng.choice(4, length, p=np.array([1 - gc, gc, gc, 1 - gc]) / 2).astype(np.uint8)
    for start in rng.integers(length, size=rng.poisson(length / 400)):
        unit = template[start : start + rng.choice([1, 1, 1, 2, 2, 3, 4, 6])].copy()
        repeat = template[start : start + len(unit) + 3 + rng.geometric(0.12)]
        repeat[:] = np.resize(unit, len(repeat))
    return template


def draw_template(contigs: Sequence[Bases], length: int, rng: np.random.Generator) -> Bases:
    """Returns a piece of either strand of a contig, shorter if the contig is. Unknown bases become random."""
    sizes = np.array([len(contig) for contig in contigs])
    contig = contigs[rng.choice(len(contigs), p=sizes / sizes.sum())]
    start = rng.integers(max(len(contig) - length, 0) + 1)
    template = contig[start : start + length].copy()
    template[template == UNKNOWN] = rng.integers(4, size=(template == UNKNOWN).sum())
    return reverse_complement(template) if rng.random() < 0.5 else template


def mutate(template: Bases, rate: float, rng: np.random.Generator) -> Bases:
    """Returns the template with bases substituted, dropped or doubled, each at a third of `rate`."""
    event = np.where(rng.random(len(template)) < rate, rng.integers(1, 4, len(template)), 0)
    changed = np.where(event == 1, (template + rng.integers(1, 4, len(template))) % 4, template)
    return np.repeat(changed, np.array([1, 1, 0, 2])[event]).astype(np.uint8)


def tandem_repeat(period: int, length: int, divergence: float, rng: np.random.Generator) -> Bases:
    """Returns about `length` bases of whole copies of a random unit, mutated at the rate `divergence`."""
    while True:
        unit = rng.integers(4, size=period, dtype=np.uint8)
        if not any((np.roll(unit, shift) == unit).all() for shift in range(1, period)):
            return mutate(np.tile(unit, max(round(length / period), 2)), divergence, rng)


def with_tandem_repeat(template: Bases, rng: np.random.Generator) -> Bases:
    """Returns the template with a repeat over part of it: a unit of 1 to 100 bases, pure or interrupted."""
    period, length = (int(np.exp(rng.uniform(*np.log(limits)))) for limits in [(1, 101), (40, 3000)])
    tract = tandem_repeat(period, length, rng.choice([0, 0.01, 0.04]), rng)[: len(template) // 2]
    start = rng.integers(len(template) - len(tract))
    return np.concatenate([template[:start], tract, template[start + len(tract) :]])


def with_difference(template: Bases, position: int, size: int, rng: np.random.Generator) -> Bases:
    """Returns the template with `size` random bases inserted at `position`.

    A negative `size` deletes that many bases, and 0 substitutes one.
    """
    added = (
        (template[position : position + 1] + rng.integers(1, 4)) % 4
        if size == 0
        else rng.integers(4, size=max(size, 0))
    )
    removed = 1 if size == 0 else max(-size, 0)
    return np.concatenate([template[:position], added, template[position + removed :]]).astype(np.uint8)


def other_allele(template: Bases, rng: np.random.Generator) -> Bases:
    """Returns the template with a few differences: mostly of one base, and some of up to 20."""
    for _ in range(rng.geometric(0.5)):
        size = rng.choice([0, 1, int(rng.integers(2, 21))], p=[0.6, 0.25, 0.15]) * rng.choice([-1, 1])
        template = with_difference(template, int(rng.integers(len(template))), int(size), rng)
    return template
