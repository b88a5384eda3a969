"""Lines the passes up by draft position, with gaps moved to the left end of homopolymers."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float32, Int32, Int64, UInt8

from gatejax.consensus.hmm.error_model import PER_BASE
from gatejax.consensus.hmm.paths import Paths, draft_spans
from gatejax.consensus.molecule import END, START
from gatejax.kernels.compiled import compiled, inlined

_LOG_LEVEL = np.log(np.maximum(np.arange(256), 1)).astype(np.float32)


class Pileup(NamedTuple):
    """What each pass shows at each draft position.

    A *cursor* counts a pass's bases in the draft's direction. `index_of` turns one into an index of
    `Paths.observations`.
    """

    cursor: Int32[np.ndarray, "passes length"]  # Of the base that matches this position, or else of the next base.
    inserted: UInt8[np.ndarray, "passes length"]  # How many bases come just before it, matching nothing.
    missing: UInt8[np.ndarray, "passes length"]  # Whether the pass deletes the base at this position.
    spans: Int64[np.ndarray, "passes 2"]
    habits: Float32[np.ndarray, "passes 4"]  # Insertions and deletions a base, mean log pw and ip, as in `Windows`.


@inlined
def index_of(cursor: int, reverse: bool) -> int:
    """Returns the index, in the arrays of `Paths`, of the base at a cursor."""
    return -1 - cursor if reverse else cursor


@inlined
def base_at(observations: UInt8[np.ndarray, "emitted"], cursor: int, reverse: bool) -> int:
    """Returns the base at a cursor, on the draft's strand."""
    return (observations[index_of(cursor, reverse)] // PER_BASE) ^ (3 * reverse)


def pile_up(paths: Paths) -> Pileup:
    """Returns the pileup of the passes along their paths."""
    shape = len(paths.reverse), len(paths.draft)
    pileup = Pileup(
        np.zeros(shape, np.int32),
        np.zeros(shape, np.uint8),
        np.zeros(shape, np.uint8),
        draft_spans(paths),
        np.zeros((shape[0], 4), np.float32),
    )
    _fill(paths, pileup)
    return pileup


@compiled
def _fill(paths: Paths, pileup: Pileup) -> None:
    draft, observations, length = paths.draft, paths.observations, len(paths.draft)
    for row, reverse in enumerate(paths.reverse):
        entry, deleted, (start, end) = paths.entry[row], paths.deleted[row], pileup.spans[row]
        cursor, inserted, missing = pileup.cursor[row], pileup.inserted[row], pileup.missing[row]
        for position in range(start, end):
            column = length - 1 - position if reverse else position
            missing[position] = deleted[column]
            cursor[position] = -entry[column + 1] if reverse else entry[column + 1] - 1 + deleted[column]
        for position in range(end - 1, start, -1):
            left = position - 1
            extra = cursor[position] - cursor[left] - 1 + missing[left]
            if (
                (extra or missing[position])
                and not missing[left]
                and base_at(observations, cursor[left], reverse) == draft[left]
            ):
                if extra and base_at(observations, cursor[position] - 1, reverse) == draft[left]:
                    cursor[left] += extra
                    extra = 0
                elif not extra and draft[position] == draft[left]:
                    missing[left], missing[position] = 1, 0
                    cursor[position] -= 1
            inserted[position] = min(extra, 255)

        first, last = entry[paths.span[row, START]], entry[paths.span[row, END]]
        deletions, covered = int(missing.sum()), max(end - start, 1)
        pileup.habits[row] = (
            np.float32((last - first - (end - start) + deletions) / covered),
            np.float32(deletions / covered),
            _mean_log(paths.pw[first:last:4]),
            _mean_log(paths.ip[first:last:4]),
        )


@inlined
def _mean_log(levels: UInt8[np.ndarray, "levels"]) -> np.float32:
    """Returns the mean logarithm of kinetic levels, or 0 if there are none."""
    total: Any = np.float32(0)
    for level in levels:
        total += _LOG_LEVEL[level]
    return np.float32(total / max(len(levels), 1))
