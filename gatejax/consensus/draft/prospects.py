"""Judges, from a rough draft's alignments alone, whether a ZMW could give a read of the quality that is wanted."""

from math import log

from gatejax.consensus.align.tracts import find_tracts
from gatejax.consensus.draft.backbone import Consensus

# A pass is worth the log of this over its gaps for each base. Summed over the passes, that predicts a read's quality.
_WORTHLESS = 0.3
# The least worth of a read that reached Q20 was 5.9, among 735 real and simulated ZMWs of up to 16 subreads. It rose by
# 0.4 for each point of quality above that, and fell by about 1 for each point below.
_AT_Q20, _FOR_EACH_ABOVE, _FOR_EACH_BELOW = 5.0, 0.25, 1.0
_LUCK = 1000  # Bases. A short read may by chance have few doubtful places.


def is_hopeless(rough: Consensus, min_quality: float) -> bool:
    """Returns whether the passes are too few and too noisy for the read to reach `min_quality`, by a wide margin.

    Bases that did not align count as if they had, since they may to a better draft. A ZMW with a tandem repeat is never
    hopeless: its alignments say too little.
    """
    slope = _FOR_EACH_ABOVE if min_quality > 20 else _FOR_EACH_BELOW
    needed = (_AT_Q20 + slope * (min_quality - 20)) * min(len(rough.draft) / _LUCK, 1) ** 0.25
    if needed <= 0 or not rough.passes:
        return False
    worth = sum(pass_.span * max(log(_WORTHLESS * pass_.span / (len(pass_.cigar) / 2)), 0) for pass_ in rough.passes)
    aligned, bases = sum(pass_.size for pass_ in rough.passes), sum(len(subread.bases) for subread in rough.subreads)
    return worth * bases / aligned < needed * len(rough.draft) and not find_tracts(rough.draft)
