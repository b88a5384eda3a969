"""Fills the stretches that a draft lacks.

One edit at a time cannot do it: half of a missing stretch explains the passes little better than none. So the
stretch is copied from a pass, errors and all, and the evidence then corrects it.
"""

from collections.abc import Sequence

import numpy as np

from gatejax.consensus.molecule import Pass
from gatejax.dna.sequences import Bases, reverse_complement

_STEP = 12
_REACH = 3  # Steps. An aligner may spread one long insertion over this many.
_LEAST_PASSES = 4


def fill_gaps(draft: Bases, passes: Sequence[Pass]) -> Bases | None:
    """Returns the draft with the stretches that most passes show added, or None if it lacks none."""
    grid = np.arange(0, len(draft), _STEP)
    if len(passes) < _LEAST_PASSES or len(grid) <= _REACH:
        return None
    cursors = np.array([pass_.cursors(grid, len(draft)) for pass_ in passes])
    lengths = np.abs(cursors[:, _REACH:] - cursors[:, :-_REACH])
    covered = lengths >= 0
    usual = lengths.sum(1, where=covered) / np.maximum(covered.sum(1), 1)
    excess, coverage = lengths - usual[:, None], covered.sum(0)
    # Two thirds of the passes must agree, so that neither bursts nor one strand of a heteroduplex can.
    agreeing = (excess >= 2 + 8 / np.sqrt(np.maximum(coverage, 1))).sum(0)
    found = np.flatnonzero((coverage >= _LEAST_PASSES) & (agreeing >= coverage - coverage // 3))
    if not len(found):
        return None
    witness = np.argsort(excess, axis=0)[coverage // 3, np.arange(len(coverage))]
    agreed = excess[witness, np.arange(len(coverage))]
    pieces, done = [], 0
    for cluster in np.split(found, np.flatnonzero(np.diff(found) > _REACH) + 1):
        step = cluster[agreed[cluster].argmax()]
        source = passes[witness[step]]
        copied = source.subread.bases[slice(*sorted(cursors[witness[step], [step, step + _REACH]].astype(int)))]
        pieces += [draft[done : grid[step]], reverse_complement(copied) if source.reverse else copied]
        done = grid[step + _REACH]
    return np.concatenate([*pieces, draft[done:]])
