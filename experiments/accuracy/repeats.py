"""Measures lengths, yield and qualities in simulated tandem repeats, family by family.

    python -m experiments.accuracy.repeats [--simulator plain] [--peer CHECKOUT]

Each ZMW has 10 passes over a tract of 100 to 3,000 bases between flanks of 500. With `--ccs`, the draft is the truth.
`--peer` adds another release's figures. Two cores, about five minutes. Tune with `--split validation`.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer

from experiments.common.hard_zmws import Batch, Called, Insert, Simulator, simulate
from experiments.common.tables import print_table
from gatejax.dna.genomes import tandem_repeat
from gatejax.dna.sequences import decode
from gatejax.evaluation.concordance import count_errors, oriented


class Family(NamedTuple):
    """A kind of tandem repeat: the range of its period, and how much its copies differ."""

    least: int  # Period.
    most: int
    divergence: float


FAMILIES = {
    "1": Family(1, 1, 0),
    "2": Family(2, 2, 0),
    "3": Family(3, 3, 0),
    "4 to 9": Family(4, 9, 0),
    "2 to 9, interrupted": Family(2, 9, 0.01),
    "10 to 100": Family(10, 100, 0),
    "10 to 100, interrupted": Family(10, 100, 0.03),
}
FLANK = 500
TRACTS = (100, 300, 1000, 3000)  # The edges of the bins of length.


def draw(family: Family, rng: np.random.Generator) -> Insert:
    """Draws an insert with one repeat of the family between random flanks."""
    period = int(np.exp(rng.uniform(np.log(family.least), np.log(family.most + 1))))
    tract = tandem_repeat(period, int(np.exp(rng.uniform(*np.log(TRACTS[::3])))), family.divergence, rng)
    left, right = rng.integers(4, size=(2, FLANK), dtype=np.uint8)
    template = np.concatenate([left, tract, right])
    return Insert(template, template, len(tract), period)


def figures(batch: Batch, reads: list[list[Called]]) -> Iterator[object]:
    """Yields the cells of one row: the yield, the errors in length, and the errors observed and predicted."""
    bins = np.searchsorted(TRACTS[1:-1], [insert.size for insert in batch.inserts])
    has_read = np.array([bool(zmw_reads) for zmw_reads in reads])
    yield f"{has_read.mean():.1%}"
    yield " / ".join(f"{has_read[bins == number].mean():.0%}" for number in np.unique(bins))
    pairs = [(insert, zmw_reads[0]) for insert, zmw_reads in zip(batch.inserts, reads, strict=True) if zmw_reads]
    rows = [(len(read.sequence) - len(insert.template), insert.size, insert.period) for insert, read in pairs]
    excess, size, period = np.array(rows).T
    yield f"{(np.abs(excess) < period / 2).mean():.1%}"
    yield f"{excess.sum() / size.sum():+.2%} ± {np.sqrt((excess**2.0).sum()) / size.sum():.2%}"
    yield f"{np.abs(excess).mean():.1f}"
    yield sum(count_errors(read.sequence, oriented(decode(insert.template), read.sequence)) for insert, read in pairs)
    yield round(sum(read.predicted for _, read in pairs))


def main(
    split: str = "test",
    simulator: Simulator = Simulator.MEASURED,
    zmws: int = 200,
    passes: int = 10,
    family: list[str] = list(FAMILIES),  # noqa: B006
    ccs: bool = True,
    peer: Path | None = None,
    work: Path = Path("runs/hard"),
) -> None:
    """Print a row for each family and each way to polish it."""

    def rows() -> Iterator[list[object]]:
        for name in family:
            batch = simulate(work, split, simulator, name, [partial(draw, FAMILIES[name])] * zmws, passes)
            for options in [(), ("--ccs", "truth.fasta")] if ccs else [()]:
                for release in [Path(), peer] if peer else [Path()]:
                    mode = ("`--ccs`" if options else "Subreads") + (", peer" if release == peer else "")
                    yield [name, mode, *figures(batch, batch.polish(*options, release=release))]

    header = ["Unit", "From", "Yield", "By tract length", "Right count", "Bias", "Mean error", "Errors", "Predicted"]
    print_table(header, rows())


if __name__ == "__main__":
    typer.run(main)
