"""Decides which strand each subread was read from."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from gatejax.consensus.molecule import ADAPTER, Subread

# Two scores this near are alike: a few errors in the draft could part them.
_ALIKE_BASES, _ALIKE_SHARE = 20, 0.015


def orient(
    subreads: Sequence[Subread], scores: Float[np.ndarray, "subreads 2"], length: int
) -> Bool[np.ndarray, "subreads"]:
    """Returns whether each subread is a reverse pass of a draft of `length` bases.

    `scores` holds each subread's score against the forward strand and then the reverse one.

    A palindrome, such as a hairpin's, fits both strands alike. But passes alternate, and all of them together say
    whether the odd ones or the even ones are forward.
    """
    forward, reverse = scores.T
    margin, best = reverse - forward, scores.max(1)
    alike = np.abs(margin) < np.minimum(_ALIKE_BASES + _ALIKE_SHARE * best, best / 5)
    if 2 * alike.sum() <= len(alike):
        return margin > 0
    odd = _odd_passes(subreads, length)
    # The subreads of one strand are all even, and come with that strand's draft.
    return np.where(alike, odd == (not odd.any() or margin[odd].sum() >= margin[~odd].sum()), margin > 0)


def _odd_passes(subreads: Sequence[Subread], length: int) -> Bool[np.ndarray, "subreads"]:
    """Returns whether each subread lies an odd number of turns after the first.

    It goes by where each starts in the polymerase read, since a subread may be part of a pass, or several passes, or be
    left out.
    """
    lap, odd = length + len(ADAPTER), np.zeros(len(subreads), bool)
    order = sorted(range(len(subreads)), key=lambda index: subreads[index].start)
    first = subreads[order[0]]
    end = first.start + len(first.bases)
    began, turns = min(first.start, end - length), 0
    for index in order[1:]:
        start = subreads[index].start or end + len(ADAPTER)
        if start - began > 0.8 * lap:
            began, turns = start, turns + round((start - began) / lap)
        odd[index], end = turns % 2, start + len(subreads[index].bases)
    return odd
