"""Reads the real signal that the shipped basecaller learns from, is chosen on, and is tested on."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

import gatejax
from experiments.common.real_molecules import data_folder
from gatejax.nanopore.readers.files import read_signals, signal_files
from gatejax.nanopore.signal.signals import Signal
from gatejax.nanopore.train.labels import LabelledRead, Segments
from gatejax.nanopore.train.sources import real_source
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.workers import available_cores, ordered_map
from gatejax.training.datasets.splits import Split, Splitter

# The signal, and its genome. One set has none: its labels are the vendor's most accurate calls.
SETS = {
    "klebsiella": ("klebsiella", "klebsiella_mgh78578.fasta.gz"),
    "ecoli": ("ecoli", "ecoli_k12.fasta.gz"),
    "human_rfc1": ("human_rfc1.blow5", "human_rfc1.fasta"),
    "sars_cov_2": ("sars_cov_2.blow5", "sars_cov_2.fasta"),
    "yeast": ("yeast.blow5", "yeast_slices.fasta.gz"),
    "human_sup": ("human_sup.blow5", None),
}


@dataclass(frozen=True)
class _OneSplit(Splitter):
    """A splitter that gives every base to training."""

    def of_bases(self, molecule: str, contig: str, start: int, length: int) -> UInt8[np.ndarray, "length"]:
        return np.full(length, Split.TRAIN, np.uint8)


def paths_of(name: str) -> tuple[Path, Path, Path]:
    """Returns a training set's signal, its genome, and another basecaller's calls."""
    folder, (signal, genome) = data_folder() / "nanopore" / "r9_train", SETS[name]
    calls = folder / f"{name}_calls.fasta"
    return folder / signal, data_folder() / "genomes" / genome if genome else calls, calls


def validation_paths() -> tuple[Path, Path]:
    """Returns the signal of flow cells that gave no training read, and its reference."""
    folder = data_folder() / "nanopore" / "r9_validation"
    return folder / "many_runs.blow5", folder / "reference.fasta"


def lambda_paths() -> tuple[Path, Path]:
    """Returns the test set's signal and its genome. Nothing is trained or tuned on them."""
    return data_folder() / "nanopore" / "r9_test" / "lambda", data_folder() / "genomes" / "lambda.fasta"


def signals_in(path: Path) -> list[Signal]:
    """Returns every signal of a file or a folder."""
    return [signal for file in signal_files([path]) for signal in read_signals(file)]


def published_levels() -> Path:
    """Returns the path of Oxford Nanopore's table of R9.4 6-mer levels."""
    return data_folder() / "nanopore" / "levels" / "r9.4_6mer.tsv"


def labelled_segments(name: str | None) -> Segments:
    """Labels a training set as `prepare nanopore` does; or for None, the validation reads, by the shipped model."""
    signal, genome, *calls = paths_of(name) if name else validation_paths()

    def shipped_calls() -> Iterator[tuple[str, str]]:
        return ((read.name, read.sequence) for read in gatejax.iter_basecalled(signal, notice=lambda _: None))

    with real_source(
        [signal], genome, calls[0] if calls else shipped_calls, None, lambda _: _OneSplit(), Chunk()
    ) as source:
        reads = ordered_map(lambda task: task(), source.tasks, available_cores())
        return Segments.joined([read.segments for read in reads if isinstance(read, LabelledRead)])
