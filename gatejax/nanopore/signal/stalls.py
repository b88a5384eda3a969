"""Finds where no strand moves through the pore: the wait before a read, stalls, blocks and an open pore."""

import numpy as np
from jaxtyping import Bool, Float32, Int16, Int64

_GROUP, _BLOCK = 5, 100  # Samples: about half a base, and about a dozen bases.
_LEAST_BLOCKS = 4  # Of a stall. A shorter flat stretch is more likely a homopolymer, or one slow base.
# A block's swing is the standard deviation of its groups' means, and its noise is the mean step between samples.
# Swing over noise is about 0.55 in a stall, 1.1 in a repeat of As and Gs, whose levels are alike, and 3 elsewhere.
_ONLY_NOISE, _SURELY_MOVING = 0.75, 1.6
_FLAT, _DEAD_FLAT = 0.2, 0.1  # Of a moving block's swing. Only the second is too flat for such a repeat.
# In spreads of the levels from the usual mean. The levels lie within about 2.7, and no sequence stays 1.7 below.
_OUT_OF_RANGE, _BLOCKED = 3.2, 1.7
_MOST_OUTSIDE = 0.25  # The share of a moving block that spikes may take out of range.
_FIRST_BLOCKS = 30  # That move, and so show what is usual for the read.
_LEAST_SPREAD = 4.5  # Of the levels, in units of the noise. A read that is mostly one repeat swings less.
_FLAT_LEAD = 0.35  # The wait before a read is noisier than a stall.
_LONGEST_LEAD = 3  # Blocks of open pore and capture that may come before that wait, or interrupt it.


def moving_stretches(raw: Int16[np.ndarray, "samples"]) -> Int64[np.ndarray, "stretch 2"]:
    """Returns the start and the end of each stretch in which the strand moves, in order."""
    blocks = raw[: len(raw) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    if not len(blocks):
        return np.array([[0, len(raw)]])
    groups = blocks.reshape(len(blocks), -1, _GROUP).mean(2, dtype=np.float32)
    means, swings = groups.mean(1), groups.std(1)
    noises = np.abs(np.subtract(blocks[:, 1:], blocks[:, :-1], dtype=np.float32)).mean(1)
    # A stall or a flickering block can fill most of a read, but a read starts with its strand.
    moving = np.flatnonzero(swings > _SURELY_MOVING * noises)[:_FIRST_BLOCKS]
    if len(moving) < 2:
        moving = np.arange(len(blocks))
    swing = np.percentile(swings[moving], 60)
    if not len(moving := moving[swings[moving] > _FLAT * swing]):
        return np.empty((0, 2), np.int64)
    centre, spread = np.median(means[moving]), max(swing, _LEAST_SPREAD * np.median(noises[moving]))
    stalled = (swings <= _DEAD_FLAT * swing) | (swings <= _ONLY_NOISE * noises) | (means < centre - _BLOCKED * spread)
    stalled |= (np.abs(groups - centre) > _OUT_OF_RANGE * spread).mean(1) > _MOST_OUTSIDE
    edges = [_lead(stalled | (swings < _FLAT_LEAD * swing)) * _BLOCK]
    for first, last in _runs(_bridged(stalled | (swings <= _FLAT * swing))):
        if last - first >= _LEAST_BLOCKS and stalled[first:last].mean() > 0.5:
            edges += _widened(groups, first, last, len(raw))
    stretches = np.maximum.accumulate([*edges, len(raw)]).reshape(-1, 2)
    return stretches[stretches[:, 1] - stretches[:, 0] >= _BLOCK]


def _lead(flat: Bool[np.ndarray, "block"]) -> int:
    """Returns how many blocks pass before the motor is freed and the strand starts to move."""
    end = 0
    for block in np.flatnonzero(flat):
        if block - end > _LONGEST_LEAD:
            break
        end = int(block) + 1
    return end


def _bridged(still: Bool[np.ndarray, "block"]) -> Bool[np.ndarray, "block"]:
    """Counts a lone block between two still ones on each side as still: a spike does not end a stall."""
    return still | (np.convolve(still, [1, 1, 0, 1, 1])[2:-2] == 4)


def _runs(mask: Bool[np.ndarray, "block"]) -> Int64[np.ndarray, "run 2"]:
    """Returns the start and the end of each run of true values."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _widened(groups: Float32[np.ndarray, "block group"], first: int, last: int, samples: int) -> list[int]:
    """Returns a stall's first and last sample, which lie within the blocks beside its own."""

    def reach(inside: Float32[np.ndarray, "group"], beside: Float32[np.ndarray, "group"]) -> int:
        level = np.median(inside)  # The block may hold a little of the moving strand.
        return _GROUP * int(np.logical_and.accumulate(abs(beside - level) <= 6 * np.median(abs(inside - level))).sum())

    start = first * _BLOCK - (reach(groups[first], groups[first - 1, ::-1]) if first else 0)
    return [start, samples if last == len(groups) else last * _BLOCK + reach(groups[last - 1], groups[last])]
