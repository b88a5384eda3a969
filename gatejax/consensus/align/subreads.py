"""Aligns subreads to their draft: exact seeds, a chain of them, and affine alignment between the seeds.

Time and memory grow in line with the length. A subread with a missed adapter gives a pass for each of its parts.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Int32, Int64, UInt8

from gatejax.consensus.align.affine import DIFFERENT, EXTEND, OPEN, SAME, best_end, fill, space_for
from gatejax.consensus.align.chains import (
    ACCURATE,
    IN_READ,
    IN_TEMPLATE,
    SEED,
    Chain,
    Index,
    best_chains,
    index_seeds,
    shared_seeds,
)
from gatejax.consensus.align.orientation import orient
from gatejax.consensus.align.tracts import covered, find_tracts
from gatejax.consensus.molecule import DELETE, INSERT, LENGTH, MATCH, MOVE, Molecule, Pass, Subread
from gatejax.dna.sequences import Bases, encode, reverse_complement
from gatejax.kernels.compiled import compiled

_BAND = 400  # Either side of the straight line between two seeds.
_SEEDLESS_BAND = 200  # Narrower, since it runs the whole length of a pass.
_EXTENSION = 400  # Bases tried at a time beyond the outermost seeds.
_MIN_PIECE = 100  # Shorter leftovers of a subread are not tried.
# In a noisy draft one copy of a duplication can look better than the right one, so jumping to it must cost more.
_DRIFT_COST, _NOISY_DRIFT_COST = 0.05, 0.3
# Where seeds fail, a subread of about the draft's length is aligned from end to end.
_SHORTEST_FIT, _LONGEST_FIT, _SHORT = 0.85, 1.25, 300
_LEAST_SCORE = 0.2  # For each base. Two passes score about 0.8 against each other, and unrelated sequences below 0.


def align_all(draft: Bases, subreads: Sequence[Subread], kind: int = ACCURATE) -> list[Pass]:
    """Aligns subreads to a draft, and returns their passes. What does not come from this draft is left out.

    `kind` says how rough the draft is: `chains.ONE_PASS`, `MAJORITY` or `ACCURATE`.
    """
    other_strand = reverse_complement(draft)
    strands = draft, other_strand
    in_tracts = covered(find_tracts(draft), len(draft))
    forward_index = index_seeds(draft, kind, in_tracts)
    reverse_index = index_seeds(other_strand, kind, in_tracts[::-1].copy())

    def chains_of(bases: Bases) -> list[Chain]:
        return list(
            best_chains(bases, forward_index, reverse_index, _DRIFT_COST if kind == ACCURATE else _NOISY_DRIFT_COST)
        )

    chains = [chains_of(subread.bases) for subread in subreads]
    scores = np.reshape([[score for _, score in pair] for pair in chains], (-1, 2))
    passes = []
    for subread, pair, reverse in zip(subreads, chains, orient(subreads, scores, len(draft)).tolist(), strict=True):
        found = _by_seeds(strands, subread, reverse, pair[reverse], chains_of)
        fits = _SHORTEST_FIT <= len(subread.bases) / max(len(draft), 1) <= _LONGEST_FIT
        if fits and all(pass_.span < 0.9 * len(draft) for pass_ in found) and _has_few_seeds(forward_index):
            reverse = shared_seeds(subread.bases, reverse_index) > shared_seeds(subread.bases, forward_index)
            whole = end_to_end(draft, subread, reverse)
            found = [whole] if _score(strands[reverse], whole) > _LEAST_SCORE * len(draft) else found
        passes += found
    return passes


def aligned_passes(molecule: Molecule) -> list[Pass]:
    """Returns all the passes that count for a molecule, aligning the subreads that are not yet aligned."""
    aligned = align_all(encode(molecule.draft.sequence), molecule.unaligned) if molecule.unaligned else []
    passes = molecule.passes + aligned
    return forward_only(passes) if molecule.single_strand else passes


def forward_only(passes: Sequence[Pass]) -> list[Pass]:
    """Returns the passes that read the draft's own strand.

    A subread with a missed adapter holds both strands. It is cut, so that no later alignment finds the other.
    """
    mixed = {id(pass_.subread) for pass_ in passes if pass_.reverse}
    return [
        replace(pass_, subread=pass_.piece, offset=0) if id(pass_.subread) in mixed else pass_
        for pass_ in passes
        if not pass_.reverse
    ]


def end_to_end(draft: Bases, subread: Subread, reverse: bool) -> Pass:
    """Aligns the whole subread to the whole of one strand of the draft, with no seeds."""
    moves = _fill(reverse_complement(draft) if reverse else draft, subread.bases, _SEEDLESS_BAND)
    return Pass(subread, reverse, 0, 0, _runs(moves))


def _by_seeds(
    strands: Sequence[Bases], subread: Subread, reverse: bool, whole: Chain, chains_of: Callable[[Bases], list[Chain]]
) -> list[Pass]:
    """Returns a subread's passes, from the chain of the `whole` of it and then of the pieces left over."""
    passes, pieces = [], [(0, len(subread.bases), reverse, whole)]
    while pieces:
        first, last, reverse, (chain, score) = pieces.pop()
        if score < max(1.5 * SEED, min(50, 0.12 * min(last - first, len(strands[0])))):
            continue
        start, offset, end, cigar = _join(strands[reverse], subread.bases[first:last], chain)
        passes.append(Pass(subread, reverse, start, first + offset, cigar))
        for low, high in [(first, first + offset), (first + end, last)]:
            if high - low >= _MIN_PIECE:
                (_, forward_score), (_, reverse_score) = pair = chains_of(subread.bases[low:high])
                reverse = reverse_score > forward_score
                pieces.append((low, high, reverse, pair[reverse]))
    return passes


def _has_few_seeds(index: Index) -> bool:
    """Returns whether the indexed draft is too short, or too repetitive, for seeds to be relied on."""
    length = len(index.earlier)
    return min(index.distinct, length - index.in_repeats[-1]) < max(_SHORT, 0.7 * length)


def _score(strand: Bases, pass_: Pass) -> int:
    """Returns the affine score of a pass that was aligned to this strand from end to end."""
    run_moves, run_lengths = pass_.cigar.T
    moves, gaps = np.repeat(run_moves, run_lengths), run_lengths[run_moves != MATCH]
    same = strand[moves[moves != INSERT] == MATCH] == pass_.subread.bases[moves[moves != DELETE] == MATCH]
    return int(np.where(same, SAME, DIFFERENT).sum() + (OPEN + EXTEND * gaps).sum())


@compiled
def _fill(template: Bases, read: Bases, band: int) -> UInt8[np.ndarray, "moves"]:
    """Returns the moves of an alignment from end to end, in work space of its own."""
    moves = np.empty(len(template) + len(read), np.uint8)
    return moves[: fill(template, read, band, space_for(len(moves), band), moves)]


@compiled
def _extend(template: Bases, read: Bases) -> UInt8[np.ndarray, "moves"]:
    """Returns the moves that align two sequences from their starts for as long as they agree.

    Through a repeat, that may be far.
    """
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
    """Aligns a read between and beyond the anchors of its chain.

    Returns where the alignment starts in the template, where it starts and ends in the read, and its CIGAR.
    """
    moves = np.zeros(len(template) + len(read), np.uint8)
    along, across = chain[0, IN_TEMPLATE] + 1 - SEED, chain[0, IN_READ] + 1 - SEED
    head = _extend(template[:along][::-1].copy(), read[:across][::-1].copy())
    start, offset, size = along - (head != INSERT).sum(), across - (head != DELETE).sum(), len(head)
    moves[:size] = head[::-1]
    space, room = space_for(0, _BAND), 0
    for index in range(len(chain)):
        # A seed that overlaps the one before it keeps only its new part.
        matches = min(chain[index, IN_TEMPLATE] + 1 - along, chain[index, IN_READ] + 1 - across, SEED)
        gap_along, gap_across = chain[index, IN_TEMPLATE] + 1 - matches, chain[index, IN_READ] + 1 - matches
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
    """Returns the CIGAR of a sequence of moves."""
    cigar, runs = np.zeros((len(moves), 2), np.int32), 0
    for move in moves:
        runs += runs == 0 or cigar[runs - 1, MOVE] != move
        cigar[runs - 1, MOVE] = move
        cigar[runs - 1, LENGTH] += 1
    return cigar[:runs].copy()
