"""Aligns subreads to their own draft: exact seeds, a chain of them, and affine alignment between the seeds.

Time and memory grow in line with the length. A subread with a missed adapter gives a pass for each of its parts.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int32, Int64, UInt8

from gatejax.pacbio.compiled import compiled, widen
from gatejax.pacbio.molecule import DELETE, INSERT, MATCH, Pass, Subread
from gatejax.pacbio.sequences import UNKNOWN, Bases, reverse_complement

_SEED = 10
_MAX_COPIES = 12  # Seeds that the draft holds more often are skipped.
_LOOK_BACK = 48
_MAX_GAP = 2000
_MAX_EXTENSION = 400
_MIN_PIECE = 100  # Shorter leftovers of a subread are not tried.
_SAME, _DIFFERENT, _OPEN, _EXTEND = 2, -4, -3, -1  # A gap of k bases scores _OPEN + k * _EXTEND.
_NEVER = -(10**8)


def align_all(draft: Bases, subreads: Sequence[Subread]) -> list[Pass]:
    """Passes for the subreads, or the parts of them, that come from this draft. The rest are left out."""
    strands = draft, reverse_complement(draft)
    indexes = [_index(strand) for strand in strands]
    passes = []
    for subread in subreads:
        pieces = [(0, len(subread.bases))]
        while pieces:
            first, last = pieces.pop()
            piece = subread.bases[first:last]
            chains = [_chain(piece, *index) for index in indexes]
            reverse = chains[1][1] > chains[0][1]
            chain, score = chains[reverse]
            if score < max(1.5 * _SEED, min(50, 0.12 * min(len(piece), len(draft)))):
                continue
            start, offset, end, cigar = _join(strands[reverse], piece, chain)
            passes.append(Pass(subread, reverse, start, first + offset, cigar))
            pieces += [(a, b) for a, b in [(first, first + offset), (first + end, last)] if b - a >= _MIN_PIECE]
    return passes


@compiled
def _seeds(bases: Bases) -> Int64[np.ndarray, "length"]:
    """The seed that ends at each base, or -1."""
    seeds, seed, known = np.empty(len(bases), np.int64), 0, 0
    for position, base in enumerate(bases):
        known = 0 if base == UNKNOWN else known + 1
        seed = (seed * 4 + (base & 3)) & (4**_SEED - 1)
        seeds[position] = seed if known >= _SEED else -1
    return seeds


@compiled
def _index(
    template: Bases,
) -> tuple[Int64[np.ndarray, "length"], Int32[np.ndarray, "buckets"], Int32[np.ndarray, "length"]]:
    """A chained hash table: the seeds, the last position in each bucket, and the one before each position."""
    seeds = _seeds(template)
    last, earlier = np.full(4 * len(seeds) + 1, -1, np.int32), np.empty(len(seeds), np.int32)
    for position, seed in enumerate(seeds):
        if seed >= 0:
            earlier[position], last[seed % len(last)] = last[seed % len(last)], position
    return seeds, last, earlier


@compiled
def _chain(
    read: Bases,
    seeds: Int64[np.ndarray, "length"],
    last: Int32[np.ndarray, "buckets"],
    earlier: Int32[np.ndarray, "length"],
) -> tuple[Int64[np.ndarray, "anchors 2"], float]:
    """The best collinear chain of seeds, as their last bases in (template, read), and about how many bases match."""
    anchors, count = np.empty((len(read) * _MAX_COPIES + 1, 2), np.int64), 0
    for at, seed in enumerate(_seeds(read)):
        position, copies = (last[seed % len(last)] if seed >= 0 else -1), 0
        while position >= 0 and copies <= _MAX_COPIES:
            if seeds[position] == seed:
                anchors[count + copies, 0], anchors[count + copies, 1] = position, at
                copies += 1
            position = earlier[position]
        count += copies if copies <= _MAX_COPIES else 0
    scores, links, best = np.empty(count, np.float32), np.empty(count, np.int64), -1
    for here in range(count):
        score, link = float(_SEED), -1
        # The best chain so far is always tried, so that it can cross a burst or a repeat full of stray seeds.
        for back in range(min(here, _LOOK_BACK) + (here > 0)):
            other = here - back if back else best
            along, across = anchors[here, 0] - anchors[other, 0], anchors[here, 1] - anchors[other, 1]
            if 0 < along <= _MAX_GAP and 0 < across <= _MAX_GAP:
                drift = abs(along - across)
                offer = scores[other] + min(along, across, _SEED) - min(0.5 * drift, 12 + 0.05 * drift) - 0.02 * along
                if offer > score:
                    score, link = offer, other
                    if along == across == 1 and score >= scores[best]:
                        break
        scores[here], links[here] = score, link
        if best < 0 or score > scores[best]:
            best = here
    chain, size, here = np.empty((count, 2), np.int64), count, best
    while here >= 0:
        size -= 1
        chain[size, 0], chain[size, 1], here = anchors[here, 0], anchors[here, 1], links[here]
    return chain[size:], (float(scores[best]) if count else 0.0)


@compiled
def _fill(template: Bases, read: Bases, extend: bool) -> UInt8[np.ndarray, "moves"]:
    """Gotoh's alignment from the start of both: to the end of both or, with `extend`, to where it scores best."""
    rows, columns = len(template) + 1, len(read) + 1
    # Bits 0 and 1: the best last move. Bits 2 and 3: whether an insertion, or a deletion, continues one.
    trace = np.empty((rows, columns), np.uint8)
    best, deleting = _OPEN + _EXTEND * np.arange(columns), np.full(columns, _NEVER)
    best[0], trace[0] = 0, INSERT | 4
    top, row_at, column_at = 0, 0, 0
    for row in range(1, rows):
        diagonal, inserting, row_top = best[0], _NEVER, _NEVER
        best[0], trace[row, 0] = _OPEN + _EXTEND * row, DELETE | 8
        for column in range(1, columns):
            flags = 4 * (inserting > best[column - 1] + _OPEN) + 8 * (deleting[column] > best[column] + _OPEN)
            inserting = max(inserting, best[column - 1] + _OPEN) + _EXTEND
            deleting[column] = max(deleting[column], best[column] + _OPEN) + _EXTEND
            same = template[row - 1] == read[column - 1]
            matching = diagonal + (_SAME if same else 0 if template[row - 1] == UNKNOWN else _DIFFERENT)
            score = max(matching, inserting, deleting[column])
            trace[row, column] = flags + (MATCH if score == matching else INSERT if score == inserting else DELETE)
            diagonal, best[column], row_top = best[column], score, max(row_top, score)
        # Reaching the end of the draft earns a little, so that one late error does not clip the pass.
        if extend and row_top + 5 * (row == rows - 1) > top:
            top, row_at, column_at = row_top, row, widen(best[1:].argmax()) + 1
    row, column = (row_at, column_at) if extend else (rows - 1, columns - 1)
    moves, size, move, continuing = np.empty(row + column, np.uint8), row + column, MATCH, False
    while row or column:
        move = move if continuing and row and column else trace[row, column] & 3
        continuing = trace[row, column] & (4 * move) != 0
        size -= 1
        moves[size] = move
        row, column = row - (move != INSERT), column - (move != DELETE)
    return moves[size:]


@compiled
def _join(
    template: Bases, read: Bases, chain: Int64[np.ndarray, "anchors 2"]
) -> tuple[int, int, int, Int32[np.ndarray, "runs 2"]]:
    """Returns where the alignment starts in the template, where it starts and ends in the read, and its CIGAR."""
    moves = np.zeros(len(template) + len(read), np.uint8)
    along, across = chain[0, 0] + 1 - _SEED, chain[0, 1] + 1 - _SEED
    head = _fill(template[:along][::-1][:_MAX_EXTENSION].copy(), read[:across][::-1][:_MAX_EXTENSION].copy(), True)
    start, offset, size = along - (head != INSERT).sum(), across - (head != DELETE).sum(), len(head)
    moves[:size] = head[::-1]
    for index in range(len(chain)):
        # A seed that overlaps the one before it keeps only its new part.
        matches = min(chain[index, 0] + 1 - along, chain[index, 1] + 1 - across, _SEED)
        gap_along, gap_across = chain[index, 0] + 1 - matches, chain[index, 1] + 1 - matches
        if gap_along > along or gap_across > across:
            gap = _fill(template[along:gap_along], read[across:gap_across], False)
            moves[size : size + len(gap)] = gap
            size += len(gap)
        size, along, across = size + matches, gap_along + matches, gap_across + matches
    tail = _fill(template[along : along + _MAX_EXTENSION], read[across : across + _MAX_EXTENSION], True)
    moves[size : size + len(tail)] = tail
    cigar, runs = np.zeros((size + len(tail), 2), np.int32), 0
    for move in moves[: size + len(tail)]:
        runs += runs == 0 or cigar[runs - 1, 0] != move
        cigar[runs - 1, 0] = move
        cigar[runs - 1, 1] += 1
    return start, offset, across + (tail != DELETE).sum(), cigar[:runs].copy()
