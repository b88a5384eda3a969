"""Decides where an insert starts and ends.

Local alignments say nothing of what lies beyond a draft, and the evidence cannot add a base there. So each end is
called on its own, from all that the subreads hold past a point inside it.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import isnan
from statistics import median_low
from typing import NamedTuple

import numpy as np

from gatejax.consensus.align.subreads import end_to_end
from gatejax.consensus.draft.majority import majority
from gatejax.consensus.hmm.error_model import ErrorModel
from gatejax.consensus.hmm.evidence import converge
from gatejax.consensus.hmm.paths import Paths, lay_out
from gatejax.consensus.molecule import Pass, Subread, joined_stretches
from gatejax.dna.sequences import Bases, encode, reverse_complement

_INSIDE, _SHORT = 30, 300
_MOST_PASSES, _MOST_TAILS = 32, 24
# Added to every tail, so that its last bases are edited like any others.
_CAP = encode("CTGACGTCAGTCGATC")
_UNMEASURED = np.zeros_like(_CAP)
_FORWARD_CAP, _REVERSE_CAP = ((Subread(cap, _UNMEASURED, _UNMEASURED), 0, len(cap)) for cap in (_CAP, 3 - _CAP[::-1]))


class _End(NamedTuple):
    """One end of an insert, read outwards: its bases by majority, and the tails' paths along them and the cap."""

    bases: Bases
    paths: Paths | None = None

    def edited(self, model: ErrorModel) -> Bases:
        """Returns the bases once no edit helps."""
        return converge(self.paths, model, hasty=True)[0].paths.draft[: -len(_CAP)] if self.paths else self.bases


class Ends(NamedTuple):
    """What should stand in place of a draft's first `inside` bases, and of its last."""

    head: _End
    tail: _End
    inside: int

    def can_wait(self, draft: Bases) -> bool:
        """Returns whether the rest of the draft is long, and these ends so like its own that its passes still serve."""
        change = max(abs(len(end.bases) - self.inside) for end in (self.head, self.tail))
        return change <= self.inside // 2 and len(draft) > _SHORT

    def put_on(self, draft: Bases, model: ErrorModel) -> Bases:
        """Returns the draft with these ends, edited under the model."""
        body = draft[self.inside : len(draft) - self.inside]
        return np.concatenate([reverse_complement(self.head.edited(model)), body, self.tail.edited(model)])


class _Tail(NamedTuple):
    """What a subread holds beyond a point, towards one end of the insert."""

    subread: Subread
    start: int
    end: int
    reverse: bool  # Whether it was read from that end inwards.


def call_ends(draft: Bases, passes: Sequence[Pass]) -> Ends:
    """Calls both ends of a draft anew, and extends it if it stops short of where most subreads do."""
    inside, parts = min(_INSIDE, len(draft) // 3), Counter(id(pass_.subread) for pass_ in passes)
    anchors, heads, tails = np.array([inside, len(draft) - inside]), list[_Tail](), list[_Tail]()
    for pass_ in passes[:_MOST_PASSES]:
        subread = pass_.subread
        if parts[id(subread)] > 1:  # What follows a pass in a subread with a missed adapter is the next pass.
            continue
        cursors = pass_.cursors(anchors, len(draft)).tolist()
        for side, cursor, reverse in zip((heads, tails), cursors, (not pass_.reverse, pass_.reverse), strict=True):
            if not isnan(cursor):
                start, end = (0, int(cursor)) if reverse else (int(cursor), len(subread.bases))
                side.append(_Tail(subread, start, end, reverse))
    return Ends(_end(reverse_complement(draft[:inside]), heads), _end(draft[len(draft) - inside :], tails), inside)


def _end(drafted: Bases, tails: list[_Tail]) -> _End:
    """Returns what the tails show in place of the bases that are `drafted`."""
    usual = median_low(tail.end - tail.start for tail in tails) if tails else 0
    tails = sorted(tails, key=lambda tail: abs(tail.end - tail.start - usual))[:_MOST_TAILS]
    tails = [tail for tail in tails if abs(tail.end - tail.start - usual) <= 12 + usual / 5]
    if len(tails) < 2 or not usual:
        return _End(drafted)
    capped, parts = _capped(tails)
    end = capped.bases[: parts[0][1]]
    end = reverse_complement(end) if tails[0].reverse else end
    end = majority(end, end_to_end(end, capped, parts))
    return _End(end[: -len(_CAP)], lay_out(end, end_to_end(end, capped, parts))[0])


def _capped(tails: Sequence[_Tail]) -> tuple[Subread, list[tuple[int, int, bool]]]:
    """Joins the tails into one subread, each with `_CAP` where the insert ends. Also returns its parts."""
    stretches: list[tuple[Subread, int, int]] = []
    for subread, start, end, reverse in tails:
        stretches += [_REVERSE_CAP, (subread, start, end)] if reverse else [(subread, start, end), _FORWARD_CAP]
    edges = pairwise(accumulate((tail.end - tail.start + len(_CAP) for tail in tails), initial=0))
    return joined_stretches(stretches), [(*edge, tail.reverse) for edge, tail in zip(edges, tails, strict=True)]
