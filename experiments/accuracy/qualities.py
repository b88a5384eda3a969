"""Measures on simulated ZMWs whether qualities hold by depth and at heteroduplexes, and what `--hd-finder` splits.

    python -m experiments.accuracy.qualities [--simulator plain] [--peer CHECKOUT]

Inserts are 3 kb, from the genomes of `simulated_sets`. `--peer` gives another release's figures in place of this
one's. Two cores, about five minutes. Tune with `--split validation`.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import typer

from experiments.common.hard_zmws import Batch, Called, Insert, Simulator, simulate
from experiments.common.simulated_sets import draw_insert
from experiments.common.tables import print_table
from gatejax.dna.genomes import with_difference
from gatejax.dna.sequences import decode
from gatejax.evaluation.calibration import quality_of
from gatejax.evaluation.concordance import compare, count_errors, oriented

LENGTH, SITE = 3000, 1500
AT_SITE = 2  # How many bases from a difference a low quality may lie.


def clean(split: str, rng: np.random.Generator) -> Insert:
    """Draws an insert whose strands agree."""
    template = draw_insert(split, LENGTH, rng)
    return Insert(template, template)


def heteroduplex(split: str, rng: np.random.Generator) -> Insert:
    """Draws an insert whose strands differ at one site.

    Half have a substitution, a quarter a gap of one base, and a quarter a gap of 2 to 20.
    """
    template = draw_insert(split, LENGTH, rng)
    size = int(rng.choice([0, 0, 1, int(rng.integers(2, 21))]) * rng.choice([-1, 1]))
    return Insert(template, with_difference(template, SITE, size, rng), size)


def errors_of(read: Called, insert: Insert) -> float:
    """Returns a read's errors, as the mean over the two strands of its insert."""
    return float(
        np.mean([count_errors(read.sequence, oriented(decode(strand), read.sequence)) for strand in insert.strands])
    )


def site_of(read: Called, insert: Insert) -> tuple[int, bool]:
    """Returns a read's lowest quality where the strands differ, and whether it matches one of them there."""
    strands = [oriented(decode(strand), read.sequence) for strand in insert.strands]
    sites = compare(*strands).error_positions()
    offsets = compare(strands[0], read.sequence).truth_offsets()
    start, end = offsets[sites.min() - AT_SITE], offsets[sites.max() + AT_SITE + 1]
    near = read.sequence[max(start - 8, 0) : end + 8]
    return int(read.qualities[start:end].min()), any(near in strand for strand in strands)


def pairs_of(batch: Batch, reads: list[list[Called]]) -> list[tuple[Called, Insert]]:
    """Returns the first read of each ZMW that has one, with its insert."""
    return [(zmw_reads[0], insert) for zmw_reads, insert in zip(reads, batch.inserts, strict=True) if zmw_reads]


def totals(pairs: list[tuple[Called, Insert]]) -> list[int]:
    """Returns the number of reads, their errors, and the errors that they predict."""
    return [len(pairs), round(sum(errors_of(*pair) for pair in pairs)), round(sum(read.predicted for read, _ in pairs))]


def main(
    split: str = "test",
    simulator: Simulator = Simulator.MEASURED,
    zmws: int = 200,
    peer: Path = Path(),
    work: Path = Path("runs/hard"),
) -> None:
    """Print the tables of clean ZMWs and of heteroduplexes."""

    def share_split(batch: Batch) -> str:
        if peer != Path():
            return ""
        reads = batch.polish("--hd-finder", "--min-rq", "0")
        return f"{np.mean([any(read.is_strand for read in zmw_reads) for zmw_reads in reads]):.1%}"

    def clean_rows() -> Iterator[list[object]]:
        for passes in (3, 10, 30, 60):
            batch = simulate(work, split, simulator, "clean", [partial(clean, split)] * zmws, passes)
            pairs = pairs_of(batch, batch.polish(release=peer))
            quality = np.median([quality_of(np.array(read.predicted / len(read.sequence))) for read, _ in pairs])
            yield [passes, *totals(pairs), f"Q{quality:.1f}", share_split(batch) if passes in (10, 30) else ""]

    def heteroduplex_rows() -> Iterator[list[object]]:
        for passes in (10, 20):
            batch = simulate(work, split, simulator, "heteroduplex", [partial(heteroduplex, split)] * zmws, passes)
            pairs = pairs_of(batch, batch.polish(release=peer))
            lowest, is_one_strand = np.array([site_of(*pair) for pair in pairs]).T
            yield [
                passes,
                *totals(pairs),
                f"{(lowest <= 10).mean():.1%}",
                f"{is_one_strand.mean():.1%}",
                share_split(batch),
            ]

    counts = [f"Reads, of {zmws}", "Errors", "Predicted"]
    print_table(["Clean ZMWs: passes", *counts, "Median read quality", "Split"], clean_rows())
    print_table(["Heteroduplexes: passes", *counts, "Q10 or less", "One strand's", "Split"], heteroduplex_rows())


if __name__ == "__main__":
    typer.run(main)
