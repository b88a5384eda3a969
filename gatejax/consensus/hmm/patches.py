"""What the evidence says of a stretch of the draft as a whole, beside its scores for single edits."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from gatejax.dna.sequences import Bases

_MOST_ERROR = 0.5  # For one base.


class Doubt(NamedTuple):
    """The errors that are expected in `draft[start:end]`, a repeat, for not knowing its length or its strand."""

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
    difference: int = 0  # As in `Doubt`: for several sites, the greatest difference in length, and at least 1.


def charge(errors: Float[np.ndarray, "length"], position: int, amount: float) -> None:
    """Adds expected errors at a position, and at as many of its neighbours as are needed to hold them."""
    count = min(max(int(np.ceil(amount / _MOST_ERROR)), 1), len(errors))
    start = min(max(position - count // 2, 0), len(errors) - count)
    errors[start : start + count] += amount / max(count, 1)
