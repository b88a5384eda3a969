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
    """Returns the draft with both ends called anew, and extended if it stops short of where most subreads do."""
    inside = min(_INSIDE, len(draft) // 3)
    parts = Counter(id(pass_.subread) for pass_ in passes)
    # What follows a pass in a subread with a missed adapter is the next pass.
    whole = [pass_ for pass_ in passes if parts[id(pass_.subread)] == 1]
    head = _end(reverse_complement(draft), [pass_.flipped() for pass_ in whole], inside, prior)
    body = draft[inside : len(draft) - inside]
    return np.concatenate([reverse_complement(head), body, _end(draft, whole, inside, prior)])


def _end(draft: Bases, passes: Sequence[Pass], inside: int, prior: ErrorModel) -> Bases:
    """Returns the bases that should stand in place of the draft's last `inside` bases."""
    anchor, tails = len(draft) - inside, []
    for pass_ in passes:
        if not np.isnan(cursor := pass_.cursors(np.array([anchor]), len(draft))[0]):
            tails.append(
                (pass_.subread[: int(cursor)] if pass_.reverse else pass_.subread[int(cursor) :], pass_.reverse)
            )
    usual = median_low(len(tail.bases) for tail, _ in tails) if tails else 0
    tails.sort(key=lambda pair: abs(len(pair[0].bases) - usual))
    capped = [
        (_capped(tail, reverse), reverse) for tail, reverse in tails if abs(len(tail.bases) - usual) <= 12 + usual / 5
    ]
    if len(capped) < 2 or not usual:
        return draft[anchor:]

    def aligned(template: Bases) -> list[Pass]:
        return [end_to_end(template, *pair) for pair in capped[:_MOST_TAILS]]

    first, reverse = capped[0]
    end = reverse_complement(first.bases) if reverse else first.bases
    end = majority(end, aligned(end))
    paths, _ = lay_out(end, aligned(end))
    evidence, _ = converge(paths, prior)
    return evidence.paths.draft[: -len(_CAP)]


def _capped(tail: Subread, reverse: bool) -> Subread:
    """Returns the tail of a subread with `_CAP` added where the insert ends."""
    unmeasured = np.zeros_like(_CAP)
    cap = Subread(reverse_complement(_CAP) if reverse else _CAP, unmeasured, unmeasured)
    first, second = (cap, tail) if reverse else (tail, cap)
    return Subread(np.append(first.bases, second.bases), np.append(first.pw, second.pw), np.append(first.ip, second.ip))
