"""Counts a repeat's bases in each pass, and fits the error model to a repeat, by the paths of `wraparound`.

Since no length is assumed, a fit of the error model to these paths does not lean towards the draft's.
"""

import math
from statistics import median
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int32, Int64, UInt8

from gatejax.consensus.hmm.error_model import (
    MAX_RUN,
    PER_BASE,
    PSEUDO_COUNTS,
    ErrorModel,
    no_counts,
    reestimate,
    strand_contexts,
    tabulate,
)
from gatejax.consensus.hmm.pieces import Pieces
from gatejax.consensus.hmm.wide_band import Guide
from gatejax.consensus.hmm.wraparound import add_expected_counts, draw_paths, fill, lanes_of
from gatejax.consensus.molecule import END, START
from gatejax.dna.sequences import Bases
from gatejax.kernels.lanes import WIDTH

_SAMPLES = 5  # Paths drawn through each piece.
# A piece is cut into parts of about this many bases over the period's square, to keep the tables small.
_PART, _SHORTEST_PART = 2**21, 256
# A fit is slow to settle where the count is uncertain, as it is for the shortest units.
_FIT_ROUNDS, _SLOW_FIT_ROUNDS, _SLOW_PERIOD = 3, 5, 3
_OUTLYING = 6  # Standard deviations of a count.
_NO_PATHS = np.empty((0, 0), np.int32)
_UNMEASURED = np.uint8(PER_BASE - 1)  # What an observation adds to its base if it has no kinetics.
# A guide reaches past the paths by this many columns, and this many standard deviations of a count.
_SPARE, _SPARE_DEVIATIONS = 8, 1.8
_USUAL_VARIANCE = 0.12  # Of the count in a homopolymer, for each base.
EDGE_VARIANCE = 5.0  # What a count gains from not knowing just where the repeat ends.
# How far the log of a repeat's ratio of insertions to deletions lies from the fitted one: usually, and at worst.
_USUAL_RATE_ERROR, WORST_RATE_ERROR = 0.08, 0.9


class Lengths(NamedTuple):
    """A repeat's length in template bases, as counted in each piece."""

    counts: Float[np.ndarray, "pieces"]
    variance: float  # Of one piece's count, given the piece.
    # On each path that was drawn, the bases from each of the pieces' observations to the end of its piece.
    to_come: Int32[np.ndarray, "samples emitted+1"] = _NO_PATHS


def count_bases(pieces: Pieces, unit: Bases, model: ErrorModel) -> Lengths:
    """Counts the template bases of a repeat of `unit` in each piece."""
    return _lengths(*_draw(pieces, unit, model))


def count_excess(pieces: Pieces, tract: Bases, unit: Bases, model: ErrorModel) -> Lengths:
    """Counts the bases that each piece has more than a draft's tract, whose interruptions count as a pass's do."""
    start, as_read = len(pieces.observations), tract * np.uint8(PER_BASE) + _UNMEASURED
    observations, bounds = (
        np.append(pieces.observations, as_read),
        [*pieces.bounds.tolist(), [start, start + len(tract)]],
    )
    taken, _ = _draw(Pieces(observations, np.array(bounds), np.append(pieces.reverse, False)), unit, model)
    return _lengths(taken[:-1] - median(taken[-1].tolist()), _NO_PATHS)


def agreeing(lengths: Lengths, reverse: Bool[np.ndarray, "pieces"], period: int) -> Bool[np.ndarray, "pieces"]:
    """Marks the pieces whose counts are near their strand's. One far off has stopped short, or skipped a stretch."""
    counts, variance, _ = lengths
    forward_count, reverse_count = (
        median((counts[strand] if strand.sum() > 2 else counts).tolist()) for strand in (~reverse, reverse)
    )
    furthest = _OUTLYING * math.sqrt(variance + EDGE_VARIANCE) + WORST_RATE_ERROR * variance + 2 * period
    near = np.abs(counts - np.where(reverse, reverse_count, forward_count)) <= furthest
    return near if 2 * near.sum() > len(near) and near[reverse].any() and near[~reverse].any() else np.ones_like(near)


def usual_count(lengths: Lengths) -> float:
    """Returns the mean of the counts, with any that are far from their median drawn in."""
    middle, furthest = median(lengths.counts.tolist()), 3 * math.sqrt(lengths.variance) + lengths.variance
    return float(lengths.counts.clip(middle - furthest, middle + furthest).mean())


def guide_by_counts(pieces: Pieces, lengths: Lengths, start: int, end: int, length: int) -> Guide:
    """Returns a guide along the paths that counted a repeat, for a template in which it lies at [start, end)."""
    rows, sizes = np.arange(0, pieces.lengths.max() + WIDTH + 1, WIDTH), pieces.lengths[:, None]
    to_come = lengths.to_come[:, pieces.bounds[:, :1] + np.minimum(rows, sizes - 1)] * (rows < sizes)
    done = 1 - to_come / np.maximum(to_come[..., :1], 1)
    before = np.where(pieces.reverse, length - end, start)[:, None]
    first, last = done.min(0), done.max(0)
    places = np.empty((*first.shape, 2), np.float32)
    places[..., START] = (before + first * (end - start)) * (first > 0) / length
    places[..., END] = np.where(last < 1, (before + last * (end - start)) / length, 1)
    return Guide(places, _SPARE + int(_SPARE_DEVIATIONS * math.sqrt(lengths.variance)))


def usual_lengths(pieces: Pieces, period: int, length: int) -> Lengths:
    """Returns what counting a repeat would give, at usual error rates, if its `length` is right."""
    return Lengths(np.full(len(pieces.reverse), float(length)), EDGE_VARIANCE + _USUAL_VARIANCE * length / period**1.3)


def length_bias(lengths: Lengths, reverse: Bool[np.ndarray, "pieces"]) -> float:
    """Returns the expected error in a count that a strand's passes share, which more passes do not lessen.

    Where a pass cannot tell insertions from deletions, the model's rates decide. An error in their log ratio moves the
    mean count by that error times the count's variance. Each strand has its own, so their disagreement shows its size.
    """
    counts, variance, _ = lengths
    apart = 0.0
    if reverse.any() and not reverse.all():
        noise = variance * (1 / reverse.sum() + 1 / (~reverse).sum())
        apart = np.sqrt(max((median(counts[reverse].tolist()) - median(counts[~reverse].tolist())) ** 2 - 3 * noise, 0))
    # A count that is nearly certain has no such error: it is a whole number of units.
    return float(np.hypot(_USUAL_RATE_ERROR * variance * variance / (variance + 10), 0.45 * apart))


def fit_to_repeat(pieces: Pieces, unit: Bases, model: ErrorModel) -> ErrorModel:
    """Returns the ZMW's error model refitted to a repeat, whose few contexts have rates of their own."""
    fitted, contexts, groups = model, _contexts(unit), _parts(pieces, len(unit))
    for _ in range(_SLOW_FIT_ROUNDS if len(unit) <= _SLOW_PERIOD else _FIT_ROUNDS):
        tables, counts = tabulate(fitted), no_counts()
        for parts in groups:
            lanes = lanes_of(pieces.observations, parts, contexts, tables)
            add_expected_counts(lanes, *fill(lanes), parts, contexts, counts)
        fitted = reestimate(model, counts, PSEUDO_COUNTS)
    return fitted


def _draw(
    pieces: Pieces, unit: Bases, model: ErrorModel
) -> tuple[Int64[np.ndarray, "pieces samples"], Int32[np.ndarray, "samples emitted+1"]]:
    """Draws paths through each piece, and returns the template bases that each takes, and `Lengths.to_come`."""
    contexts, tables = _contexts(unit), tabulate(model)
    taken, phases = np.zeros((len(pieces.reverse), _SAMPLES), np.int64), np.full((len(pieces.reverse), _SAMPLES), -1)
    to_come = np.zeros((_SAMPLES, len(pieces.observations) + 1), np.int32)
    for parts in _parts(pieces, len(unit)):
        lanes = lanes_of(pieces.observations, parts, contexts, tables)
        draw_paths(lanes, *fill(lanes), parts, taken, phases, to_come)
    return taken, to_come


def _lengths(taken: Int64[np.ndarray, "pieces samples"], to_come: Int32[np.ndarray, "samples emitted+1"]) -> Lengths:
    """Sums up the paths that were drawn."""
    variances = (_SAMPLES * (taken**2).sum(1) - taken.sum(1) ** 2) / (_SAMPLES * (_SAMPLES - 1))
    return Lengths(np.sort(taken)[:, _SAMPLES // 2].astype(float), median(variances.tolist()), to_come)


def _contexts(unit: Bases) -> UInt8[np.ndarray, "strand period"]:
    """Returns the context of each phase of a repeat, on each strand."""
    return strand_contexts(np.concatenate([unit] * (MAX_RUN + 1)))[:, -len(unit) :].copy()


def _parts(pieces: Pieces, period: int) -> list[Int64[np.ndarray, "lanes 4"]]:
    """Returns the parts of the pieces in groups of 16, as `wraparound` takes them. A piece's last part comes first."""
    longest, rows = max(_PART // period**2, _SHORTEST_PART), []
    for piece, ((start, end), reverse) in enumerate(zip(pieces.bounds.tolist(), pieces.reverse.tolist(), strict=True)):
        count = math.ceil((end - start) / longest)
        edges = [start + (end - start) * part // count for part in range(count + 1)]
        rows += [(edges[part], edges[part + 1], reverse, piece) for part in reversed(range(count))]
    return [np.array(rows[first : first + WIDTH], np.int64) for first in range(0, len(rows), WIDTH)]
