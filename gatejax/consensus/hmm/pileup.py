"""Lines the passes up by draft position, with gaps moved to the left end of homopolymers."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int32, Int64, UInt8

from gatejax.consensus.hmm.error_model import BASE_OF
from gatejax.consensus.hmm.paths import Paths, draft_spans
from gatejax.consensus.molecule import END, START
from gatejax.kernels.compiled import compiled, inlined, unsigned, widen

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
    return unsigned(-1 - cursor if reverse else cursor)


@inlined
def base_at(observations: UInt8[np.ndarray, "emitted"], cursor: int, reverse: bool) -> int:
    """Returns the base at a cursor, on the draft's strand."""
    return widen(BASE_OF[observations[index_of(cursor, reverse)]]) ^ 3 * reverse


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
    for row in range(len(paths.reverse)):
        reverse, start, end, deletions = paths.reverse[row], pileup.spans[row, START], pileup.spans[row, END], 0
        entry, deleted = paths.entry[row], paths.deleted[row]
        cursor, inserted, missing = pileup.cursor[row], pileup.inserted[row], pileup.missing[row]
        for position in range(start, end):
            at, column = unsigned(position), length - 1 - position if reverse else position
            missing[at] = is_deleted = deleted[unsigned(column)]
            cursor[at] = -entry[unsigned(column + 1)] if reverse else entry[unsigned(column + 1)] - 1 + is_deleted
            deletions += is_deleted
        for position in range(end - 1, start, -1):
            here, left = unsigned(position), unsigned(position - 1)
            extra = cursor[here] - cursor[left] - 1 + missing[left]
            if (extra | missing[here] != 0) & (missing[left] == 0) and base_at(
                observations, cursor[left], reverse
            ) == draft[left]:
                if extra and base_at(observations, cursor[here] - 1, reverse) == draft[left]:
                    cursor[left] += extra
                    extra = 0
                elif not extra and draft[here] == draft[left]:
                    missing[left], missing[here] = 1, 0
                    cursor[here] -= 1
            inserted[here] = min(extra, 255)

        first, last, covered = entry[paths.span[row, START]], entry[paths.span[row, END]], max(end - start, 1)
        pileup.habits[row, 0] = (last - first - (end - start) + deletions) / covered
        pileup.habits[row, 1] = deletions / covered
        pileup.habits[row, 2], pileup.habits[row, 3] = (
            _mean_log(paths.pw, first, last),
            _mean_log(paths.ip, first, last),
        )


@inlined
def _mean_log(levels: UInt8[np.ndarray, "emitted"], first: int, last: int) -> float:
    """Returns the mean logarithm of every fourth kinetic level in a range, or 0 if there are none."""
    total = 0.0
    for at in range(first, last, 4):
        total += _LOG_LEVEL[levels[unsigned(at)]]
    return total / max((last - first + 3) // 4, 1)
