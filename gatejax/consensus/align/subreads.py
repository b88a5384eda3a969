"""Aligns subreads to their draft: exact seeds, a chain of them, and affine alignment between the seeds.

Time and memory grow in line with the length. A subread with a missed adapter gives a pass for each of its parts.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
from jaxtyping import Int32, UInt8

from gatejax.consensus.align.affine import DIFFERENT, EXTEND, OPEN, SAME
from gatejax.consensus.align.chains import (
    ACCURATE,
    IN_READ,
    IN_TEMPLATE,
    ONE_PASS,
    SEED,
    Index,
    best_chains,
    index_seeds,
    shared_seeds,
)
from gatejax.consensus.align.joining import join
from gatejax.consensus.align.orientation import orient
from gatejax.consensus.align.tracts import covered, find_tracts
from gatejax.consensus.molecule import DELETE, INSERT, MATCH, Molecule, Pass, Subread
from gatejax.dna.sequences import Bases, encode, reverse_complement

# A draft over each of these lengths needs another base in an anchor, or most would be there by chance.
_LONG, _ROUGH_LONG = (6000, 18_000, 60_000), (10_000, 60_000)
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
    if not subreads or not len(draft):
        return []
    strands, index = _strands(draft), index_seeds(draft, kind, covered(find_tracts(draft), len(draft)))
    found = _by_seeds(strands, subreads, index, kind)
    unplaced = [
        number
        for number, subread in enumerate(subreads if _has_few_seeds(index) else ())
        if _SHORTEST_FIT <= len(subread.bases) / len(draft) <= _LONGEST_FIT
        and all(pass_.span < 0.9 * len(draft) for pass_ in found[number])
    ]
    for number in unplaced:
        subread = subreads[number]
        reverse = shared_seeds(reverse_complement(subread.bases), index) > shared_seeds(subread.bases, index)
        (whole,) = end_to_end(draft, subread, [(0, len(subread.bases), reverse)])
        # Over a long draft, a partial pass that is nearly whole fits better as it is.
        rivals = [_score(strands, part) for part in found[number] if len(draft) > _SHORT]
        if _score(strands, whole) > max([_LEAST_SCORE * len(draft), *rivals]):
            found[number] = [whole]
    return [pass_ for passes in found for pass_ in passes]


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


def end_to_end(draft: Bases, subread: Subread, parts: Sequence[tuple[int, int, bool]]) -> list[Pass]:
    """Aligns the whole of each part of a subread to the whole of one strand of the draft, with no seeds.

    A part is a start, an end, and whether it reads the reverse strand.
    """
    tasks = [(*part, 2 * number, 2 * number + 2) for number, part in enumerate(parts)]
    anchors = np.zeros((len(parts), 2, 3), np.int32)  # An empty one at each end.
    anchors[:, 1, IN_TEMPLATE], anchors[:, 1, IN_READ] = len(draft), [last - first for first, last, _ in parts]
    aligned = _joined(_strands(draft), subread.bases.copy(), tasks, anchors.reshape(-1, 3))
    return [
        Pass(subread, reverse, 0, first, cigar) for (first, _, reverse), (*_, cigar) in zip(parts, aligned, strict=True)
    ]


def _strands(draft: Bases) -> UInt8[np.ndarray, "strand length"]:
    """Returns the draft and its reverse complement."""
    return np.array([draft, reverse_complement(draft)])


def _joined(
    strands: UInt8[np.ndarray, "strand length"],
    bases: Bases,
    tasks: Sequence[Sequence[int]],
    anchors: Int32[np.ndarray, "anchors 3"],
) -> list[tuple[int, int, int, Int32[np.ndarray, "runs 2"]]]:
    """Returns, for each task of `join`, its start in the strand, its start and end in the read, and its CIGAR."""
    results, cigars = join(strands, bases, np.array(tasks, np.int64).reshape(-1, 5), anchors)
    rows = results.tolist()
    return [
        (start, offset, end, cigars[first_run:runs])
        for (start, offset, end, runs), first_run in zip(rows, [0, *(row[-1] for row in rows)], strict=False)
    ]


def _by_seeds(
    strands: UInt8[np.ndarray, "strand length"], subreads: Sequence[Subread], index: Index, kind: int
) -> list[list[Pass]]:
    """Returns each subread's passes, from the chain of the whole of it and then of the pieces left over."""
    bases, length = np.concatenate([subread.bases for subread in subreads]), strands.shape[1]
    ranges = list(pairwise(accumulate((len(subread.bases) for subread in subreads), initial=0)))
    passes: list[list[Pass]] = [[] for _ in subreads]
    pieces, is_whole = [(number, *part) for number, part in enumerate(ranges)], True
    least = SEED + sum(length > limit for limit in (_ROUGH_LONG if kind == ONE_PASS else _LONG))
    drift_cost = _DRIFT_COST if kind == ACCURATE else _NOISY_DRIFT_COST
    while pieces:
        scores, extents, anchors = best_chains(bases, np.array(pieces)[:, 1:].copy(), index, least, drift_cost)
        reverses = (orient(subreads, scores, length) if is_whole else scores[:, 1] > scores[:, 0]).tolist()
        placed = [
            (number, (first, last, reverse, *extent[reverse]))
            for (number, first, last), reverse, score, extent in zip(
                pieces, reverses, scores.tolist(), extents.tolist(), strict=True
            )
            if score[reverse] >= max(1.5 * SEED, min(50, 0.12 * min(last - first, length)))
        ]
        pieces, is_whole = [], False
        aligned = _joined(strands, bases, [task for _, task in placed], anchors)
        for (number, (first, last, reverse, *_)), (start, offset, end, cigar) in zip(placed, aligned, strict=True):
            passes[number].append(
                Pass(subreads[number], bool(reverse), start, first + offset - ranges[number][0], cigar)
            )
            leftovers = [(first, first + offset), (first + end, last)]
            pieces += [(number, low, high) for low, high in leftovers if high - low >= _MIN_PIECE]
    return passes


def _has_few_seeds(index: Index) -> bool:
    """Returns whether the indexed draft is too short, or too repetitive, for seeds to be relied on."""
    length = len(index.earlier)
    return min(index.distinct, length - index.in_repeats[-1]) < max(_SHORT, 0.7 * length)


def _score(strands: UInt8[np.ndarray, "strand length"], pass_: Pass) -> int:
    """Returns the affine score of a pass."""
    strand = strands[int(pass_.reverse), pass_.start : pass_.start + pass_.span]
    run_moves, run_lengths = pass_.cigar.T
    moves, gaps = np.repeat(run_moves, run_lengths), run_lengths[run_moves != MATCH]
    same = strand[moves[moves != INSERT] == MATCH] == pass_.piece.bases[moves[moves != DELETE] == MATCH]
    return int(np.where(same, SAME, DIFFERENT).sum() + (OPEN + EXTEND * gaps).sum())
