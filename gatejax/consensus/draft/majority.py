"""Calls a quick consensus by majority. It mends most errors of a single pass, and drops its bursts whole."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int64

from gatejax.consensus.hmm.paths import MAX_INSERTION, Paths, coverage_of, lay_out
from gatejax.consensus.hmm.pileup import Pileup, base_at, pile_up
from gatejax.consensus.molecule import END, START, Pass
from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled

# Under a half, since alignments scatter the passes that agree on a gap over neighbouring columns.
_GAP_SHARE = 0.45


def majority(draft: Bases, passes: Sequence[Pass]) -> Bases:
    """Returns the bases that most passes show along the draft.

    Stretches that few of the passes reach are dropped, since they are errors of the draft's own.
    """
    paths, _ = lay_out(draft, passes)
    coverage = coverage_of(paths)
    return _call(paths, pile_up(paths), coverage, max(np.percentile(coverage, 75) / 3, 0.5))


@compiled
def _call(paths: Paths, pileup: Pileup, coverage: Int64[np.ndarray, "length"], least: float) -> Bases:
    """Calls the commonest base or gap of each column, leaving out positions that at most `least` passes cover."""
    draft, observations = paths.draft, paths.observations
    # For each position: the bases in each slot of the insertion before it, then those that match it.
    counts = np.zeros((len(draft), MAX_INSERTION + 1, 4), np.uint8)
    for row, reverse in enumerate(paths.reverse):
        for position in range(pileup.spans[row, START], pileup.spans[row, END]):
            cursor, inserted = pileup.cursor[row, position], pileup.inserted[row, position]
            for slot in range(min(inserted, MAX_INSERTION)):
                counts[position, slot, base_at(observations, cursor - inserted + slot, reverse)] += 1
            if not pileup.missing[row, position]:
                counts[position, MAX_INSERTION, base_at(observations, cursor, reverse)] += 1
    called, size = np.empty(len(draft) * (MAX_INSERTION + 1), np.uint8), 0
    for position, depth in enumerate(coverage):
        if depth <= least:
            continue
        for slot in range(MAX_INSERTION):
            if counts[position, slot].sum() <= max(_GAP_SHARE * depth, 1):
                break
            called[size], size = counts[position, slot].argmax(), size + 1
        matching = counts[position, MAX_INSERTION]
        if depth - matching.sum() <= _GAP_SHARE * depth:
            called[size], size = (
                draft[position] if matching[draft[position]] == matching.max() else matching.argmax(),
                size + 1,
            )
    return called[:size].copy()
