"""Cuts out the piece of each pass that reads one stretch of a draft."""

from collections.abc import Sequence
from statistics import median_high
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int64, UInt8

from gatejax.consensus.hmm.error_model import PER_BASE, observations_of
from gatejax.consensus.molecule import END, START, Pass, Subread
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

    def only(self, kept: Bool[np.ndarray, "pieces"]) -> "Pieces":
        """Returns the pieces that a mask selects."""
        return Pieces(self.observations, self.bounds[kept], self.reverse[kept])

    def typical(self) -> Bases:
        """Returns the bases of the piece of median length, in the draft's direction."""
        index = np.argsort(self.lengths, kind="stable")[(len(self.reverse) - 1) // 2]
        bases = self.observations[slice(*self.bounds[index])] // np.uint8(PER_BASE)
        return reverse_complement(bases) if self.reverse[index] else bases


def pieces_of(subreads: Sequence[Subread], reverse: Sequence[bool]) -> Pieces:
    """Returns whole subreads as pieces."""
    edges = np.cumsum([0, *(len(subread.bases) for subread in subreads)])
    # The kernels read one observation past the end of a piece.
    observations = np.concatenate([*map(observations_of, subreads), np.zeros(1, np.uint8)])
    return Pieces(observations, np.stack([edges[:-1], edges[1:]], axis=1), np.array(reverse, bool))


def cut_pieces(passes: Sequence[Pass], length: int, start: int, end: int) -> Pieces:
    """Returns the pieces of the passes that span [start, end) of a draft of `length` bases.

    No alignment can anchor a repeat that reaches an end of the insert, so there a piece runs to that end of its
    subread. That is not done if the subreads go on well past the draft, which must then have been trimmed.
    """
    at_edge, size = np.array([start == 0, end == length]), end - start
    cursors = np.reshape([pass_.cursors(np.array([start, end]), length) for pass_ in passes], (-1, 2))
    slack = 10 + 0.03 * size + 1.5 * np.sqrt(size)
    for side in np.flatnonzero(at_edge).tolist():
        reaches = np.reshape([_reach(pass_, length, side) for pass_ in passes], (-1, 3))
        lacking, beyond, edge = reaches.T
        if (near := lacking < 0.25 * size + 10).any() and np.median((beyond - lacking)[near]) <= slack:
            cursors[:, side] = np.where(near, edge, np.nan)
    spanning = np.flatnonzero(np.isfinite(cursors).all(1)).tolist()
    cuts = np.sort(cursors[spanning], axis=1).astype(int)
    pieces = pieces_of(
        [passes[index].subread[low:high] for index, (low, high) in zip(spanning, cuts, strict=True)],
        [passes[index].reverse for index in spanning],
    )
    # A partial pass may stop just short of an end. Elsewhere, only a pass that was misplaced is far from its strand.
    furthest, usual = slack if at_edge.any() else 100 + size / 2, np.zeros(len(spanning))
    for strand in np.unique(pieces.reverse):
        on_strand = pieces.reverse == strand
        usual[on_strand] = median_high(pieces.lengths[on_strand] if on_strand.sum() > 2 else pieces.lengths)
    return pieces.only((np.abs(pieces.lengths - usual) <= furthest) & (pieces.lengths > 0))


def _reach(pass_: Pass, length: int, side: int) -> tuple[int, int, int]:
    """Returns the draft bases and subread bases that a pass leaves unaligned at one end, and the subread's edge.

    `side` is the draft's START or END.
    """
    if side == pass_.reverse:
        return pass_.start, pass_.offset, 0
    size = len(pass_.subread.bases)
    return length - pass_.start - pass_.span, size - pass_.offset - len(pass_.piece.bases), size
