"""Finds, in a draft and its passes, the signs that they are not one double-stranded insert."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from gatejax.consensus.align.chains import MAJORITY, index_seeds
from gatejax.consensus.align.tracts import covered, find_tracts
from gatejax.consensus.molecule import Pass
from gatejax.dna.sequences import Bases

_STEP, _REACH = 50, 2  # The strands are compared over stretches of 100 bases.
MOST_DIFFERENCE = 20
_NOISE = 6  # In the lengths of a few passes. Polishing measures the differences that come nearer to the limit.
_ENOUGH_PLACES = 20  # To tell how far apart a ZMW's passes usually lie.


def strands_differ(draft: Bases, passes: Sequence[Pass]) -> bool:
    """Returns whether, somewhere, the passes of one strand hold well over 20 bases more than the other's."""
    length, grid = len(draft), np.arange(0, len(draft), _STEP)
    if len(grid) <= _REACH or len({pass_.reverse for pass_ in passes}) < 2:
        return False
    cursors = np.array([pass_.cursors(grid, length) for pass_ in passes])
    reverse = np.array([pass_.reverse for pass_ in passes])
    lengths = np.abs(cursors[:, _REACH:] - cursors[:, :-_REACH])
    # Only stretches where two passes are well longer than another can qualify.
    ordered, counts = np.sort(lengths, axis=0), np.isfinite(lengths).sum(0)
    places = np.flatnonzero(ordered[counts - 2, np.arange(len(counts))] - ordered[0] > MOST_DIFFERENCE + _NOISE)
    if not len(places):
        return False
    # In a ZMW that is full of bursts, most passes of a strand may have one in the same place.
    lower, upper = (ordered[quarter * counts // 4, np.arange(len(counts))] for quarter in (1, 3))
    spreads = np.sort(np.nan_to_num(upper - lower))
    noise = max(_NOISE, spreads[len(spreads) // 2] if len(spreads) >= _ENOUGH_PLACES else 0)
    for strand in (reverse, ~reverse):
        longer, shorter = lengths[strand][:, places], lengths[~strand][:, places]
        # In a noisy molecule, two passes of a strand can burst in one place.
        seen = (np.isfinite(longer).sum(0) >= 3) & (np.isfinite(shorter).sum(0) >= 2)
        (low, middle), (other, high) = _quantiles(longer[:, seen], 0.2, 0.5), _quantiles(shorter[:, seen], 0.5, 0.8)
        found = places[seen][(middle - other > MOST_DIFFERENCE + noise) & (low - high > 0.7 * (middle - other))]
        if len(found):
            # In a tandem repeat, an alignment may put any difference in length anywhere.
            in_repeats = index_seeds(draft, MAJORITY, covered(find_tracts(draft), length)).in_repeats[grid]
            if (in_repeats[found + _REACH] == in_repeats[found]).any():
                return True
    return False


def _quantiles(values: Float[np.ndarray, "passes places"], *fractions: float) -> Float[np.ndarray, "share places"]:
    """Returns quantiles down each column, ignoring NaN. `np.nanquantile` does the same, but loops in Python."""
    ordered, ranks = np.sort(values, axis=0), np.outer(fractions, np.isfinite(values).sum(0) - 1)
    below, above = (np.take_along_axis(ordered, rank.astype(int), 0) for rank in (np.floor(ranks), np.ceil(ranks)))
    return below + ranks % 1 * (above - below)
