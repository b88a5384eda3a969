"""Places a read on a template by a chain of seeds: 10-mers that the two share exactly."""

from typing import NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Bool, Int32, Int64

from gatejax.consensus.align.tracts import MAX_PERIOD
from gatejax.dna.sequences import UNKNOWN, Bases
from gatejax.kernels.compiled import compiled, inlined

SEED = 10
_MAX_COPIES = 12  # Seeds that the template holds more often are skipped.
# A stretch this long with this many such seeds is a repeat. Satellites of diverged copies have fewer, and must keep
# their rare seeds: those tell the copies apart.
_REPEAT_LENGTH, _REPEAT_SEEDS = 200, 150
# In a rough template, errors break many seeds, and a repeat shows only as seeds that recur nearby. How many of them
# mark a repeat: in a single pass, in the passes' majority, and in an accurate draft, which needs no such rule.
ONE_PASS, MAJORITY, ACCURATE = 35, 100, _REPEAT_LENGTH + 1
_NEARBY = MAX_PERIOD
_SCATTER = 2654435761  # Knuth's multiplier.
_STEP_COST = 0.02
_SAMPLE_EVERY, _RULED_OUT = 16, 3  # A strand is ruled out if the other has so many times its seeds.
_LOOK_BACK = 48
_MAX_GAP = 2000  # Between two seeds of a chain, not counting repeats.


# An anchor is the last base of a shared seed, as a position in the template and one in the read.
IN_TEMPLATE, IN_READ = 0, 1
Chain: TypeAlias = tuple[Int64[np.ndarray, "anchors 2"], float]  # The anchors in order, and the chain's score.
_KEY, _LAST_POSITION = 0, 1  # The columns of `Index.table`.


class Index(NamedTuple):
    """A hash table of a template's seeds, with linear probing."""

    table: Int32[np.ndarray, "slot 2"]  # A seed and its last position, or -1 twice.
    earlier: Int32[np.ndarray, "length"]  # The position of the same seed before each, or -1.
    in_repeats: Int64[np.ndarray, "length+1"]  # How many of the positions before each lie in a repeat.
    is_common: Bool[np.ndarray, "length"]  # Whether the seed there has more than _MAX_COPIES.
    distinct: int  # How many different seeds there are.


@compiled
def _seeds(bases: Bases) -> Int64[np.ndarray, "length"]:
    """Returns the seed that ends at each base, or -1 where there is none."""
    seeds, seed, known = np.empty(len(bases), np.int64), 0, 0
    for position, base in enumerate(bases):
        known = 0 if base == UNKNOWN else known + 1
        seed = (seed * 4 + (base & 3)) & (4**SEED - 1)
        seeds[position] = seed if known >= SEED else -1
    return seeds


@inlined
def _slot_of(table: Int32[np.ndarray, "slot 2"], seed: int) -> int:
    """Returns the slot that holds a seed, or the empty one where it would go."""
    slot = seed * _SCATTER >> 12 & len(table) - 1
    while table[slot, _KEY] != seed and table[slot, _KEY] >= 0:
        slot = slot + 1 & len(table) - 1
    return slot


@compiled
def _last_copies(wanted: Int64[np.ndarray, "read"], table: Int32[np.ndarray, "slot 2"]) -> Int32[np.ndarray, "read"]:
    """Returns each seed's last position in the template, or -1 if the template lacks it."""
    found = np.empty(len(wanted), np.int32)
    for at in range(len(wanted)):
        found[at] = table[_slot_of(table, wanted[at]), _LAST_POSITION]
    return found


def shared_seeds(read: Bases, index: Index) -> int:
    """Counts the read's seeds that the indexed template holds anywhere."""
    return int(np.count_nonzero(_last_copies(_seeds(read), index.table) >= 0))


@compiled
def index_seeds(template: Bases, recurring_seeds: int, in_tracts: Bool[np.ndarray, "length"]) -> Index:
    """Indexes a template's seeds, and marks its repeats.

    `recurring_seeds` is `ONE_PASS`, `MAJORITY` or `ACCURATE`, by how rough the template is. Bases that are `in_tracts`
    count as a repeat, whatever their seeds show.
    """
    seeds = _seeds(template)
    table, earlier = (
        np.full((4 << int(np.log2(len(seeds) + 1) + 1), 2), -1, np.int32),
        np.full(len(seeds), -1, np.int32),
    )
    copies, recurring = np.zeros(len(seeds), np.int64), np.zeros(len(seeds) + 1, np.int64)
    for position, seed in enumerate(seeds):
        if seed >= 0:
            slot = _slot_of(table, seed)
            earlier[position] = table[slot, _LAST_POSITION]
            table[slot, _KEY], table[slot, _LAST_POSITION] = seed, position
            copies[position] = 1 + (copies[earlier[position]] if earlier[position] >= 0 else 0)  # Up to here.
        recurring[position + 1] = recurring[position] + (earlier[position] >= max(position - _NEARBY, 0))
    is_common = (copies[_last_copies(seeds, table)] > _MAX_COPIES) & (seeds >= 0)
    common, in_repeats = np.zeros(len(seeds) + 1, np.int64), np.zeros(len(seeds) + 1, np.int64)
    common[1:] = np.cumsum(is_common)
    repeat_end = 0
    for position in range(len(seeds)):
        end = min(position + _REPEAT_LENGTH, len(seeds))
        if common[end] - common[position] >= _REPEAT_SEEDS or recurring[end] - recurring[position] >= recurring_seeds:
            repeat_end = end
        in_repeats[position + 1] = in_repeats[position] + (position < repeat_end or in_tracts[position])
    return Index(table, earlier, in_repeats, is_common, (copies == 1).sum())


@compiled
def best_chains(read: Bases, forward: Index, reverse: Index, drift_cost: float) -> tuple[Chain, Chain]:
    """Returns the read's best chain on each strand, or an empty one where a sample of seeds rules that out."""
    seeds = _seeds(read)
    sample = seeds[::_SAMPLE_EVERY].copy()
    forward_hits, reverse_hits = [
        np.count_nonzero(_last_copies(sample, index.table) >= 0) for index in (forward, reverse)
    ]
    return (
        _best_chain(seeds[:0] if reverse_hits > _RULED_OUT * (forward_hits + 5) else seeds, forward, drift_cost),
        _best_chain(seeds[:0] if forward_hits > _RULED_OUT * (reverse_hits + 5) else seeds, reverse, drift_cost),
    )


@compiled
def _best_chain(seeds: Int64[np.ndarray, "read"], index: Index, drift_cost: float) -> Chain:
    """Returns the best collinear chain of anchors, and its score, which is about how many bases match.

    Anchors are in the order of the read. For an earlier one that lies `along` template bases and `across` read bases
    back, with `scores` of shape [anchors]:

        scores[here] = max(SEED, max over earlier of scores[earlier] + min(along, across, SEED) - cost)

    The cost grows with the distance and with the drift, |along - across|. Each base of a long drift costs `drift_cost`.

    The chain steps over repeats. A rare seed there is mostly an error, which a read's errors match anywhere in the
    repeat.
    """
    table, earlier, in_repeats, is_common, _ = index
    anchors, count = np.empty((len(seeds) * _MAX_COPIES + 1, 2), np.int32), 0
    found, placed = _last_copies(seeds, table), 0
    for at in range(len(found)):
        position, before = found[at], count
        while position >= 0 and not is_common[position]:
            anchors[count, IN_TEMPLATE], anchors[count, IN_READ] = position, at
            count += in_repeats[position + 1] == in_repeats[position]
            position = earlier[position]
        placed += count > before
    scores, links, best = np.empty(count, np.float32), np.empty(count, np.int64), -1
    crowded = count > 1.25 * placed
    for here in range(count):
        score, link = float(SEED), -1
        # Where seeds have many places, as in a satellite, one that carries on a match looks no further back.
        for other in range(here - 1 if crowded else -1, -1, -1):
            if anchors[other, IN_READ] < anchors[here, IN_READ] - 1:
                break
            if (
                anchors[other, IN_READ] < anchors[here, IN_READ]
                and anchors[other, IN_TEMPLATE] == anchors[here, IN_TEMPLATE] - 1
            ):
                score, link = scores[other] + 1 - _STEP_COST, other
        # The best chain so far is always tried, so that it can cross a burst or a repeat full of stray seeds.
        for back in range((here > 0) + (min(here, _LOOK_BACK) if link < 0 else 0)):
            other = here - back if back else best
            if scores[other] + SEED <= score:
                continue
            along = anchors[here, IN_TEMPLATE] - anchors[other, IN_TEMPLATE]
            across = anchors[here, IN_READ] - anchors[other, IN_READ]
            skipped = in_repeats[anchors[here, IN_TEMPLATE]] - in_repeats[anchors[other, IN_TEMPLATE]]
            if 0 < along <= _MAX_GAP + skipped and 0 < across <= _MAX_GAP + 1.2 * skipped:
                drift = max(abs(along - across) - skipped // 10, 0)
                cost = min(0.5 * drift, 12 + drift_cost * drift) + _STEP_COST * (along - skipped)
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
        chain[size, IN_TEMPLATE], chain[size, IN_READ] = anchors[here, IN_TEMPLATE], anchors[here, IN_READ]
        here = links[here]
    return chain[size:], (float(scores[best]) if count else 0.0)
