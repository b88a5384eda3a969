"""Simulates ZMWs of one hard kind as the files that users have, and polishes them by the command of any release."""

import subprocess
import sys
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pysam

from experiments.common.plain_simulator import plain_subreads
from experiments.common.simulated_sets import SPLITS, chemistries
from gatejax.dna.sequences import Bases, decode
from gatejax.evaluation.calibration import error_of
from gatejax.pacbio.simulation.molecules import read_molecule
from gatejax.pacbio.simulation.run import MOVIE, create_bam, subread_records


class Simulator(StrEnum):
    """Which simulator reads the inserts."""

    MEASURED = "measured"  # The package's, with chemistries fitted to real ZMWs.
    PLAIN = "plain"


class Insert(NamedTuple):
    """The true sequences of a ZMW's two strands, and the size of what makes it hard."""

    template: Bases
    allele: Bases  # The reverse strand, in the template's direction.
    size: int = 0  # Of the tract, or of the difference between the strands.
    period: int = 0

    @property
    def strands(self) -> tuple[Bases, Bases]:
        """The sequences of the two strands, both in the template's direction."""
        return self.template, self.allele


class Called(NamedTuple):
    """A read as `gatejax polish` wrote it."""

    sequence: str
    qualities: np.ndarray
    is_strand: bool = False  # Whether it is named /fwd or /rev.

    @property
    def predicted(self) -> float:
        """The number of errors that the read's qualities predict."""
        return float(error_of(self.qualities).sum())


Draw: TypeAlias = Callable[[np.random.Generator], Insert]


@dataclass(frozen=True)
class Batch:
    """A folder of simulated ZMWs, with the insert of each."""

    folder: Path
    inserts: list[Insert]

    def polish(self, *options: str, release: Path = Path()) -> list[list[Called]]:
        """Polishes the batch, and returns each ZMW's reads.

        `release` is a checkout of gatejax. Another release's reads are kept for reuse.
        """
        output = self.folder / f"{release.name}{''.join(options)}.fastq".replace("/", "_")
        if release == Path() or not output.exists():
            given = [str(self.folder / option) if option.endswith(".fasta") else option for option in options]
            command = ["polish", str(self.folder / "subreads.bam"), "-o", str(output), *given]
            subprocess.run([sys.executable, "-m", "gatejax", *command], cwd=release, check=True, capture_output=True)
        reads: list[list[Called]] = [[] for _ in self.inserts]
        with pysam.FastxFile(str(output)) as records:
            for record in records:
                _, zmw, _, *strand = (record.name or "").split("/")
                reads[int(zmw)].append(
                    Called(record.sequence or "", np.array(record.get_quality_array()), bool(strand))
                )
        return reads


def simulate(work: Path, split: str, simulator: Simulator, kind: str, draws: Sequence[Draw], passes: int) -> Batch:
    """Simulates a ZMW for each of `draws`, fixed by the other arguments, unless its files are there.

    `truth.fasta` holds the templates, named as drafts.
    """
    name = f"{simulator}-{kind}-{passes}"
    folder = work.absolute() / f"{split}-{name}-{len(draws)}"
    seeds = [[list(SPLITS).index(split), zlib.crc32(name.encode()), zmw] for zmw in range(len(draws))]
    rngs = [np.random.default_rng(seed) for seed in seeds]
    inserts = [draw(rng) for draw, rng in zip(draws, rngs, strict=True)]
    if not (folder / "truth.fasta").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with create_bam(folder / "subreads.bam", "SUBREAD") as bam:
            for zmw, ((template, allele, _, _), rng) in enumerate(zip(inserts, rngs, strict=True)):
                if simulator == Simulator.PLAIN:
                    subreads = plain_subreads(template, allele, passes, rng)
                else:
                    subreads, _ = read_molecule(template, passes, chemistries(), rng, allele=allele)
                for record in subread_records(zmw, [subread for subread in subreads if len(subread.bases)], bam.header):
                    bam.write(record)
        lines = (f">{MOVIE}/{zmw}/ccs\n{decode(insert.template)}\n" for zmw, insert in enumerate(inserts))
        (folder / "truth.fasta").write_text("".join(lines))
    return Batch(folder, inserts)
