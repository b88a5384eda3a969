"""Computes ccs's `ac` and `ma` tags, which say whether each end of a ZMW's insert had its adapter."""

from array import array
from collections.abc import Sequence

from gatejax.consensus.molecule import (
    ADAPTER_AFTER,
    ADAPTER_BEFORE,
    BAD_ADAPTER_AFTER,
    BAD_ADAPTER_BEFORE,
    FULL_PASS,
    Pass,
)
from gatejax.io.tags import Tag

_START, _END = 0, 1
_LEAST_REACH = 50  # Bases by which a pass may stop short of an end, however short the insert.


def adapter_tags(passes: Sequence[Pass], length: int) -> list[Tag]:
    """Returns `ac` and `ma` for a draft of `length` bases, from its subreads' `cx`, or no tags if they have none.

    As in ccs, an adapter counts once for the pass before it and once for the pass after it.
    """
    if all(pass_.subread.flanks is None for pass_ in passes):
        return []
    offsets: dict[int, list[int]] = {}
    for pass_ in passes:
        offsets.setdefault(id(pass_.subread), []).append(pass_.offset)
    detected, missing, reach = [0, 0], [0, 0], max((1 - FULL_PASS) * length, _LEAST_REACH)
    for pass_ in passes:
        flanks, siblings = pass_.subread.flanks or 0, offsets[id(pass_.subread)]
        before, after = (_END, _START) if pass_.reverse else (_START, _END)
        # `cx` describes the two ends of a subread, which may hold several passes, or stop at a false adapter.
        for side, outermost, gap, called, bad in [
            (before, min(siblings), pass_.start, ADAPTER_BEFORE, BAD_ADAPTER_BEFORE),
            (after, max(siblings), length - pass_.start - pass_.span, ADAPTER_AFTER, BAD_ADAPTER_AFTER),
        ]:
            if pass_.offset == outermost and gap <= reach and flanks & (called | bad):
                (missing if flanks & bad else detected)[side] += 1
    counts = array("i", [detected[_START], missing[_START], detected[_END], missing[_END]])
    lacking = sum(1 << side for side in (_START, _END) if missing[side] > detected[side])
    return [("ac", counts, None), ("ma", lacking, "i")]
