"""The real and simulated inputs that `polish` is timed on. They are made on demand, and kept in a work folder."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from experiments.accuracy import repeats
from experiments.common.hard_zmws import Draw, Insert, Simulator, simulate
from experiments.common.real_molecules import data_folder
from experiments.common.simulated_sets import draw_insert
from experiments.common.tiling import bases_by_zmw, tile
from gatejax.dna.sequences import encode

REAL = ("amplicons", "sequel2", "ecoli_15kb", "rs2")
SIMULATED = ("3 passes", "10 passes", "60 passes", "25 kb", "repeats")
SHORT, LOW_COMPLEXITY = "100 bases", "poly-A and AT"
_LONGEST_PIECE = 5000  # A split's stretch of the human slices is shorter than 25 kb, so long inserts join pieces.


@dataclass(frozen=True)
class Workload:
    """BAM files of subreads, perhaps with their drafts, that can be tiled to any size."""

    name: str
    folder: Path  # For its tiled copies.
    subreads: Sequence[Path]
    ccs: Path | None = None
    absent_drafts: int = 0  # More @SQ lines for the header of its tiled copies.

    @cached_property
    def zmws(self) -> dict[str, int]:
        """The subread bases of each ZMW of one copy."""
        return {zmw: bases for path in self.subreads for zmw, bases in bases_by_zmw(path).items()}

    @property
    def bases(self) -> int:
        """The subread bases of one copy."""
        return sum(self.zmws.values())

    def tiled(self, copies: float) -> "Workload":
        """Returns a workload of so many copies of this one."""
        folder = self.folder / f"{copies:g}-{self.absent_drafts}"
        sources = [*self.subreads, *([self.ccs] if self.ccs else [])]
        targets = [folder / source.name for source in sources]
        if not all(target.exists() for target in targets):
            folder.mkdir(parents=True, exist_ok=True)
            tile(sources, targets, copies, self.absent_drafts)
        return Workload(self.name, folder, targets[: len(self.subreads)], self.ccs and targets[-1])


@dataclass(frozen=True)
class Workloads:
    """Every workload of one split. `scale` multiplies the number of simulated ZMWs."""

    work: Path
    split: str
    scale: float = 1

    def hg002(self, aligned: bool = False) -> Workload:
        """Returns the HG002 ZMWs: those of `hg002_test` for the test split, and else those of `hg002_train`."""
        name = "hg002_test" if self.split == "test" else "hg002_train"
        source = data_folder() / "pacbio" / name
        if aligned:
            return Workload(name, self.work / f"{name}-aligned", [source / "subreads_to_ccs.bam"], source / "ccs.bam")
        return Workload(name, self.work / name, [source / "subreads.bam"])

    def __getitem__(self, name: str) -> Workload:
        if name in REAL:
            return Workload(name, self.work / name, sorted((data_folder() / "pacbio" / name).glob("*subreads.bam")))

        def genomic(length: int) -> list[Draw]:
            return [partial(_genomic, self.split, length)]

        # The kinds of insert, which take turns; the passes; and the ZMWs, which give about 2.5 million subread bases.
        recipes: dict[str, tuple[list[Draw], int, int]] = {
            "3 passes": (genomic(5000), 3, 120),
            "10 passes": (genomic(5000), 10, 44),
            "60 passes": (genomic(3000), 60, 14),
            "25 kb": (genomic(25_000), 8, 11),
            "repeats": ([partial(repeats.draw, family) for family in repeats.FAMILIES.values()], 10, 119),
            SHORT: (genomic(100), 20, 400),
            LOW_COMPLEXITY: ([partial(_low_complexity, unit) for unit in ("A", "AT")], 10, 20),
        }
        kinds, passes, zmws = recipes[name]
        draws = [kinds[zmw % len(kinds)] for zmw in range(math.ceil(self.scale * zmws))]
        batch = simulate(self.work, self.split, Simulator.MEASURED, f"speed-{name.replace(' ', '-')}", draws, passes)
        return Workload(name, batch.folder, [batch.folder / "subreads.bam"])


def _genomic(split: str, length: int, rng: np.random.Generator) -> Insert:
    """Draws an insert from the split's stretches of the genomes."""
    pieces = [draw_insert(split, min(length, _LONGEST_PIECE), rng) for _ in range(math.ceil(length / _LONGEST_PIECE))]
    return Insert(template := np.concatenate(pieces), template)


def _low_complexity(unit: str, rng: np.random.Generator) -> Insert:
    """Draws an insert with 1,000 to 3,000 bases of a unit. Half have flanks of 500 bases, and half have none."""
    tract = np.resize(encode(unit), rng.integers(1000, 3001))
    left, right = rng.integers(4, size=(2, repeats.FLANK * rng.integers(2)), dtype=np.uint8)
    return Insert(template := np.concatenate([left, tract, right]), template, len(tract), len(unit))
