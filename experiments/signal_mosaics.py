"""New sequences in real signal: pieces of the training reads, spliced where they share a k-mer.

The real reads cover little sequence, most of it rich in G and C. A decoder that sees only those learns their genomes,
and calls others worse. A mosaic's pieces are drawn so that its composition is that of another genome, or of none.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pysam
from jaxtyping import Bool, Float, Float32, Int64
from scipy.signal import lfilter

from experiments.real_signal import labelled_source, paths_of
from gatejax.nanopore.learning.labels import SEGMENT, LabelledRead, Segments, SignalSource, Task
from gatejax.nanopore.levels import Levels, shipped_levels
from gatejax.nanopore.scaling import LIMIT, MAD_TO_SD
from gatejax.sequences import Bases, encode, reverse_complement
from gatejax.training.splits import Split

RUNS = {"klebsiella": 0.55, "ecoli": 0.3, "human_rfc1": 0.15}  # A mosaic's pieces all come from one.
COMPOSITIONS = {"ecoli": 0.45, "human_rfc1": 0.15, "sars_cov_2": 0.1, None: 0.3}  # None is uniform.
SEGMENTS_A_READ = 4
_ORDER = 4  # Of the Markov chains that stand for compositions.
_LEAST_PIECE, _MOST_PIECE = 8, 28  # Bases, before going on to the next joint.
_MOST_RESIDUAL, _LEAST_STEP, _LEAST_GAP = 0.25, 0.3, 3


class Library(NamedTuple):
    """A run's training segments end to end, each on the scale of the levels."""

    signal: Float32[np.ndarray, "sample"]
    bases: Bases
    places: Int64[np.ndarray, "base"]  # Each base's middle sample.
    kmers: Int64[np.ndarray, "base"]
    joints: Int64[np.ndarray, "joint"]  # The bases at whose middles a piece may start or end.
    chemistry: str


def _sure(
    signal: Float[np.ndarray, "sample"], places: Int64[np.ndarray, "base"], levels: Float[np.ndarray, "base"]
) -> Bool[np.ndarray, "base"]:
    """Bases that are surely where they were placed: at their level, not brief, and unlike their neighbours."""
    apart = (np.abs(np.diff(levels)) > _LEAST_STEP) & (np.diff(places) > _LEAST_GAP)
    fits = np.abs(signal[places] - levels) < _MOST_RESIDUAL
    sure = fits & np.append(False, apart) & np.append(apart, False)
    sure[:5] = sure[-5:] = False
    return sure


def library_of(segments: Segments, chemistry: str, table: Levels) -> Library:
    columns = []
    for row, (signal, marks) in enumerate(zip(segments.signal.astype(np.float32), segments.bases, strict=True)):
        places = np.flatnonzero(marks)
        kmers = table.kmers(bases := marks[places] - 1)
        slope, intercept = np.polyfit(table.means[kmers], signal[places], 1)
        signal = ((signal - intercept) / slope).astype(np.float32)
        columns.append((signal, bases, places + row * SEGMENT, kmers, _sure(signal, places, table.means[kmers])))
    signal, bases, places, kmers, sure = map(np.concatenate, zip(*columns, strict=True))
    return Library(signal, bases, places, kmers, np.flatnonzero(sure), chemistry)


def _words(bases: Bases) -> Int64[np.ndarray, "base"]:
    """Each base with the _ORDER before it."""
    return np.convolve((bases & 3).astype(np.int64), 4 ** np.arange(_ORDER + 1))[: len(bases)]


def composition_of(*strands: Bases) -> Float[np.ndarray, "word"]:
    """The log probability of a word's last base, given the others. With no strands, it is uniform."""
    counts = 5 + sum(
        (np.bincount(_words(one), minlength=4 ** (_ORDER + 1)) for one in strands), np.zeros(4 ** (_ORDER + 1))
    )
    return np.log(counts / counts.reshape(-1, 4).sum(1).repeat(4))


class Splicer:
    def __init__(self, library: Library, composition: Float[np.ndarray, "word"]) -> None:
        self._library, joints = library, library.joints
        self._odds = np.cumsum((composition - composition_of(library.bases))[_words(library.bases)])
        self._by_kmer = joints[np.argsort(library.kmers[joints], kind="stable")]
        self._kmers = library.kmers[self._by_kmer]

    def _piece(self, after: int, rng: np.random.Generator) -> tuple[int, int] | None:
        """Of the pieces that start in the k-mer of base `after`, one by its odds under the composition."""
        library = self._library
        starts = self._by_kmer[slice(*self._kmers.searchsorted([library.kmers[after], library.kmers[after] + 1]))]
        following = library.joints.searchsorted(starts + rng.integers(_LEAST_PIECE, _MOST_PIECE))
        ends = library.joints[np.minimum(following, len(library.joints) - 1)]
        whole = (ends > starts) & (library.places[starts] // SEGMENT == library.places[ends] // SEGMENT)
        if not whole.any():
            return None
        starts, ends = starts[whole], ends[whole]
        # The k-mer already holds the three bases after a joint.
        chosen = (self._odds[ends + 3] - self._odds[starts + 3] + rng.gumbel(size=len(starts))).argmax()
        return int(starts[chosen]), int(ends[chosen])

    def splice(
        self, samples: int, rng: np.random.Generator
    ) -> tuple[Float32[np.ndarray, "sample"], Bases, Int64[np.ndarray, "base"]]:
        """At least `samples` of signal, its bases, and their places."""
        library, length = self._library, 0
        pieces: list[tuple[np.ndarray, ...]] = []
        after = int(rng.choice(library.joints))
        while length < samples:
            if (piece := self._piece(after, rng)) is None:  # A dead end.
                pieces, length, after = [], 0, int(rng.choice(library.joints))
                continue
            start, after = piece
            first, last = library.places[start], library.places[after]
            pieces.append(
                (library.signal[first:last], library.bases[start:after], library.places[start:after] - first + length)
            )
            length += last - first
        signal, bases, places = map(np.concatenate, zip(*pieces, strict=True))
        return signal, bases, places


def as_another_run(signal: Float32[np.ndarray, "sample"], rng: np.random.Generator) -> Float32[np.ndarray, "sample"]:
    """Through another amplifier's filter, with a little slow noise, and scaled as a read is."""
    lag, memory = rng.normal(0, 0.13), rng.uniform(0.5, 0.98)
    noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.standard_normal(len(signal)))
    values = lfilter([1 - lag, lag], [1], signal) + max(rng.uniform(-0.05, 0.06), 0) * noise
    values -= np.median(values)
    return np.clip(values / (MAD_TO_SD * np.median(np.abs(values))), -LIMIT, LIMIT).astype(np.float32)


def mosaic_read(splicer: Splicer, chemistry: str, number: int) -> LabelledRead:
    rng, samples = np.random.default_rng([1, number]), SEGMENTS_A_READ * SEGMENT
    signal, bases, places = splicer.splice(samples, rng)
    marks = np.zeros(len(signal), np.uint8)
    marks[places] = bases + 1
    signal = as_another_run(signal, rng).astype(np.float16)
    segments = Segments(signal[:samples].reshape(-1, SEGMENT), marks[:samples].reshape(-1, SEGMENT))
    starts = list(range(0, samples, SEGMENT))
    return LabelledRead(f"mosaic-{number}", chemistry, segments, starts, [Split.TRAIN] * len(starts), 0)


def training_library(name: str) -> Library:
    with labelled_source(name) as source:
        reads = [read for task in source.tasks if isinstance(read := task(), LabelledRead)]
    training = np.concatenate([read.splits for read in reads]) == Split.TRAIN
    columns = (np.concatenate(column)[training] for column in zip(*(read.segments for read in reads), strict=True))
    return library_of(Segments(*columns), reads[0].chemistry, shipped_levels())


def genome_composition(name: str | None) -> Float[np.ndarray, "word"]:
    contigs = [encode(one.sequence or "") for one in pysam.FastxFile(str(paths_of(name)[1]))] if name else []
    return composition_of(*contigs, *map(reverse_complement, contigs))


def mosaic_source(reads: int) -> SignalSource:
    def tasks() -> Iterator[Task]:
        compositions, number = {name: genome_composition(name) for name in COMPOSITIONS}, 0
        for run, run_share in RUNS.items():
            library = training_library(run)
            for name, share in COMPOSITIONS.items():
                splicer = Splicer(library, compositions[name])
                for _ in range(round(reads * run_share * share)):
                    yield partial(mosaic_read, splicer, library.chemistry, number := number + 1)

    return SignalSource(tasks(), f"{reads} mosaics", "with every mosaic in training", reads)
