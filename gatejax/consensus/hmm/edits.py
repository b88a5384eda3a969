"""Defines the edits to a draft, and applies them.

An edit is a position and a kind. Of equivalent edits, such as deleting any base of a homopolymer, only the
leftmost is ever used.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int64

from gatejax.consensus.hmm.paths import Paths
from gatejax.consensus.molecule import END, START
from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled, inlined, unsigned, widen

# Kinds. SUBSTITUTE and INSERT_BASE each start four kinds, for A, C, G and T; insertions go before the position.
# DROP_UNIT and COPY_UNIT each start three, for a repeat's unit of 2, 3 or 4 bases: half a unit scores worse than none,
# so edits of single bases cannot add or remove one. Kinds are told apart by `<` and `>=`, so their order matters.
DELETE_BASE, SUBSTITUTE, INSERT_BASE, DROP_UNIT, COPY_UNIT, KINDS = 0, 1, 5, 9, 12, 15
MAX_PERIOD = 4
# The number of bases that each kind removes, and that it adds.
REMOVED = np.array([1, 1, 1, 1, 1, 0, 0, 0, 0, 2, 3, 4, 0, 0, 0])
ADDED = np.array([0, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 2, 3, 4])
MAX_ADDED = 16  # By any edit.
UNSCORED = -1
POSITION, KIND = 0, 1  # The columns of an array of edits.


@inlined
def added_base(draft: Bases, position: int, kind: int, index: int) -> int:
    """Returns base number `index` of those that an edit adds."""
    return widen(draft[position + index]) if kind >= COPY_UNIT else (kind - SUBSTITUTE) % 4


class Replacements(NamedTuple):
    """Edits of any length: edit `k` puts `added[k]` bases in place of `removed[k]` bases from `position[k]` on."""

    position: Int64[np.ndarray, "edits"]
    removed: Int64[np.ndarray, "edits"]
    added: Int64[np.ndarray, "edits"]
    packed: Int64[np.ndarray, "edits"]  # The added bases at two bits each, the first in the lowest.

    def only(self, kept: Bool[np.ndarray, "edits"] | Int64[np.ndarray, "kept"]) -> "Replacements":
        """Returns the edits that a mask, or an array of indices, selects."""
        return Replacements(*(values[kept] for values in self))


@compiled
def as_replacements(draft: Bases, edits: Int64[np.ndarray, "edits 2"]) -> Replacements:
    """Spells out the bases that edits, given as rows of a position and a kind, remove and add."""
    spelt = np.empty((4, len(edits)), np.int64)
    for index in range(len(edits)):
        position, kind = edits[index, POSITION], edits[index, KIND]
        packed = added_base(draft, position, kind, 0) * (ADDED[kind] > 0)
        for at in range(1, ADDED[kind]):
            packed |= added_base(draft, position, kind, at) << 2 * at
        spelt[0, index], spelt[1, index], spelt[2, index], spelt[3, index] = (
            position,
            REMOVED[kind],
            ADDED[kind],
            packed,
        )
    return Replacements(spelt[0], spelt[1], spelt[2], spelt[3])


@compiled
def repeats_round(draft: Bases, start: int, end: int, limit: int) -> tuple[int, int]:
    """Widens a range, by at most `limit` bases each way, over any short repeat that goes on from either of its ends."""
    low, high, floor, ceiling = start, end, max(start - limit, 0), min(end + limit, len(draft))
    for period in range(1, MAX_PERIOD + 1):
        left, right = max(start - period, floor), min(end + period, ceiling)
        while left > floor and draft[left - 1] == draft[left - 1 + period]:
            left -= 1
        while right < ceiling and draft[right] == draft[right - period]:
            right += 1
        low, high = min(low, left), max(high, right)
    return low, high


@compiled
def surroundings(draft: Bases, positions: Int64[np.ndarray, "edits"], margin: int) -> Int64[np.ndarray, "ranges 2"]:
    """Returns disjoint ranges that reach `margin` bases beyond each sorted position and any repeat at it."""
    ranges, count, index = np.empty((len(positions), 2), np.int64), 0, 0
    while index < len(positions):
        first = last = positions[index]
        # Repeats are measured only at the two ends of a cluster, or one that holds many positions would be slow.
        reached = max(ranges[count - 1, END] if count else 0, first)
        while index < len(positions) and positions[index] <= max(last + 2 * margin, reached):
            last, index = positions[index], index + 1
        low, high = repeats_round(draft, first, last, len(draft))
        start, end = max(low - margin, 0), min(high + margin, len(draft))
        while count and start <= ranges[count - 1, END]:
            count -= 1
            start, end = min(start, ranges[count, START]), max(end, ranges[count, END])
        ranges[count, START], ranges[count, END], count = start, end, count + 1
    return ranges[:count]


def apply(
    paths: Paths, edits: Replacements
) -> tuple[Paths, Int64[np.ndarray, "new_length"], Int64[np.ndarray, "edits"]]:
    """Applies sorted edits that do not overlap, and returns the paths along the new draft.

    Paths near an edit are valid, but stale until they are retraced.

    Also returns the old position of each new base, and the new position of each edit.
    """
    draft, origin, places = edited_draft(paths.draft, edits)
    entry = np.zeros((len(paths.reverse), len(draft) + 1), np.int32)
    edited = paths._replace(draft=draft, entry=entry, deleted=np.zeros(entry.shape, np.uint8), span=paths.span.copy())
    _carry(paths, origin, edited)
    return edited, origin[:-1], places


@compiled
def edited_draft(
    old: Bases, edits: Replacements
) -> tuple[Bases, Int64[np.ndarray, "new_length+1"], Int64[np.ndarray, "edits"]]:
    """Returns the edited draft, the old boundary between bases at each new one, and the new position of each edit."""
    (positions, removed, added, packed), length, source, target = edits, len(old), 0, 0
    for index in range(len(positions)):
        length += added[index] - removed[index]
    draft, origin, places = np.empty(length, np.uint8), np.empty(length + 1, np.int64), np.empty(len(added), np.int64)
    for index in range(len(positions) + 1):
        position = positions[index] if index < len(positions) else len(old)
        for at in range(position - source):
            draft[unsigned(target + at)], origin[unsigned(target + at)] = old[unsigned(source + at)], source + at
        if index < len(positions):
            target += position - source
            for at in range(added[index]):
                draft[target + at], origin[target + at] = (
                    packed[index] >> 2 * at & 3,
                    position + min(at, removed[index]),
                )
            places[index] = min(target, length - 1)
            source, target = position + removed[index], target + added[index]
    origin[0], origin[length] = 0, len(old)
    return draft, origin, places


@compiled
def _carry(old: Paths, origin: Int64[np.ndarray, "new_length+1"], new: Paths) -> None:
    """Fills in the `new` paths from the `old`, given the old boundary between bases at each new one."""
    length, old_length = len(new.draft), len(old.draft)
    # Each strand's boundaries, and the columns up to which they follow on from each other.
    boundary, unbroken = np.empty((2, length + 1), np.int64), np.empty((2, length + 1), np.int64)
    for strand in range(2):
        following, end = -1, length
        for column in range(length, -1, -1):
            here = old_length - origin[unsigned(length - column)] if strand else origin[unsigned(column)]
            end = end if following == here + 1 else column
            boundary[strand, unsigned(column)], unbroken[strand, unsigned(column)], following = here, end, here
    for number in range(len(old.reverse)):
        row, strand = unsigned(number), unsigned(old.reverse[number])
        first, last, column = old.span[row, START], old.span[row, END], 0
        while boundary[strand, column] < first:
            column += min(max(unbroken[strand, column] - column, 1), first - boundary[strand, column])
        new.span[row, START], new.entry[row, column] = column, old.entry[row, min(boundary[strand, column], last)]
        while column < length and boundary[strand, column + 1] <= last:
            source = boundary[strand, column + 1]
            count = min(max(unbroken[strand, column] - column, 1), last - source + 1)
            for at in range(count):
                new.entry[row, unsigned(column + at + 1)] = old.entry[row, unsigned(source + at)]
            if source == boundary[strand, column]:  # A new base, which no pass has read yet.
                new.deleted[row, column] = 1
            else:
                for at in range(count):
                    new.deleted[row, unsigned(column + at)] = old.deleted[row, unsigned(source + at - 1)]
            column += count
        new.span[row, END] = column
