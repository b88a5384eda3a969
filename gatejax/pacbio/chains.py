"""Places a read on a template by a chain of exact seeds."""

from typing import NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Int32, Int64

from gatejax.compiled import compiled
from gatejax.sequences import UNKNOWN, Bases

SEED = 10
_MAX_COPIES = 12  # Seeds that the template holds more often are skipped.
# A stretch this long with this many such seeds is a repeat. Satellites of diverged copies have fewer, and must keep
# their rare seeds: those tell the copies apart.
_REPEAT_LENGTH, _REPEAT_SEEDS = 200, 150
# In a rough template, errors break many seeds, and a short unit shows only as seeds that recur nearby. How many of them
# mark a repeat: in a single pass, in the passes' majority, and in an accurate draft, which needs no such rule.
ONE_PASS, VOTED, ACCURATE = 35, 100, _REPEAT_LENGTH + 1
_NEARBY = 48
_LOOK_BACK = 48
_MAX_GAP = 2000  # Between two seeds of a chain, not counting repeats.


Chain: TypeAlias = tuple[Int64[np.ndarray, "anchors 2"], float]


class Index(NamedTuple):
    """A chained hash table of a template's seeds."""

    seeds: Int64[np.ndarray, "length"]
    last: Int32[np.ndarray, "buckets"]  # The last position in each bucket.
    earlier: Int32[np.ndarray, "length"]  # The position before each in its bucket.
    in_repeats: Int64[np.ndarray, "length+1"]  # How many of the positions before each lie in a repeat.


@compiled
def _seeds(bases: Bases) -> Int64[np.ndarray, "length"]:
    """The seed that ends at each base, or -1."""
    seeds, seed, known = np.empty(len(bases), np.int64), 0, 0
    for position, base in enumerate(bases):
        known = 0 if base == UNKNOWN else known + 1
        seed = (seed * 4 + (base & 3)) & (4**SEED - 1)
        seeds[position] = seed if known >= SEED else -1
    return seeds


def shared_seeds(read: Bases, index: Index) -> int:
    return int(np.isin(_seeds(read), index.seeds).sum())


@compiled
def index_seeds(template: Bases, recurring_seeds: int) -> Index:
    seeds = _seeds(template)
    last, earlier = np.full(4 * len(seeds) + 1, -1, np.int32), np.empty(len(seeds), np.int32)
    for position, seed in enumerate(seeds):
        if seed >= 0:
            earlier[position], last[seed % len(last)] = last[seed % len(last)], position
    common, in_repeats = np.zeros(len(seeds) + 1, np.int64), np.zeros(len(seeds) + 1, np.int64)
    for position, seed in enumerate(seeds):
        other, copies = (last[seed % len(last)] if seed >= 0 else -1), 0
        while other >= 0 and copies <= _MAX_COPIES:
            other, copies = earlier[other], copies + (seeds[other] == seed)
        common[position + 1] = common[position] + (copies > _MAX_COPIES)
    recurring = np.zeros(len(seeds) + 1, np.int64)
    for position, seed in enumerate(seeds):
        other = earlier[position] if seed >= 0 else -1
        recurring[position + 1] = recurring[position] + (other >= max(position - _NEARBY, 0) and seeds[other] == seed)
    repeat_end = 0
    for position in range(len(seeds)):
        end = min(position + _REPEAT_LENGTH, len(seeds))
        if common[end] - common[position] >= _REPEAT_SEEDS or recurring[end] - recurring[position] >= recurring_seeds:
            repeat_end = end
        in_repeats[position + 1] = in_repeats[position] + (position < repeat_end)
    return Index(seeds, last, earlier, in_repeats)


@compiled
def best_chain(read: Bases, index: Index, drift_cost: float) -> Chain:
    """The best collinear chain of seeds, as their last bases in (template, read), and about how many bases match.

    It steps over repeats. A rare seed there is mostly an error, which a read's errors match anywhere in the repeat.
    Each base of a long gap costs `drift_cost`.
    """
    seeds, last, earlier, in_repeats = index.seeds, index.last, index.earlier, index.in_repeats
    anchors, count = np.empty((len(read) * _MAX_COPIES + 1, 2), np.int64), 0
    for at, seed in enumerate(_seeds(read)):
        position, copies, usable = (last[seed % len(last)] if seed >= 0 else -1), 0, 0
        while position >= 0 and copies <= _MAX_COPIES:
            if seeds[position] == seed:
                anchors[count + usable, 0], anchors[count + usable, 1] = position, at
                copies, usable = copies + 1, usable + (in_repeats[position + 1] == in_repeats[position])
            position = earlier[position]
        count += usable if copies <= _MAX_COPIES else 0
    scores, links, best = np.empty(count, np.float32), np.empty(count, np.int64), -1
    for here in range(count):
        score, link = float(SEED), -1
        # The best chain so far is always tried, so that it can cross a burst or a repeat full of stray seeds.
        for back in range(min(here, _LOOK_BACK) + (here > 0)):
            other = here - back if back else best
            along, across = anchors[here, 0] - anchors[other, 0], anchors[here, 1] - anchors[other, 1]
            skipped = in_repeats[anchors[here, 0]] - in_repeats[anchors[other, 0]]
            if 0 < along <= _MAX_GAP + skipped and 0 < across <= _MAX_GAP + 1.2 * skipped:
                drift = max(abs(along - across) - skipped // 10, 0)
                cost = min(0.5 * drift, 12 + drift_cost * drift) + 0.02 * (along - skipped)
                offer = scores[other] + min(along, across, SEED) - cost
                if offer > score:
                    score, link = offer, other
                    if along == across == 1 and score >= scores[best]:
                        break
        scores[here], links[here] = score, link
        if best < 0 or score > scores[best]:
            best = here
    chain, size, here = np.empty((count, 2), np.int64), count, best
    while here >= 0:
        size -= 1
        chain[size, 0], chain[size, 1], here = anchors[here, 0], anchors[here, 1], links[here]
    return chain[size:], (float(scores[best]) if count else 0.0)
