"""Counts one alignment's errors: by class, by the quality of their bases, and by homopolymer."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int64, UInt8

from gatejax.dna.sequences import Bases
from gatejax.evaluation.concordance import INSERTION, MISMATCH, SAME, SKIP
from gatejax.evaluation.reference import BASE, MASKED, OUTSIDE
from gatejax.kernels.compiled import compiled

# The five classes of error. A read's counts are its matches, these, and its bases that were not scored.
CLASSES = (
    "mismatches",
    "homopolymer_insertions",
    "other_insertions",
    "homopolymer_deletions",
    "other_deletions",
)
COUNTS = ("matches", *CLASSES, "masked", "outside")
_MATCHES, _MISMATCHES, _RUN_INSERTIONS, _INSERTIONS, _RUN_DELETIONS, _DELETIONS, _MASKED, _OUTSIDE = range(len(COUNTS))
RUN_CALLS = ("right", "too_short", "too_long", "otherwise_wrong")
_RIGHT, _SHORT, _LONG, _WRONG = range(len(RUN_CALLS))
LONGEST_RUN = 20  # Longer ones count as this.
QUALITIES = 256
BASES, ERRORS = 0, 1  # The columns of `by_quality`.


class Tally(NamedTuple):
    """The counts of one alignment: by class, by base quality, and by homopolymer length and how it was called."""

    counts: Int64[np.ndarray, "count"]
    by_quality: Int64[np.ndarray, "quality 2"]  # Bases, and the errors charged to them.
    by_run: Int64[np.ndarray, "length call"]


def tally(
    operations: UInt8[np.ndarray, "column"],
    read: Bases,
    qualities: UInt8[np.ndarray, "length"],
    truth: UInt8[np.ndarray, "truth"],
) -> Tally:
    """Counts the errors of one alignment. `truth` has its marks, and runs in the read's direction."""
    return Tally(*_tally(operations, read, qualities, truth))


@compiled
def _tally(
    operations: UInt8[np.ndarray, "column"],
    read: Bases,
    qualities: UInt8[np.ndarray, "length"],
    truth: UInt8[np.ndarray, "truth"],
) -> tuple[Int64[np.ndarray, "count"], Int64[np.ndarray, "quality 2"], Int64[np.ndarray, "length call"]]:
    counts, by_quality = np.zeros(len(COUNTS), np.int64), np.zeros((QUALITIES, 2), np.int64)
    # For each true base: how much its run grew there, whether it has any error, and whether it counts.
    growth, wrong, scored = np.zeros(len(truth), np.int32), np.zeros(len(truth), np.bool_), truth <= BASE
    column = in_read = at = 0
    while column < len(operations):
        operation, length, quality = operations[column], 1, qualities[min(in_read, len(read) - 1)]
        if operation == INSERTION:
            uniform = True
            while column + length < len(operations) and operations[column + length] == INSERTION:
                uniform &= read[in_read + length] == read[in_read]
                length += 1
            before, after = max(at - 1, 0), min(at, len(truth) - 1)
            marks = truth[before] | truth[after]
            if marks & (OUTSIDE | MASKED):
                counts[_OUTSIDE if marks & OUTSIDE else _MASKED] += length
            else:
                for inserted_quality in qualities[in_read : in_read + length]:
                    by_quality[inserted_quality] += 1
                lengthens = uniform and read[in_read] in (truth[before], truth[after])
                counts[_RUN_INSERTIONS if lengthens else _INSERTIONS] += length
                if lengthens:
                    growth[after if read[in_read] == truth[after] else before] += length
                wrong[after] |= truth[before] == truth[after] and before != after
            in_read += length
        elif operation in (SAME, MISMATCH):
            if scored[at]:
                wrong[at] |= operation == MISMATCH
                counts[_MATCHES if operation == SAME else _MISMATCHES] += 1
                by_quality[quality, BASES] += 1
                by_quality[quality, ERRORS] += operation == MISMATCH
            else:
                counts[_OUTSIDE if truth[at] & OUTSIDE else _MASKED] += 1
            in_read, at = in_read + 1, at + 1
        else:
            scored[at] &= operation != SKIP
            if scored[at]:
                in_run = (at > 0 and truth[at - 1] & BASE == truth[at]) or (
                    at + 1 < len(truth) and truth[at + 1] & BASE == truth[at]
                )
                counts[_RUN_DELETIONS if in_run else _DELETIONS] += 1
                by_quality[quality, ERRORS] += 1
                growth[at], wrong[at] = growth[at] - 1, True
            at += 1
        column += length
    return counts, by_quality, _by_run(truth, growth, wrong, scored)


@compiled
def _by_run(
    truth: UInt8[np.ndarray, "truth"], growth: np.ndarray, wrong: np.ndarray, scored: np.ndarray
) -> Int64[np.ndarray, "length call"]:
    """Counts the truth's homopolymers by length and by how they were called.

    A homopolymer counts only if all of it, and the base on each side, is scored.
    """
    table = np.zeros((LONGEST_RUN + 1, len(RUN_CALLS)), np.int64)
    start, change, any_wrong, whole = 0, 0, False, False
    for at in range(1, len(truth)):
        whole &= scored[at]
        if truth[at] & BASE != truth[at - 1] & BASE:
            call = _SHORT if change < 0 else _LONG if change > 0 else _WRONG if any_wrong else _RIGHT
            table[min(at - start, LONGEST_RUN), call] += whole
            start, change, any_wrong, whole = at, 0, False, scored[at - 1] & scored[at]
        change += growth[at]
        any_wrong |= wrong[at]
    return table
