"""Cuts out the piece of each pass that reads one stretch of a draft."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import median, median_high
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int64, UInt8

from gatejax.consensus.hmm.error_model import PER_BASE, observed
from gatejax.consensus.molecule import END, START, Pass, Subread, joined_stretches
from gatejax.dna.sequences import Bases, reverse_complement


class Pieces(NamedTuple):
    """What each pass read over one stretch.

    Piece `k` is `observations[bounds[k, START] : bounds[k, END]]`, in the direction in which it was read.
    """

    observations: UInt8[np.ndarray, "emitted"]
    bounds: Int64[np.ndarray, "pieces 2"]
    reverse: Bool[np.ndarray, "pieces"]

    @property
    def lengths(self) -> Int64[np.ndarray, "pieces"]:
        """The number of bases in each piece."""
        return self.bounds[:, END] - self.bounds[:, START]

    def lengths_by_strand(self) -> tuple[list[int], list[int]]:
        """Returns the lengths of the forward strand's pieces, and those of the reverse strand's."""
        lengths = self.lengths
        return lengths[~self.reverse].tolist(), lengths[self.reverse].tolist()

    def only(self, kept: Bool[np.ndarray, "pieces"]) -> "Pieces":
        """Returns the pieces that a mask selects."""
        return Pieces(self.observations, self.bounds[kept], self.reverse[kept])

    def typical(self) -> Bases:
        """Returns the bases of the piece of median length, in the draft's direction."""
        index = np.argsort(self.lengths, kind="stable")[(len(self.reverse) - 1) // 2]
        bases = self.observations[slice(*self.bounds[index])] // np.uint8(PER_BASE)
        return reverse_complement(bases) if self.reverse[index] else bases


def pieces_of(cuts: Sequence[tuple[Subread, int, int]], reverse: Sequence[bool]) -> Pieces:
    """Returns stretches of subreads, each given with its start and end, as pieces."""
    joined = joined_stretches(cuts)
    observations = observed(joined.bases, joined.pw, joined.ip)
    bounds = list(pairwise(accumulate((end - start for _, start, end in cuts), initial=0)))
    return Pieces(observations, np.array(bounds, np.int64).reshape(-1, 2), np.array(reverse, bool))


def cut_pieces(passes: Sequence[Pass], length: int, start: int, end: int) -> Pieces:
    """Returns the pieces of the passes that span [start, end) of a draft of `length` bases.

    No alignment can anchor a repeat that reaches an end of the insert, so there a piece runs to that end of its
    subread. That is not done if the subreads go on well past the draft, which must then have been trimmed.
    """
    size, places = end - start, np.array([start, end])
    edges = [side for side, is_edge in [(START, start == 0), (END, end == length)] if is_edge]
    cursors = np.array([pass_.cursors(places, length) for pass_ in passes]).reshape(-1, 2)
    slack = 10 + 0.03 * size + 1.5 * size**0.5
    for side in edges:
        lacking, beyond, edge = np.array([_reach(pass_, length, side) for pass_ in passes]).reshape(-1, 3).T
        if (near := lacking < 0.25 * size + 10).any() and median((beyond - lacking)[near].tolist()) <= slack:
            cursors[:, side] = np.where(near, edge, np.nan)
    spanning = np.isfinite(cursors).all(1).nonzero()[0].tolist()
    cuts = zip(spanning, np.sort(cursors[spanning]).astype(int).tolist(), strict=True)
    pieces = pieces_of(
        [(passes[index].subread, low, high) for index, (low, high) in cuts],
        [passes[index].reverse for index in spanning],
    )
    # A partial pass may stop just short of an end. Elsewhere, only a pass that was misplaced is far from its strand.
    furthest, lengths = slack if edges else 100 + size / 2, pieces.lengths
    forward, reverse = (
        median_high(strand if len(strand) > 2 else lengths.tolist() or [0]) for strand in pieces.lengths_by_strand()
    )
    return pieces.only((np.abs(lengths - np.where(pieces.reverse, reverse, forward)) <= furthest) & (lengths > 0))


def _reach(pass_: Pass, length: int, side: int) -> tuple[int, int, int]:
    """Returns the draft bases and subread bases that a pass leaves unaligned at one end, and the subread's edge.

    `side` is the draft's START or END.
    """
    if side == pass_.reverse:
        return pass_.start, pass_.offset, 0
    size = len(pass_.subread.bases)
    return length - pass_.start - pass_.span, size - pass_.offset - len(pass_.piece.bases), size
