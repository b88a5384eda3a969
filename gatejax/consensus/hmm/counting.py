"""Counts a repeat's bases in each pass, with the pair-HMM run round and round the unit.

The recurrence is that of `hmm`, with columns taken modulo the period. One more state emits flanks and bursts at the
background rate. Since no length is assumed, a fit of the error model to these paths does not lean towards the draft's.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, UInt8

from gatejax.consensus.hmm.error_model import (
    BURST_GOES_ON,
    BURST_STARTS,
    MAX_RUN,
    OBSERVATIONS,
    PSEUDO_COUNTS,
    Counts,
    ErrorModel,
    Tables,
    contexts_of,
    no_counts,
    reestimate,
    tabulate,
)
from gatejax.consensus.hmm.forward_backward import choose_second
from gatejax.consensus.hmm.pieces import Pieces
from gatejax.consensus.molecule import DELETE, INSERT, MATCH
from gatejax.dna.sequences import Bases, reverse_complement
from gatejax.kernels.compiled import compiled, inlined

_SAMPLES = 5  # Paths drawn through each piece.
_MOST_DELETED = 6  # In a row, across the end of the unit.
_IN_BURST = 3  # A state, beside MATCH and INSERT.
_FIT_ROUNDS = 5
_LONGEST_FLANK = 60
_USUAL_VARIANCE = 0.12  # Of the count in a homopolymer, for each base.
EDGE_VARIANCE = 5.0  # What a count gains from not knowing just where the repeat ends.
# How far the log of a repeat's ratio of insertions to deletions lies from the fitted one: usually, and at worst.
_USUAL_RATE_ERROR, WORST_RATE_ERROR = 0.08, 0.9


class Lengths(NamedTuple):
    """The template bases that the pieces took."""

    counts: Float[np.ndarray, "pieces"]
    variance: float  # Of one piece's count, given the piece.


def count_bases(pieces: Pieces, unit: Bases, model: ErrorModel) -> Lengths:
    """How long the repeat is by each piece."""
    return _sample(pieces, unit, model, 0)[0]


def usual_lengths(pieces: Pieces, period: int, length: int) -> Lengths:
    """What counting a repeat would give, at usual error rates, if its length is right."""
    return Lengths(np.full(len(pieces.reverse), float(length)), EDGE_VARIANCE + _USUAL_VARIANCE * length / period**1.3)


def length_bias(lengths: Lengths, reverse: Bool[np.ndarray, "pieces"]) -> float:
    """The expected error in a count that a strand's passes share, so that more passes do not average it away.

    Where a pass cannot tell insertions from deletions, the model's rates decide. An error in their log ratio moves the
    mean count by that error times the count's variance. Each strand has its own, so their disagreement shows its size.
    """
    counts, variance = lengths
    apart = 0.0
    if reverse.any() and not reverse.all():
        noise = variance * (1 / reverse.sum() + 1 / (~reverse).sum())
        apart = np.sqrt(max((np.median(counts[reverse]) - np.median(counts[~reverse])) ** 2 - 3 * noise, 0))
    # A count that is nearly certain has no such error: it is a whole number of units.
    return float(np.hypot(_USUAL_RATE_ERROR * variance * variance / (variance + 10), 0.45 * apart))


def fit_to_repeat(pieces: Pieces, unit: Bases, model: ErrorModel) -> ErrorModel:
    """The molecule's model refitted to a repeat, whose few contexts have error rates of their own."""
    fitted = model
    for step in range(_FIT_ROUNDS):
        counts = _sample(pieces, unit, fitted, step)[1]
        fitted = reestimate(model, Counts(*(table / _SAMPLES for table in counts)), PSEUDO_COUNTS)
    return fitted


def _sample(pieces: Pieces, unit: Bases, model: ErrorModel, seed: int) -> tuple[Lengths, Counts]:
    contexts = [contexts_of(np.tile(own, MAX_RUN + 1))[-len(unit) :] for own in (unit, reverse_complement(unit))]
    tables, counts = tabulate(model), no_counts()
    taken = np.array(
        [
            _paths(pieces.observations[start:end], contexts[reverse], tables, counts, 2 * (seed * 1000 + row) + 1)
            for row, ((start, end), reverse) in enumerate(zip(pieces.bounds, pieces.reverse.tolist(), strict=True))
        ]
    )
    return Lengths(np.median(taken, axis=1), float(np.median(taken.var(1, ddof=1)))), counts


@compiled
def _forward(
    observations: UInt8[np.ndarray, "emitted"], contexts: UInt8[np.ndarray, "period"], tables: Tables
) -> tuple[Float[np.ndarray, "emitted+1 period 2"], Float[np.ndarray, "emitted+1 2"]]:
    """The weights of entering each phase and of having inserted in it; then of a burst, and each row's scale."""
    period, (moves, emissions) = len(contexts), tables
    weights, rows = np.zeros((len(observations) + 1, period, 2), np.float32), np.ones((len(observations) + 1, 2))
    total = 0.0
    for row in range(len(observations) + 1):
        if row:
            rows[row, 1] = scale = 1 / (total + rows[row - 1, 0])
            rows[row, 0] = scale * (rows[row - 1, 0] * BURST_GOES_ON + total * BURST_STARTS)
            for phase in range(period):
                entered, inserted = scale * weights[row - 1, phase, 0], scale * weights[row - 1, phase, 1]
                at, emitted = 6 * contexts[phase], 2 * (contexts[phase] * OBSERVATIONS + observations[row - 1])
                matched = (entered * moves[at] + inserted * moves[at + 3]) * emissions[emitted]
                weights[row, phase + 1 if phase + 1 < period else 0, 0] = matched
                weights[row, phase, 1] = (entered * moves[at + 1] + inserted * moves[at + 4]) * emissions[emitted + 1]
        leaving, deleted, total = rows[row, 0] * (1 - BURST_GOES_ON) / period + 1e-30, 0.0, 0.0
        for phase in range(period):
            weights[row, phase, 0] = entered = weights[row, phase, 0] + leaving + deleted
            at, total = 6 * contexts[phase], total + entered
            deleted = entered * moves[at + 2] + weights[row, phase, 1] * moves[at + 5]
        for step in range(_MOST_DELETED):
            weights[row, step % period, 0] += deleted
            total, deleted = total + deleted, deleted * moves[6 * contexts[step % period] + 2]
    return weights, rows


@inlined
def _draw_phase(weights: Float[np.ndarray, "period 2"], seed: int) -> tuple[int, int]:
    """A phase, in proportion to the weight of entering it, and the next seed."""
    chosen, total = 0, 0.0
    for phase in range(len(weights)):
        is_taken, seed = choose_second(total, weights[phase, 0], seed)
        chosen, total = phase if is_taken else chosen, total + weights[phase, 0]
    return chosen, seed


@inlined
def _draw_last_row(
    weights: Float[np.ndarray, "emitted+1 period 2"], rows: Float[np.ndarray, "emitted+1 2"], seed: int
) -> tuple[int, int]:
    """Where the repeat gives way to its flank, which costs nothing; and the next seed."""
    chosen, total, scale = len(rows) - 1, 0.0, 1.0
    for row in range(len(rows) - 1, max(len(rows) - _LONGEST_FLANK, 0) - 1, -1):
        weight = scale * weights[row, :, 0].sum()
        is_taken, seed = choose_second(total, weight, seed)
        chosen, total, scale = row if is_taken else chosen, total + weight, scale * rows[row, 1]
    return chosen, seed


@compiled
def _paths(
    observations: UInt8[np.ndarray, "emitted"],
    contexts: UInt8[np.ndarray, "period"],
    tables: Tables,
    counts: Counts,
    seed: int,
) -> Float[np.ndarray, "samples"]:
    """Draws paths from the posterior, adds them to `counts`, and returns how many template bases each took."""
    period, (moves, emissions), (weights, rows) = len(contexts), tables, _forward(observations, contexts, tables)
    taken = np.zeros(_SAMPLES)
    for sample in range(_SAMPLES):
        (row, seed), resumed = _draw_last_row(weights, rows, seed), -1
        (phase, seed), state = _draw_phase(weights[row], seed), MATCH
        while row > 0:
            if state == _IN_BURST:
                row -= 1
                began, seed = choose_second(rows[row, 0] * BURST_GOES_ON, weights[row, :, 0].sum() * BURST_STARTS, seed)
                if began:
                    (phase, seed), state = _draw_phase(weights[row], seed), MATCH
                    # A burst may hide a few of the repeat's bases.
                    taken[sample] += (resumed - phase + period // 2) % period - period // 2 if resumed >= 0 else 0
                continue
            move = INSERT
            if state == MATCH:
                previous = (phase or period) - 1
                at, emitted = 6 * contexts[previous], 2 * (contexts[previous] * OBSERVATIONS + observations[row - 1])
                matched = weights[row - 1, previous, 0] * moves[at] + weights[row - 1, previous, 1] * moves[at + 3]
                matched *= emissions[emitted] * rows[row, 1]
                deleted = weights[row, previous, 0] * moves[at + 2] + weights[row, previous, 1] * moves[at + 5]
                was_burst, seed = choose_second(matched + deleted, rows[row, 0] * (1 - BURST_GOES_ON) / period, seed)
                if was_burst:
                    state, resumed = _IN_BURST, phase
                    continue
                is_deleted, seed = choose_second(matched, deleted, seed)
                phase, move = previous, DELETE if is_deleted else MATCH
                taken[sample] += 1
            context, row = contexts[phase], row - (move != DELETE)
            if move != DELETE:
                counts.emissions[context, move, observations[row]] += 1
            at = 6 * context + move
            after_insert, seed = choose_second(
                weights[row, phase, 0] * moves[at], weights[row, phase, 1] * moves[at + 3], seed
            )
            state = INSERT if after_insert else MATCH
            counts.moves[context, state, move] += 1
    return taken
