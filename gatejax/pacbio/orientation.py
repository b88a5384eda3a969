"""Which strand each subread was read from."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from gatejax.pacbio.molecule import ADAPTER, Subread

_ALIKE = 0.8  # The least ratio of two scores at which they cannot be trusted to differ.


def orient(
    subreads: Sequence[Subread], scores: Float[np.ndarray, "subreads 2"], length: int
) -> Bool[np.ndarray, "subreads"]:
    """Whether each is a reverse pass, given its scores against the two strands of a draft of `length`.

    A palindrome, such as a hairpin's, fits both strands alike. But passes alternate, and all of them together say
    whether the odd ones or the even ones are forward.
    """
    margin = scores[:, 1] - scores[:, 0]
    alike = scores.min(1) > _ALIKE * scores.max(1)
    if 2 * alike.sum() <= len(alike):
        return margin > 0
    order = np.argsort([one.start for one in subreads], kind="stable")
    starts, sizes = np.array([(subreads[index].start, len(subreads[index].bases)) for index in order]).T
    # Passes may hide in a subread whose adapter was missed, or in a gap where subreads were left out.
    lap, gaps = length + len(ADAPTER), np.diff(starts) - sizes[:-1] - len(ADAPTER)
    turns = np.maximum(np.rint(sizes[:-1] / lap), 1) + np.maximum(np.rint(gaps / lap), 0)
    odd = np.zeros(len(order), bool)
    odd[order[1:]] = np.cumsum(turns) % 2 == 1
    return np.where(alike, odd == (margin[odd].sum() >= margin[~odd].sum()), margin > 0)
