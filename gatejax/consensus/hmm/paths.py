"""Holds a ZMW's passes, and their paths through the pair-HMM, in the flat arrays that the kernels work on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int32, Int64, UInt8

from gatejax.consensus.hmm.error_model import PER_BASE, observations_of
from gatejax.consensus.molecule import DELETE, END, INSERT, LENGTH, MATCH, MOVE, START, Pass
from gatejax.dna.sequences import UNKNOWN, Bases
from gatejax.kernels.compiled import compiled

MAX_PASSES = 60
MAX_INSERTION = 6  # Longer ones are bursts, and would leave the band.
_PADDING = 32  # The band reads this far past the ends of the observations.
_CUT_BIN = 32


class Paths(NamedTuple):
    """A draft, its passes, and each pass's alignment to it as a path through the pair-HMM.

    Each pass is held in its direction of reading: column `j` of a reverse pass is draft base `length - 1 - j`.

    In column `j` a pass emits `observations[entry[j] : entry[j + 1]]`. The last of these matches the template
    base, unless that is `deleted`; the others are insertions before it. Only columns within `span` mean anything.
    """

    draft: Bases
    observations: UInt8[np.ndarray, "emitted"]
    pw: UInt8[np.ndarray, "emitted"]
    ip: UInt8[np.ndarray, "emitted"]
    entry: Int32[np.ndarray, "passes length+1"]
    deleted: UInt8[np.ndarray, "passes length+1"]
    span: Int64[np.ndarray, "passes 2"]
    reverse: Bool[np.ndarray, "passes"]


def best_passes(passes: Sequence[Pass], limit: int = MAX_PASSES) -> list[Pass]:
    """Returns the `limit` longest and cleanest passes, in an order that does not depend on the order given."""

    def rank(pass_: Pass) -> tuple[int, bool, int, bytes, bytes]:
        gaps = int(pass_.cigar[pass_.cigar[:, MOVE] != MATCH, LENGTH].sum())
        return (
            2 * gaps - pass_.span,
            pass_.reverse,
            pass_.start,
            pass_.subread.bases.tobytes(),
            pass_.subread.pw.tobytes(),
        )

    return sorted(passes, key=rank)[:limit]


def lay_out(draft: Bases, passes: Sequence[Pass]) -> tuple[Paths, bool]:
    """Turns the passes into paths along the draft. Also returns whether the draft seems to lack a stretch.

    Insertions are cut to `MAX_INSERTION` bases. If most passes had one cut in the same place, the draft must lack it.
    Unknown draft bases are filled in from the passes.
    """
    entry = np.zeros((len(passes), len(draft) + 1), np.int32)
    deleted = np.zeros(entry.shape, np.uint8)
    span = np.zeros((len(passes), 2), np.int64)
    cuts = np.zeros((len(passes), len(draft) // _CUT_BIN + 2), np.uint8)
    padding = np.zeros((3, _PADDING), np.uint8)
    pieces, size = [padding], _PADDING
    for row, pass_ in enumerate(passes):
        kept, end = _follow(
            pass_.cigar, pass_.start, pass_.offset, size, pass_.reverse, entry[row], deleted[row], cuts[row]
        )
        span[row] = pass_.start, end
        pieces.append(np.stack([observations_of(pass_.subread), pass_.subread.pw, pass_.subread.ip]).take(kept, axis=1))
        size += len(kept)
    observations, pw, ip = np.concatenate([*pieces, padding], axis=1)
    reverse = np.array([pass_.reverse for pass_ in passes], bool)
    paths = Paths(draft.copy(), observations, pw, ip, entry, deleted, span, reverse)
    if (draft == UNKNOWN).any():
        _fill_unknown(paths)
    return paths, bool(cuts.sum(0).max() > max(1, len(passes) / 2))


@compiled
def _follow(
    cigar: Int32[np.ndarray, "runs 2"],
    column: int,
    source: int,
    base: int,
    reverse: bool,
    entry: Int32[np.ndarray, "length+1"],
    deleted: UInt8[np.ndarray, "length+1"],
    cuts: UInt8[np.ndarray, "bins"],
) -> tuple[Int32[np.ndarray, "kept"], int]:
    """Writes a CIGAR as a path. Returns the subread bases that it keeps, and the column where it ends."""
    kept = np.empty(cigar[:, LENGTH].sum(), np.int32)
    count = inserted = 0
    entry[column] = base
    for move, length in cigar:
        for _ in range(length):
            if move == INSERT and inserted == MAX_INSERTION:
                place = (len(entry) - 1 - column if reverse else column) // _CUT_BIN
                cuts[place : place + 2] = 1
            elif move != DELETE:
                kept[count] = source
                count += 1
            source += move != DELETE
            if move == INSERT:
                inserted = min(inserted + 1, MAX_INSERTION)
            else:
                deleted[column] = move == DELETE
                column += 1
                entry[column] = base + count
                inserted = 0
    return kept[:count], column


@compiled
def _fill_unknown(paths: Paths) -> None:
    """Replaces each unknown base of the draft with the one that most passes show there."""
    length = len(paths.draft)
    for position in np.flatnonzero(paths.draft == UNKNOWN):
        counts = np.zeros(4, np.int64)
        for row, reverse in enumerate(paths.reverse):
            column = length - 1 - position if reverse else position
            if paths.span[row, START] <= column < paths.span[row, END] and not paths.deleted[row, column]:
                base = paths.observations[paths.entry[row, column + 1] - 1] // PER_BASE
                counts[3 - base if reverse else base] += 1
        paths.draft[position] = counts.argmax()


def draft_spans(paths: Paths) -> Int64[np.ndarray, "passes 2"]:
    """Returns where each pass starts and ends on the draft."""
    return np.where(paths.reverse[:, None], len(paths.draft) - paths.span[:, ::-1], paths.span)


def coverage_of(paths: Paths) -> Int64[np.ndarray, "length"]:
    """Returns how many passes span each base of the draft."""
    starts, ends = (np.bincount(side, minlength=len(paths.draft) + 1) for side in draft_spans(paths).T)
    return np.cumsum(starts - ends)[:-1]
