"""Places reads on a template by chains of anchors: stretches of 10 bases or more that the two share exactly."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int32, Int64, UInt8

from gatejax.consensus.align.tracts import MAX_PERIOD
from gatejax.consensus.molecule import END, START
from gatejax.dna.sequences import UNKNOWN, Bases, strand_base
from gatejax.kernels.compiled import compiled, inlined, unsigned, widen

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
_RULED_OUT = 3  # A strand is ruled out if the other has so many times its seeds.
_STEP_COST = 0.02
_LOOK_BACK, _BAND_BITS = 8, 5
_OVERHANG_COST, _MOST_OVERHANG_COST, _SEVERAL_PASSES = 0.2, 60.0, 1.5
_MAX_GAP = 2000  # Between two anchors of a chain, not counting repeats.
_NO_ANCHOR, _ONLY_COPY, _ONE_OF_FEW = range(3)  # What a template's seed is good for.

# The columns of an array of anchors: where each ends in the template and in the read, and its length.
IN_TEMPLATE, IN_READ, SHARED = range(3)


class Index(NamedTuple):
    """A hash table of a template's seeds, with linear probing. A seed's position is that of its last base."""

    seeds: Int32[np.ndarray, "length"]  # Packed at two bits a base, or -1 where there is none.
    table: Int32[np.ndarray, "slot"]  # A seed's last position, or -1.
    earlier: Int32[np.ndarray, "length"]  # The position of the same seed before each, or -1.
    use: UInt8[np.ndarray, "length+1"]  # Whether the seed there may anchor a read, and is alone in that.
    usable: UInt8[np.ndarray, "seed/8"]  # A bit for each possible seed: whether it may anchor a read anywhere.
    in_repeats: Int64[np.ndarray, "length+1"]  # How many of the positions before each lie in a repeat.
    distinct: int  # How many different seeds there are.


class Chains(NamedTuple):
    """The best chain of each read on each strand. Its anchors are in order, and on that strand."""

    scores: Float[np.ndarray, "reads strand"]  # About how many bases match.
    extents: Int64[np.ndarray, "reads strand 2"]  # The range of each chain's rows in `anchors`.
    anchors: Int32[np.ndarray, "anchors 3"]


@inlined
def _slot_of(table: Int32[np.ndarray, "slot"], seeds: Int32[np.ndarray, "length"], seed: int) -> int:
    """Returns the slot that holds a seed, or the empty one where it would go."""
    slot = seed * _SCATTER >> 12 & len(table) - 1
    while table[unsigned(slot)] >= 0 and seeds[unsigned(table[unsigned(slot)])] != seed:
        slot = slot + 1 & len(table) - 1
    return unsigned(slot)


@compiled
def index_seeds(template: Bases, recurring_seeds: int, in_tracts: Bool[np.ndarray, "length"]) -> Index:
    """Indexes a template's seeds, and marks its repeats.

    `recurring_seeds` is `ONE_PASS`, `MAJORITY` or `ACCURATE`, by how rough the template is. Bases that are `in_tracts`
    count as a repeat, whatever their seeds show.
    """
    length, slots, seed, known, distinct = len(template), 16, 0, 0, 0
    while slots < 6 * length:
        slots *= 2
    table, seeds, earlier = np.empty(slots, np.int32), np.empty(length, np.int32), np.empty(length, np.int32)
    copies = np.empty(length, np.int32)  # Of each seed: first up to that position, and then in all.
    for slot in range(slots):
        table[slot] = -1
    for position in range(length):
        known = 0 if template[position] == UNKNOWN else known + 1
        seed, previous = (seed << 2 | template[position] & 3) & 4**SEED - 1, -1
        seeds[position] = seed if known >= SEED else -1
        if known >= SEED:
            slot = _slot_of(table, seeds, seed)
            previous, table[slot] = table[slot], position
        earlier[position], copies[position] = previous, 1 + copies[previous] if previous >= 0 else known >= SEED
        distinct += copies[position] == 1
    for position in range(length - 1, -1, -1):
        if earlier[position] >= 0:
            copies[earlier[position]] = copies[position]
    use, usable = np.zeros(length + 1, np.uint8), np.zeros(4**SEED // 8, np.uint8)
    in_repeats, common, recurring, repeat_end = np.zeros(length + 1, np.int64), 0, 0, 0
    for position in range(1 - _REPEAT_LENGTH, length):  # The counts are of the stretch that starts here.
        entering, here = position + _REPEAT_LENGTH - 1, unsigned(position)
        if entering < length:
            common += copies[unsigned(entering)] > _MAX_COPIES
            recurring += earlier[unsigned(entering)] >= max(entering - _NEARBY, 0)
        if position >= 0:
            repeat_end = entering + 1 if common >= _REPEAT_SEEDS or recurring >= recurring_seeds else repeat_end
            in_repeat = position < repeat_end or in_tracts[here]
            in_repeats[unsigned(position + 1)] = in_repeats[here] + in_repeat
            if 0 < copies[here] <= _MAX_COPIES and not in_repeat:
                use[here] = _ONLY_COPY if copies[here] == 1 else _ONE_OF_FEW
                usable[unsigned(seeds[here] >> 3)] |= 1 << (seeds[here] & 7)
            common -= copies[here] > _MAX_COPIES
            recurring -= earlier[here] >= max(position - _NEARBY, 0)
    return Index(seeds, table, earlier, use, usable, in_repeats, distinct)


def shared_seeds(read: Bases, index: Index) -> int:
    """Counts the read's different seeds that the indexed template holds anywhere."""
    seeds = np.convolve(read & 3, 4 ** np.arange(SEED))[SEED - 1 : len(read)]
    return len(set(seeds.tolist()).intersection(index.seeds.tolist()))


@inlined
def _find_hits(read: Bases, index: Index, in_a_row: int, hits: Int64[np.ndarray, "strand room"]) -> tuple[int, int]:
    """Writes the seeds of a read, and of its reverse complement, that start so many usable seeds in a row.

    Each is packed under its position. Those of the reverse complement are in reverse order. Returns their numbers.
    """
    usable, forward, reverse, forward_run, reverse_run, forward_count, reverse_count = index.usable, 0, 0, 0, 0, 0, 0
    back, full = in_a_row - 1, (1 << in_a_row) - 1
    for at in range(len(read)):
        forward, reverse = forward << 2 | read[at] & 3, reverse >> 2 | 3 - (read[at] & 3) << 2 * SEED - 2
        seed = forward & 4**SEED - 1
        forward_run = (forward_run << 1 | usable[unsigned(seed >> 3)] >> (seed & 7) & (at >= SEED - 1)) & full
        reverse_run = (reverse_run << 1 | usable[unsigned(reverse >> 3)] >> (reverse & 7) & (at >= SEED - 1)) & full
        hits[0, unsigned(forward_count)] = at - back << 2 * SEED | forward >> 2 * back & 4**SEED - 1
        hits[1, unsigned(reverse_count)] = len(read) + SEED - 2 - at << 2 * SEED | reverse
        forward_count, reverse_count = forward_count + (forward_run == full), reverse_count + (reverse_run == full)
    return forward_count, reverse_count


@inlined
def _find_anchors(
    read: Bases,
    strand: int,
    index: Index,
    hits: Int64[np.ndarray, "strand room"],
    found: int,
    anchors: Int32[np.ndarray, "room 3"],
) -> int:
    """Writes the anchors that the hits of one strand of a read start, in order, and returns their number."""
    seeds, use, count, done = index.seeds, index.use, 0, 0
    for hit in range(found):
        packed = hits[strand, unsigned(found - 1 - hit if strand else hit)]
        at, seed = packed >> 2 * SEED, packed & 4**SEED - 1
        position = index.table[_slot_of(index.table, seeds, seed)] if at >= done else -1
        while position >= 0:
            previous = unsigned(position - 1)
            goes_on = (
                at >= SEED and use[previous] and seeds[previous] >> 2 * SEED - 2 == strand_base(read, strand, at - SEED)
            )
            if use[unsigned(position)] and not goes_on:
                more, uses = 1, use[unsigned(position)]
                while at + more < len(read) and use[unsigned(position + more)]:
                    if seeds[unsigned(position + more)] & 3 != strand_base(read, strand, at + more):
                        break
                    more, uses = more + 1, uses | use[unsigned(position + more)]
                anchors[count, IN_TEMPLATE], anchors[count, IN_READ] = position + more, at + more
                anchors[count, SHARED], count = SEED + more - 1, count + 1
                done = at + more if uses == _ONLY_COPY else done  # Then its other seeds can start no anchor.
            position = index.earlier[unsigned(position)]
    return count


@inlined
def _overhang_cost(in_read: int, in_template: int, most: float) -> float:
    """Returns the cost of ending a chain so many bases from that end of the read, and of the template.

    A subread seldom goes on past the end of its insert. In a satellite, one that seems to has slipped by a copy.
    """
    return min(_OVERHANG_COST * max(in_read - 1.15 * in_template - 50, 0.0), most)


@compiled
def best_chains(
    bases: Bases, ranges: Int64[np.ndarray, "reads 2"], index: Index, least: int, drift_cost: float
) -> Chains:
    """Returns the best collinear chain of anchors for each range of `bases`, on each strand of the template.

    Anchors have at `least` so many bases. A strand with far fewer seeds than the other gets an empty chain.

    For an earlier anchor that ends `along` template bases and `across` read bases back, with `scores` of [anchors]:

        scores[here] = max(length, max over earlier of scores[earlier] + min(along, across, length) - cost)

    The cost grows with the distance and with the drift, |along - across|. Each base of a long drift costs `drift_cost`.

    The chain steps over repeats. A rare seed there is mostly an error, which a read's errors match anywhere in the
    repeat.
    """
    longest, total, size, in_repeats = 0, 0, 0, index.in_repeats
    for number in range(len(ranges)):
        longest = max(longest, ranges[number, END] - ranges[number, START])
        total += ranges[number, END] - ranges[number, START]
    best_scores, extents = np.zeros((len(ranges), 2)), np.empty((len(ranges), 2, 2), np.int64)
    chained, anchors = np.empty((2 * total, 3), np.int32), np.empty((longest * _MAX_COPIES, 3), np.int32)
    hits, found = np.empty((2, longest + 1), np.int64), (0, 0)
    scores, links = np.empty(len(anchors)), np.empty(len(anchors), np.int64)
    leaders = np.empty((len(index.seeds) + longest >> _BAND_BITS) + 3, np.int64)  # For each band of diagonals.
    for task in range(2 * len(ranges)):
        number, strand = task >> 1, task & 1
        read = bases[ranges[number, START] : ranges[number, END]]
        found, length = found if strand else _find_hits(read, index, least - SEED + 1, hits), len(read)
        wanted = found[strand] if found[1 - strand] <= _RULED_OUT * (found[strand] + SEED) else 0
        count, best, last, most = _find_anchors(read, strand, index, hits, wanted, anchors), -1, -1, -np.inf
        # A subread of several passes must overhang, and a short template has no room for copies.
        slip = min(_MOST_OVERHANG_COST, 0.02 * length) if length < _SEVERAL_PASSES * len(index.seeds) else 0.0
        for band in range((len(index.seeds) + length >> _BAND_BITS) + 3):
            leaders[band] = -1
        for here in range(count):
            end, read_end, shared = widen(anchors[here, IN_TEMPLATE]), anchors[here, IN_READ], anchors[here, SHARED]
            score, link = shared - _STEP_COST * (shared - SEED) - _overhang_cost(read_end, end, slip), -1
            band = (end - read_end + length >> _BAND_BITS) + 1
            # It tries the best chain of all, which can cross a burst or a repeat full of stray seeds; then the best
            # on about its own diagonal, however crowded a satellite is; and then the last few.
            for option in range(4 + min(here, _LOOK_BACK)):
                other = (
                    best if not option else leaders[unsigned(band + option - 2)] if option < 4 else here + 3 - option
                )
                if other < 0 or scores[unsigned(other)] + shared <= score:
                    continue
                along = end - anchors[unsigned(other), IN_TEMPLATE]
                across = read_end - anchors[unsigned(other), IN_READ]
                skipped = in_repeats[unsigned(end - 1)] - in_repeats[unsigned(end - along - 1)]
                drift, added = max(abs(along - across) - skipped // 10, 0), min(along, across, shared)
                cost = min(0.5 * drift, 12 + drift_cost * drift) + _STEP_COST * (along - skipped)
                is_near = (along - shared <= _MAX_GAP + skipped) & (across - shared <= _MAX_GAP + 1.2 * skipped)
                offer = scores[unsigned(other)] + added - cost if (added > 0) & is_near else -np.inf
                score, link = max(score, offer), other if offer > score else link
                if not option and here - 1 == link and drift < SEED and added == shared:
                    break
            scores[here], links[here], leader = score, link, leaders[band]
            best = here if best < 0 or score > scores[best] else best
            if leader < 0 or score > scores[leader] - _STEP_COST * (end - anchors[leader, IN_TEMPLATE]):
                leaders[band] = here
            ended = score - _overhang_cost(length - read_end + shared, len(index.seeds) - end + shared, slip)
            last, most = here if ended > most else last, max(most, ended)
        start, here = size, last
        while here >= 0:
            overhang = _overhang_cost(anchors[here, IN_READ], anchors[here, IN_TEMPLATE], slip)
            best_scores[number, strand], size, here = scores[last] + overhang, size + 1, links[here]
        extents[number, strand, START], extents[number, strand, END], here = start, size, last
        for step in range(size - start):
            row, shared = start + step if strand else size - 1 - step, anchors[here, SHARED]
            along, across = anchors[here, IN_TEMPLATE], anchors[here, IN_READ]
            chained[row, IN_TEMPLATE] = len(index.seeds) - along + shared if strand else along
            chained[row, IN_READ], chained[row, SHARED] = length - across + shared if strand else across, shared
            here = links[here]
    return Chains(best_scores, extents, chained[:size])
