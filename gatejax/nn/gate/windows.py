"""What GATE reads: a batch of windows on the passes of a molecule, spaced so that their columns line up."""

from typing import Any, NamedTuple, TypeAlias

from jaxtyping import Float, Int8, UInt8

AnyArray: TypeAlias = Any  # Of NumPy or of JAX. Naming JAX's would import it, which those who cut windows do not need.

SYMBOLS = 5  # Gap, A, C, G, T.
GAP = 0
ABSENT = 5  # In `bases` and `draft`: the pass does not reach this column, or the column is padding.
NO_PASS, FORWARD, REVERSE = 0, 1, 2
INSERTION_RATE, DELETION_RATE, MEAN_LOG_PW, MEAN_LOG_IP = range(4)  # The last axis of `habits`.
VOTE_UNIT = 1 / 20  # The nats that 1 stands for in `votes`.
UNLIKELY = -16.0  # The log-odds of a symbol that the evidence ruled out or never scored.


class Windows(NamedTuple):
    """A batch of windows on a draft and its passes, as GATE reads them.

    Everything is in the draft's orientation. Rows with strand NO_PASS are padding.
    """

    bases: UInt8[AnyArray, "batch passes column"]
    pw: UInt8[AnyArray, "batch passes column"]  # The CodecV1 code plus one; 0 where there is none.
    ip: UInt8[AnyArray, "batch passes column"]
    strand: UInt8[AnyArray, "batch passes"]
    draft: UInt8[AnyArray, "batch column"]
    sn: Float[AnyArray, "batch 4"]
    # The rest is not read by the `paper` preset.
    hidden: UInt8[AnyArray, "batch passes column"]  # Bases inserted before this column that got no column.
    habits: Float[AnyArray, "batch passes 4"]  # The whole pass: insertions and deletions a base, mean log pw and ip.
    evidence: Float[AnyArray, "batch column 5"]  # Each symbol's log-odds against the draft's.
    # Each pass's log-likelihood ratio for each symbol: its part of `evidence`. Every base of a homopolymer repeats
    # the ratios for shortening it (as the gap's) and for lengthening it (as its own symbol's).
    votes: Int8[AnyArray, "batch passes column 5"]
