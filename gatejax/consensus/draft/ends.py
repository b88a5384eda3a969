"""Decides where an insert starts and ends.

Local alignments say nothing of what lies beyond a draft, and the evidence cannot add a base there. So each end is
called on its own, from all that the subreads hold past a point inside it.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import median_low

import numpy as np

from gatejax.consensus.align.subreads import end_to_end
from gatejax.consensus.draft.majority import majority
from gatejax.consensus.hmm.error_model import ErrorModel
from gatejax.consensus.hmm.evidence import converge
from gatejax.consensus.hmm.paths import lay_out
from gatejax.consensus.molecule import Pass, Subread
from gatejax.dna.sequences import Bases, encode, reverse_complement

_INSIDE = 30
_MOST_TAILS = 24
# Added to every tail, so that its last bases are edited like any others.
_CAP = encode("CTGACGTCAGTCGATC")


def settle_ends(draft: Bases, passes: Sequence[Pass], prior: ErrorModel) -> Bases:
    """Also extends a draft that stops short of where most subreads do."""
    inside = min(_INSIDE, len(draft) // 3)
    parts = Counter(id(one.subread) for one in passes)
    # What follows a pass in a subread with a missed adapter is the next pass.
    whole = [one for one in passes if parts[id(one.subread)] == 1]
    head = _end(reverse_complement(draft), [one.flipped() for one in whole], inside, prior)
    body = draft[inside : len(draft) - inside]
    return np.concatenate([reverse_complement(head), body, _end(draft, whole, inside, prior)])


def _end(draft: Bases, passes: Sequence[Pass], inside: int, prior: ErrorModel) -> Bases:
    """What should stand in place of the draft's last `inside` bases."""
    anchor, tails = len(draft) - inside, []
    for one in passes:
        if not np.isnan(cursor := one.cursors(np.array([anchor]), len(draft))[0]):
            tails.append((one.subread[: int(cursor)] if one.reverse else one.subread[int(cursor) :], one.reverse))
    usual = median_low(len(tail.bases) for tail, _ in tails) if tails else 0
    tails.sort(key=lambda pair: abs(len(pair[0].bases) - usual))
    capped = [(_capped(*pair), pair[1]) for pair in tails if abs(len(pair[0].bases) - usual) <= 12 + usual / 5]
    if len(capped) < 2 or not usual:
        return draft[anchor:]

    def aligned(template: Bases) -> list[Pass]:
        return [end_to_end(template, *pair) for pair in capped[:_MOST_TAILS]]

    first, reverse = capped[0]
    end = reverse_complement(first.bases) if reverse else first.bases
    end = majority(end, aligned(end))
    return converge(lay_out(end, aligned(end))[0], prior)[0].paths.draft[: -len(_CAP)]


def _capped(tail: Subread, reverse: bool) -> Subread:
    unmeasured = np.zeros_like(_CAP)
    cap = Subread(reverse_complement(_CAP) if reverse else _CAP, unmeasured, unmeasured)
    first, second = (cap, tail) if reverse else (tail, cap)
    return Subread(np.append(first.bases, second.bases), np.append(first.pw, second.pw), np.append(first.ip, second.ip))
