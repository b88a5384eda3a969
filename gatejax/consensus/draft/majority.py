"""Calls a quick consensus by majority. It mends most errors of a single pass, and drops its bursts whole."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int64

from gatejax.consensus.hmm.paths import MAX_INSERTION, Paths, coverage_of, lay_out
from gatejax.consensus.hmm.pileup import Pileup, base_at, pile_up
from gatejax.consensus.molecule import END, START, Pass
from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled, inlined, unsigned, widen

# Under a half, since alignments scatter the passes that agree on a gap over neighbouring columns.
_GAP_SHARE = 0.45


def majority(draft: Bases, passes: Sequence[Pass]) -> Bases:
    """Returns the bases that most passes show along the draft.

    Stretches that few of the passes reach are dropped, since they are errors of the draft's own.
    """
    paths, _ = lay_out(draft, passes)
    coverage = coverage_of(paths)
    usual = np.partition(coverage, rank := 3 * len(coverage) // 4)[rank]
    return _call(paths, pile_up(paths), coverage, max(float(usual) / 3, 0.5))


@inlined
def _commonest(counts: int) -> tuple[int, int, int]:
    """Returns the commonest of four bases whose counts are packed in bytes, its count, and the total."""
    best = most = total = 0
    for base in range(4):
        count = counts >> 8 * base & 255
        best, most, total = base if count > most else best, max(most, count), total + count
    return best, most, total


@compiled
def _call(paths: Paths, pileup: Pileup, coverage: Int64[np.ndarray, "length"], least: float) -> Bases:
    """Calls the commonest base or gap of each column, leaving out positions that at most `least` passes cover."""
    draft, observations = paths.draft, paths.observations
    # For each position: the bases in each slot of the insertion before it, then those that match it.
    counts = np.zeros((len(draft), MAX_INSERTION + 1), np.uint32)
    for row in range(len(paths.reverse)):
        reverse = paths.reverse[row]
        for position in range(pileup.spans[row, START], pileup.spans[row, END]):
            at = unsigned(position)
            cursor, inserted = widen(pileup.cursor[row, at]), widen(pileup.inserted[row, at])
            counts[at, MAX_INSERTION] += 1 - widen(pileup.missing[row, at]) << 8 * base_at(
                observations, cursor, reverse
            )
            counts[at, 0] += widen(inserted > 0) << 8 * base_at(observations, cursor - inserted, reverse)
            for slot in range(1, min(inserted, MAX_INSERTION)):
                counts[at, slot] += 1 << 8 * base_at(observations, cursor - inserted + slot, reverse)
    called, size = np.empty(len(draft) * (MAX_INSERTION + 1), np.uint8), 0
    for position in range(len(draft)):
        depth = coverage[position]
        for slot in range(MAX_INSERTION if depth > least else 0):
            base, _, total = _commonest(widen(counts[position, slot]))
            if total <= max(_GAP_SHARE * depth, 1):
                break
            called[size], size = base, size + 1
        matching = widen(counts[position, MAX_INSERTION])
        base, most, total = _commonest(matching)
        called[size] = draft[position] if matching >> 8 * draft[position] & 255 == most else base
        size += (depth > least) & (depth - total <= _GAP_SHARE * depth)
    return called[:size]
