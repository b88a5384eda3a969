"""The real signal that the shipped basecaller learns from. Lambda, its test genome, is never read here."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from experiments.real_molecules import data_folder
from gatejax.nanopore.learning.labels import SignalSource
from gatejax.nanopore.learning.sources import real_source
from gatejax.streaming.chunks import Chunk, stable_draw
from gatejax.training.splits import Split, Splitter

# The signal, and its genome.
SETS = {
    "klebsiella": ("klebsiella", "klebsiella_mgh78578.fasta.gz"),
    "ecoli": ("ecoli", "ecoli_k12.fasta.gz"),
    "human_rfc1": ("human_rfc1.blow5", "human_rfc1.fasta"),
    "sars_cov_2": ("sars_cov_2.blow5", "sars_cov_2.fasta"),
}
VALIDATION = "klebsiella"  # The other sets each cover one short locus many times, so no read of theirs is unseen.


def is_held_out(read: str) -> bool:
    return stable_draw(read, 7) == 0


@dataclass(frozen=True)
class _ByRead(Splitter):
    holds_out: bool = False

    def of_bases(self, molecule: str, contig: str, start: int, length: int) -> UInt8[np.ndarray, "length"]:
        return np.full(length, Split.TUNE if self.holds_out and is_held_out(molecule) else Split.TRAIN, np.uint8)


def paths_of(name: str) -> tuple[Path, Path, Path]:
    """The signal, the genome, and another basecaller's calls."""
    folder, (signal, genome) = data_folder() / "nanopore" / "r9_train", SETS[name]
    return folder / signal, data_folder() / "genomes" / genome, folder / f"{name}_calls.fasta"


def published_levels() -> Path:
    return data_folder() / "nanopore" / "levels" / "r9.4_6mer.tsv"


def labelled_source(name: str) -> AbstractContextManager[SignalSource]:
    signal, genome, calls = paths_of(name)
    splitter = _ByRead("by read: one Klebsiella read in seven tunes, and the rest train", holds_out=name == VALIDATION)
    return real_source([signal], genome, calls, published_levels(), lambda _: splitter, Chunk())
