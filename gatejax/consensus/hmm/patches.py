"""The records for a stretch that is called as a whole: its new bases, or the errors that are expected in it."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from gatejax.dna.sequences import Bases

_MOST_ERROR = 0.5  # For one base.


class Uncertainty(NamedTuple):
    """The errors expected in the repeat `draft[start:end]`, because its length or its strand is uncertain."""

    start: int
    end: int
    errors: float
    difference: int = 0  # The bases by which the strands differ, if it is clear that they do.


class Patch(NamedTuple):
    """Bases that take the place of `draft[start:end]` in the read. The network does not see them."""

    start: int
    end: int
    bases: Bases
    errors: Float[np.ndarray, "length"]  # Each base's error probability, apart from `ambiguity`.
    ambiguity: Float[np.ndarray, "length"]  # What is added to it for not knowing a repeat's length, or the strand.
    difference: int = 0  # As in `Uncertainty`: for several sites, the greatest difference in length, at least 1.


def charge(errors: Float[np.ndarray, "length"], position: int, amount: float) -> None:
    """Adds expected errors at a position, and at as many of its neighbours as are needed to hold them."""
    count = min(max(int(np.ceil(amount / _MOST_ERROR)), 1), len(errors))
    start = min(max(position - count // 2, 0), len(errors) - count)
    errors[start : start + count] += amount / max(count, 1)
