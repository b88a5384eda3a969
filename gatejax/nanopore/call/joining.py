"""Cuts a read's signal into overlapping chunks, and joins their calls again."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int64

from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled, widen
from gatejax.nanopore.call.decoding import CHUNK, OVERLAP, Call

_SAME, _DIFFERENT, _OPEN, _EXTEND = 4.0, -4.5, -5.0, -3.0  # The paper's scores.
_MOST_APART = 40  # Samples between two calls of one base. Further apart, they are two copies in a repeat.
_LEAST_RUN = 3


def chunk_starts(length: int, overlap: int = OVERLAP) -> list[int]:
    """Returns where each chunk of a signal starts. The last ends where the signal does, and so may overlap more."""
    return [*range(0, length - CHUNK, CHUNK - overlap), max(length - CHUNK, 0)]


def join(calls: Sequence[Call], starts: Sequence[int]) -> Call:
    """Joins the calls of a read's chunks, cutting each pair at one place near the middle of its overlap."""
    placed = [call._replace(samples=call.samples + start) for call, start in zip(calls, starts, strict=True)]
    pieces, rest = [], placed[0]
    for call, start, before in zip(placed[1:], starts[1:], starts, strict=False):
        end, first = _cut(rest, call, (start + before + CHUNK) // 2, min(before + CHUNK - start, OVERLAP))
        pieces.append(rest.part(slice(end)))
        rest = call.part(slice(first, None))
    bases, raw, samples = (np.concatenate(column) for column in zip(*pieces, rest, strict=True))
    return Call(bases, raw, np.maximum.accumulate(samples))


def _cut(left: Call, right: Call, middle: int, overlap: int) -> tuple[int, int]:
    """Returns where `left` ends and `right` starts: in a run of bases that both call alike, from the same signal.

    If their local alignment has none, they are cut by position in the signal alone.
    """
    window = [middle - overlap // 2, middle + overlap // 2]
    (a, a_end), (b, b_end) = left.samples.searchsorted(window), right.samples.searchsorted(window)
    pairs = _local_matches(left.bases[a:a_end], right.bases[b:b_end]) + np.array([a, b])
    in_left, in_right = left.samples[pairs[:, 0]], right.samples[pairs[:, 1]]
    usable = np.abs(in_left - in_right) <= _MOST_APART
    usable[:_LEAST_RUN] = False
    usable[_LEAST_RUN:] &= (pairs[_LEAST_RUN:] - pairs[:-_LEAST_RUN] == _LEAST_RUN).all(1)
    if not usable.any():
        return int(left.samples.searchsorted(middle)), int(right.samples.searchsorted(middle))
    end, first = pairs[usable][np.abs(in_left[usable] - middle).argmin()]
    return int(end), int(first)


@compiled
def _local_matches(first: Bases, second: Bases) -> Int64[np.ndarray, "matches 2"]:
    """Returns the index pairs of the equal bases in the best local alignment, with affine gaps.

    Three tables of shape [first + 1, second + 1] hold the best score of an alignment that ends at each cell: in any
    way, with a gap in `second`, and with a gap in `first`.

        down[i, j] = max(best[i-1, j] + _OPEN, down[i-1, j] + _EXTEND)
        across[i, j] = max(best[i, j-1] + _OPEN, across[i, j-1] + _EXTEND)
        best[i, j] = max(0, best[i-1, j-1] + (_SAME or _DIFFERENT), down[i, j], across[i, j])

    On the borders `best` is 0, and -1e6 stands for a gap that is impossible. The traceback runs from the highest cell
    to a 0.
    """
    shape = len(first) + 1, len(second) + 1
    best, down, across = np.zeros(shape, np.float32), np.full(shape, -1e6, np.float32), np.full(shape, -1e6, np.float32)
    for row in range(1, shape[0]):
        for column in range(1, shape[1]):
            down[row, column] = max(best[row - 1, column] + _OPEN, down[row - 1, column] + _EXTEND)
            across[row, column] = max(best[row, column - 1] + _OPEN, across[row, column - 1] + _EXTEND)
            paired = best[row - 1, column - 1] + (_SAME if first[row - 1] == second[column - 1] else _DIFFERENT)
            best[row, column] = max(0, paired, down[row, column], across[row, column])
    row, column = divmod(widen(best.argmax()), shape[1])
    pairs, count = np.empty((min(shape), 2), np.int64), min(shape)
    while best[row, column] > 0:
        if best[row, column] == down[row, column]:
            while down[row, column] != best[row - 1, column] + _OPEN:
                row -= 1
            row -= 1
        elif best[row, column] == across[row, column]:
            while across[row, column] != best[row, column - 1] + _OPEN:
                column -= 1
            column -= 1
        else:
            row, column = row - 1, column - 1
            if first[row] == second[column]:
                count -= 1
                pairs[count, 0], pairs[count, 1] = row, column
    return pairs[count:]
