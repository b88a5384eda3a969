"""Aligns subreads to their own draft: exact seeds, a chain of them, and affine alignment between the seeds.

Time and memory grow in line with the length. A subread with a missed adapter gives a pass for each of its parts.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Int32, Int64, UInt8

from gatejax.consensus.align.affine import DIFFERENT, EXTEND, OPEN, SAME, best_end, fill, space_for
from gatejax.consensus.align.chains import ACCURATE, SEED, Chain, Index, best_chains, index_seeds, shared_seeds
from gatejax.consensus.align.orientation import orient
from gatejax.consensus.align.tracts import covered, find_tracts
from gatejax.consensus.molecule import DELETE, INSERT, MATCH, Molecule, Pass, Subread
from gatejax.dna.sequences import Bases, encode, reverse_complement
from gatejax.kernels.compiled import compiled

_BAND = 400  # Either side of the straight line between two seeds.
_SEEDLESS_BAND = 200  # Narrower, since it runs the whole length of a pass.
_EXTENSION = 400  # Bases tried at a time beyond the outermost seeds.
_MIN_PIECE = 100  # Shorter leftovers of a subread are not tried.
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
    in_tracts = covered(find_tracts(draft), len(draft))
    indexes = [index_seeds(strands[0], kind, in_tracts), index_seeds(strands[1], kind, in_tracts[::-1].copy())]

    def chains_of(bases: Bases) -> list[Chain]:
        return list(best_chains(bases, indexes[0], indexes[1], _DRIFT_COST if kind == ACCURATE else _NOISY_DRIFT_COST))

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
    moves = _fill(reverse_complement(draft) if reverse else draft, subread.bases, _SEEDLESS_BAND)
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
    length = len(index.earlier)
    return min(index.distinct, length - index.in_repeats[-1]) < max(_SHORT, 0.7 * length)


def _score(strand: Bases, one: Pass) -> int:
    """Of an alignment from end to end."""
    moves, gaps = np.repeat(one.cigar[:, 0], one.cigar[:, 1]), one.cigar[one.cigar[:, 0] != MATCH, 1]
    same = strand[moves[moves != INSERT] == MATCH] == one.subread.bases[moves[moves != DELETE] == MATCH]
    return int(np.where(same, SAME, DIFFERENT).sum() + (OPEN + EXTEND * gaps).sum())


@compiled
def _fill(template: Bases, read: Bases, band: int) -> UInt8[np.ndarray, "moves"]:
    moves = np.empty(len(template) + len(read), np.uint8)
    return moves[: fill(template, read, band, space_for(len(moves), band), moves)]


@compiled
def _extend(template: Bases, read: Bases) -> UInt8[np.ndarray, "moves"]:
    """From the start of both, for as long as they agree: through a repeat, that may be far."""
    moves, size, along, across = np.empty(len(template) + len(read), np.uint8), 0, 0, 0
    while True:
        down, over = best_end(template[along : along + _EXTENSION], read[across : across + _EXTENSION])
        more = _fill(template[along : along + down], read[across : across + over], _BAND)
        moves[size : size + len(more)] = more
        size, along, across = size + len(more), along + down, across + over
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
    space, room = space_for(0, _BAND), 0
    for index in range(len(chain)):
        # A seed that overlaps the one before it keeps only its new part.
        matches = min(chain[index, 0] + 1 - along, chain[index, 1] + 1 - across, SEED)
        gap_along, gap_across = chain[index, 0] + 1 - matches, chain[index, 1] + 1 - matches
        if gap_along > along or gap_across > across:
            needed = gap_along - along + gap_across - across
            if needed > room:
                space, room = space_for(needed, _BAND), needed
            size += fill(template[along:gap_along], read[across:gap_across], _BAND, space, moves[size:])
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
