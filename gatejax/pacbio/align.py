"""Aligns subreads to their own draft: exact seeds, a chain of them, and affine alignment between the seeds.

Time and memory grow in line with the length. A subread with a missed adapter gives a pass for each of its parts.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Int32, Int64, UInt8

from gatejax.compiled import compiled, widen
from gatejax.pacbio.chains import ACCURATE, SEED, Chain, Index, best_chain, index_seeds, shared_seeds
from gatejax.pacbio.molecule import DELETE, INSERT, MATCH, Molecule, Pass, Subread
from gatejax.pacbio.orientation import orient
from gatejax.sequences import UNKNOWN, Bases, encode, reverse_complement

_BAND = 400  # Either side of the straight line between two seeds.
_SEEDLESS_BAND = 200  # Narrower, since it runs the whole length of a pass.
_EXTENSION = 400  # Bases tried at a time beyond the outermost seeds.
_MIN_PIECE = 100  # Shorter leftovers of a subread are not tried.
_SAME, _DIFFERENT, _OPEN, _EXTEND = 2, -4, -3, -1  # A gap of k bases scores _OPEN + k * _EXTEND.
_NEVER = -(10**8)
# In a noisy draft one copy of a duplication can look better than the right one, so jumping to it must cost more.
_DRIFT_COST, _NOISY_DRIFT_COST = 0.05, 0.3
# Where seeds fail, a subread of about the draft's length is aligned from end to end.
_FITS, _SHORT = (0.85, 1.25), 300
_LEAST_SCORE = 0.2  # For each base. Two passes score about 0.8 against each other, and unrelated sequences below 0.


def align_all(draft: Bases, subreads: Sequence[Subread], kind: int = ACCURATE) -> list[Pass]:
    """Passes for the subreads, or the parts of them, that come from this draft. The rest are left out.

    `kind` says how rough the draft is: `chains.ONE_PASS`, `VOTED` or `ACCURATE`.
    """
    strands = draft, reverse_complement(draft)
    indexes = [index_seeds(strand, kind) for strand in strands]

    def chains_of(bases: Bases) -> list[Chain]:
        return [best_chain(bases, index, _DRIFT_COST if kind == ACCURATE else _NOISY_DRIFT_COST) for index in indexes]

    chains = [chains_of(subread.bases) for subread in subreads]
    scores = np.reshape([[score for _, score in pair] for pair in chains], (-1, 2))
    passes = []
    for subread, pair, reverse in zip(subreads, chains, orient(subreads, scores, len(draft)).tolist(), strict=True):
        own = _by_seeds(strands, subread, reverse, pair[reverse], chains_of)
        fits = _FITS[0] <= len(subread.bases) / max(len(draft), 1) <= _FITS[1]
        if fits and all(one.span < 0.9 * len(draft) for one in own) and _has_few_seeds(indexes[0]):
            reverse = shared_seeds(subread.bases, indexes[1]) > shared_seeds(subread.bases, indexes[0])
            whole = end_to_end(draft, subread, reverse)
            own = [whole] if _score(strands[reverse], whole) > _LEAST_SCORE * len(draft) else own
        passes += own
    return passes


def aligned_passes(molecule: Molecule) -> list[Pass]:
    aligned = align_all(encode(molecule.draft.sequence), molecule.unaligned) if molecule.unaligned else []
    passes = molecule.passes + aligned
    return forward_only(passes) if molecule.single_strand else passes


def forward_only(passes: Sequence[Pass]) -> list[Pass]:
    """A subread with a missed adapter holds both strands. It is cut, so that no later alignment finds the other."""
    mixed = {id(one.subread) for one in passes if one.reverse}
    return [
        replace(one, subread=one.piece, offset=0) if id(one.subread) in mixed else one
        for one in passes
        if not one.reverse
    ]


def end_to_end(draft: Bases, subread: Subread, reverse: bool) -> Pass:
    """The whole subread against the whole of one strand, with no seeds."""
    moves = _fill(reverse_complement(draft) if reverse else draft, subread.bases, False, _SEEDLESS_BAND)
    return Pass(subread, reverse, 0, 0, _runs(moves))


def _by_seeds(
    strands: Sequence[Bases], subread: Subread, reverse: bool, whole: Chain, chains_of: Callable[[Bases], list[Chain]]
) -> list[Pass]:
    """Follows the chain of the `whole` subread, and then those of the pieces that it leaves."""
    passes, pieces = [], [(0, len(subread.bases), reverse, whole)]
    while pieces:
        first, last, reverse, (chain, score) = pieces.pop()
        if score < max(1.5 * SEED, min(50, 0.12 * min(last - first, len(strands[0])))):
            continue
        start, offset, end, cigar = _join(strands[reverse], subread.bases[first:last], chain)
        passes.append(Pass(subread, reverse, start, first + offset, cigar))
        for low, high in [(first, first + offset), (first + end, last)]:
            if high - low >= _MIN_PIECE:
                pair = chains_of(subread.bases[low:high])
                reverse = pair[1][1] > pair[0][1]
                pieces.append((low, high, reverse, pair[reverse]))
    return passes


def _has_few_seeds(index: Index) -> bool:
    """A draft that is short, or mostly a tandem repeat."""
    return len(np.unique(index.seeds)) < max(_SHORT, 0.7 * len(index.seeds))


def _score(strand: Bases, one: Pass) -> int:
    """Of an alignment from end to end."""
    moves, gaps = np.repeat(one.cigar[:, 0], one.cigar[:, 1]), one.cigar[one.cigar[:, 0] != MATCH, 1]
    same = strand[moves[moves != INSERT] == MATCH] == one.subread.bases[moves[moves != DELETE] == MATCH]
    return int(np.where(same, _SAME, _DIFFERENT).sum() + (_OPEN + _EXTEND * gaps).sum())


@compiled
def _fill(template: Bases, read: Bases, extend: bool, band: int) -> UInt8[np.ndarray, "moves"]:
    """Gotoh's alignment from the start of both: to the end of both or, with `extend`, to where it scores best."""
    rows, columns = len(template) + 1, len(read) + 1
    # Row r holds `width` columns, from `first[r]` on.
    reach = band + columns // rows + 1
    width = min(columns, 2 * reach + 1)
    first = np.minimum(np.maximum(np.arange(rows) * columns // rows - reach, 0), columns - width)
    # Bits 0 and 1: the best last move. Bits 2 and 3: whether an insertion, or a deletion, continues one.
    trace = np.empty((rows, width), np.uint8)
    best, deleting = _OPEN + _EXTEND * np.arange(columns), np.full(columns, _NEVER)
    best[0], best[width:], trace[0] = 0, _NEVER, INSERT | 4
    top, row_at, column_at = 0, 0, 0
    for row in range(1, rows):
        low = first[row]
        diagonal, inserting, row_top = best[low], _NEVER, _NEVER
        best[low], trace[row, 0] = _NEVER if low else _OPEN + _EXTEND * row, DELETE | 8
        for column in range(low + 1, low + width):
            flags = 4 * (inserting > best[column - 1] + _OPEN) + 8 * (deleting[column] > best[column] + _OPEN)
            inserting = max(inserting, best[column - 1] + _OPEN) + _EXTEND
            deleting[column] = max(deleting[column], best[column] + _OPEN) + _EXTEND
            same = template[row - 1] == read[column - 1]
            matching = diagonal + (_SAME if same else 0 if template[row - 1] == UNKNOWN else _DIFFERENT)
            score = max(matching, inserting, deleting[column])
            trace[row, column - low] = flags + (
                MATCH if score == matching else INSERT if score == inserting else DELETE
            )
            diagonal, best[column], row_top = best[column], score, max(row_top, score)
        # Reaching the end of the draft earns a little, so that one late error does not clip the pass.
        if extend and row_top + 5 * (row == rows - 1) > top:
            top, row_at, column_at = row_top, row, widen(best[1:].argmax()) + 1
    row, column = (row_at, column_at) if extend else (rows - 1, columns - 1)
    moves, size, move, continuing = np.empty(row + column, np.uint8), row + column, MATCH, False
    while row or column:
        move = move if continuing and row and column else trace[row, column - first[row]] & 3
        continuing = trace[row, column - first[row]] & (4 * move) != 0
        size -= 1
        moves[size] = move
        row, column = row - (move != INSERT), column - (move != DELETE)
    return moves[size:]


@compiled
def _extend(template: Bases, read: Bases) -> UInt8[np.ndarray, "moves"]:
    """From the start of both, for as long as they agree: through a repeat, that may be far."""
    moves, size, along, across = np.empty(len(template) + len(read), np.uint8), 0, 0, 0
    while True:
        more = _fill(
            template[along : along + _EXTENSION].copy(), read[across : across + _EXTENSION].copy(), True, _BAND
        )
        moves[size : size + len(more)] = more
        size, along, across = size + len(more), along + (more != INSERT).sum(), across + (more != DELETE).sum()
        if len(more) < 0.75 * _EXTENSION:
            return moves[:size]


@compiled
def _join(
    template: Bases, read: Bases, chain: Int64[np.ndarray, "anchors 2"]
) -> tuple[int, int, int, Int32[np.ndarray, "runs 2"]]:
    """Returns where the alignment starts in the template, where it starts and ends in the read, and its CIGAR."""
    moves = np.zeros(len(template) + len(read), np.uint8)
    along, across = chain[0, 0] + 1 - SEED, chain[0, 1] + 1 - SEED
    head = _extend(template[:along][::-1].copy(), read[:across][::-1].copy())
    start, offset, size = along - (head != INSERT).sum(), across - (head != DELETE).sum(), len(head)
    moves[:size] = head[::-1]
    for index in range(len(chain)):
        # A seed that overlaps the one before it keeps only its new part.
        matches = min(chain[index, 0] + 1 - along, chain[index, 1] + 1 - across, SEED)
        gap_along, gap_across = chain[index, 0] + 1 - matches, chain[index, 1] + 1 - matches
        if gap_along > along or gap_across > across:
            gap = _fill(template[along:gap_along], read[across:gap_across], False, _BAND)
            moves[size : size + len(gap)] = gap
            size += len(gap)
        size, along, across = size + matches, gap_along + matches, gap_across + matches
    tail = _extend(template[along:], read[across:])
    moves[size : size + len(tail)] = tail
    return start, offset, across + (tail != DELETE).sum(), _runs(moves[: size + len(tail)])


@compiled
def _runs(moves: UInt8[np.ndarray, "moves"]) -> Int32[np.ndarray, "runs 2"]:
    cigar, runs = np.zeros((len(moves), 2), np.int32), 0
    for move in moves:
        runs += runs == 0 or cigar[runs - 1, 0] != move
        cigar[runs - 1, 0] = move
        cigar[runs - 1, 1] += 1
    return cigar[:runs].copy()
