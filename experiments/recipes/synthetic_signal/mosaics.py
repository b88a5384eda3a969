"""Makes new sequences in real signal, from pieces of one run's reads spliced where they share a k-mer."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Float32, Int64

from experiments.recipes.synthetic_signal.compositions import Composition, composition_of, words
from gatejax.dna.sequences import Bases
from gatejax.nanopore.signal.levels import Levels
from gatejax.nanopore.train.labels import SEGMENT, Segments

# How far the choice of pieces leans to a composition. At 1, a tenth of the library would make most of every mosaic,
# and the basecaller would learn that tenth by heart.
_LEAN = 0.45
_SPANS = 8, 28  # A piece has a number of bases in this range, and then goes on to the next joint.
_AHEAD, _MARGIN = 3, 5  # The bases after its own that a k-mer holds; and those at each end of a segment with no joint.
_MOST_RESIDUAL, _LEAST_STEP, _LEAST_GAP = 0.25, 0.3, 3


class Library(NamedTuple):
    """A run's training segments end to end, each on the scale of the levels."""

    signal: Float32[np.ndarray, "sample"]
    bases: Bases
    places: Int64[np.ndarray, "base"]  # Each base's middle sample.
    kmers: Int64[np.ndarray, "base"]
    joints: Int64[np.ndarray, "joint"]  # The bases at whose middles a piece may start or end.


def _sure(
    signal: Float[np.ndarray, "sample"], places: Int64[np.ndarray, "base"], levels: Float[np.ndarray, "base"]
) -> Bool[np.ndarray, "base"]:
    """Returns whether each base is surely where it was placed: at its level, not brief, and unlike its neighbours."""
    apart = (np.abs(np.diff(levels)) > _LEAST_STEP) & (np.diff(places) > _LEAST_GAP)
    fits = np.abs(signal[places] - levels) < _MOST_RESIDUAL
    sure = fits & np.append(False, apart) & np.append(apart, False)
    sure[:_MARGIN] = sure[-_MARGIN:] = False
    return sure


def library_of(segments: Segments, table: Levels) -> Library:
    """Returns a run's segments end to end, with the joints at which they may be spliced."""
    columns = []
    for row, (signal, marks) in enumerate(zip(segments.signal.astype(np.float32), segments.bases, strict=True)):
        places = np.flatnonzero(marks)
        kmers = table.kmers(bases := marks[places] - 1)
        signal -= np.median(signal[places] - table.means[kmers])  # The current drifts along a read.
        columns.append((signal, bases, places + row * SEGMENT, kmers, _sure(signal, places, table.means[kmers])))
    signal, bases, places, kmers, sure = map(np.concatenate, zip(*columns, strict=True))
    return Library(signal, bases, places, kmers, np.flatnonzero(sure))


class Splicer:
    """Splices pieces of a library into new sequences that lean to a composition."""

    def __init__(self, library: Library, composition: Composition) -> None:
        self._library, joints = library, library.joints
        self._odds = _LEAN * np.cumsum((composition - composition_of(library.bases))[words(library.bases)])
        self._by_kmer = joints[np.argsort(library.kmers[joints], kind="stable")]
        self._kmers = library.kmers[self._by_kmer]

    def _piece(self, after: int, rng: np.random.Generator) -> tuple[int, int] | None:
        """Draws the two ends of a piece that starts in the k-mer of base `after`, by the composition's odds."""
        library = self._library
        starts = self._by_kmer[slice(*self._kmers.searchsorted([library.kmers[after], library.kmers[after] + 1]))]
        following = library.joints.searchsorted(starts + rng.integers(*_SPANS))
        ends = library.joints[np.minimum(following, len(library.joints) - 1)]
        whole = (ends > starts) & (library.places[starts] // SEGMENT == library.places[ends] // SEGMENT)
        if not whole.any():
            return None
        starts, ends = starts[whole], ends[whole]
        chosen = (self._odds[ends + _AHEAD] - self._odds[starts + _AHEAD] + rng.gumbel(size=len(starts))).argmax()
        return int(starts[chosen]), int(ends[chosen])

    def splice(
        self, samples: int, rng: np.random.Generator
    ) -> tuple[Float32[np.ndarray, "sample"], Bases, Int64[np.ndarray, "base"]]:
        """Returns at least `samples` of spliced signal, its bases, and their places."""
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


def mosaic_segments(library: Library, composition: Composition, count: int, rng: np.random.Generator) -> Segments:
    """Splices segments that lean to a composition."""
    splicer = Splicer(library, composition)
    segments = Segments(np.empty((count, SEGMENT), np.float16), np.zeros((count, SEGMENT), np.uint8))
    for values, marks in zip(*segments, strict=True):
        signal, bases, places = splicer.splice(SEGMENT, rng)
        values[:], marks[places[places < SEGMENT]] = signal[:SEGMENT], bases[places < SEGMENT] + 1
    return segments
