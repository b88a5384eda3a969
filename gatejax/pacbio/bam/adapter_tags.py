"""ccs's `ac` and `ma` tags, which say whether each end of a molecule had its adapter."""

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
    """`ac` and `ma` for a draft of `length`, from the `cx` of its passes' subreads; neither, if those have no `cx`.

    As in ccs, an adapter counts once for the pass before it and once for the pass after it.
    """
    if all(one.subread.flanks is None for one in passes):
        return []
    offsets: dict[int, list[int]] = {}
    for one in passes:
        offsets.setdefault(id(one.subread), []).append(one.offset)
    detected, missing, reach = [0, 0], [0, 0], max((1 - FULL_PASS) * length, _LEAST_REACH)
    for one in passes:
        flanks, siblings = one.subread.flanks or 0, offsets[id(one.subread)]
        before, after = (_END, _START) if one.reverse else (_START, _END)
        # `cx` describes the two ends of a subread, which may hold several passes, or stop at a false adapter.
        for side, outermost, gap, called, bad in [
            (before, min(siblings), one.start, ADAPTER_BEFORE, BAD_ADAPTER_BEFORE),
            (after, max(siblings), length - one.start - one.span, ADAPTER_AFTER, BAD_ADAPTER_AFTER),
        ]:
            if one.offset == outermost and gap <= reach and flanks & (called | bad):
                (missing if flanks & bad else detected)[side] += 1
    counts = array("i", [detected[_START], missing[_START], detected[_END], missing[_END]])
    lacking = sum(1 << side for side in (_START, _END) if missing[side] > detected[side])
    return [("ac", counts, None), ("ma", lacking, "i")]
