"""Counts a repeat's bases in each pass, with the pair-HMM run round and round the unit.

The recurrence is that of `forward_backward`, with column `j` taken modulo the period, so `A` and `I` are [observations
+ 1, period]. One more state, `U`, emits flanks and bursts at the background rate:

    U[i + 1] = U[i] goes_on + starts (sum over j of A[j, i]),   and U[i] (1 - goes_on) / period is added to A[j, i].

Since no length is assumed, a fit of the error model to these paths does not lean towards the draft's.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, UInt8

from gatejax.consensus.hmm.error_model import (
    AFTER_INSERTION,
    BURST_GOES_ON,
    BURST_STARTS,
    MAX_RUN,
    MOVES_PER_CONTEXT,
    OBSERVATIONS,
    PSEUDO_COUNTS,
    THEN_DELETE,
    THEN_INSERT,
    THEN_MATCH,
    Counts,
    ErrorModel,
    Tables,
    contexts_of,
    no_counts,
    reestimate,
    tabulate,
)
from gatejax.consensus.hmm.pieces import Pieces
from gatejax.consensus.hmm.tracing import choose_second
from gatejax.consensus.molecule import DELETE, INSERT, MATCH
from gatejax.dna.sequences import Bases, reverse_complement
from gatejax.kernels.compiled import compiled, inlined

_SAMPLES = 5  # Paths drawn through each piece.
_MOST_DELETED = 6  # In a row, across the end of the unit.
_IN_BURST = 3  # A state, beside MATCH and INSERT.
_ENTERED, _INSERTED = 0, 1  # The last axis of the forward weights: A and I.
_BURST, _SCALE = 0, 1  # The last axis of what is kept for each row: U, and what the row was multiplied by.
_FIT_ROUNDS = 5
_LONGEST_FLANK = 60
_USUAL_VARIANCE = 0.12  # Of the count in a homopolymer, for each base.
EDGE_VARIANCE = 5.0  # What a count gains from not knowing just where the repeat ends.
# How far the log of a repeat's ratio of insertions to deletions lies from the fitted one: usually, and at worst.
_USUAL_RATE_ERROR, WORST_RATE_ERROR = 0.08, 0.9


class Lengths(NamedTuple):
    """A repeat's length in template bases, as counted in each piece."""

    counts: Float[np.ndarray, "pieces"]
    variance: float  # Of one piece's count, given the piece.


def count_bases(pieces: Pieces, unit: Bases, model: ErrorModel) -> Lengths:
    """Counts the template bases of a repeat of `unit` in each piece."""
    lengths, _ = _sample(pieces, unit, model, 0)
    return lengths


def usual_lengths(pieces: Pieces, period: int, length: int) -> Lengths:
    """Returns what counting a repeat would give, at usual error rates, if its `length` is right."""
    return Lengths(np.full(len(pieces.reverse), float(length)), EDGE_VARIANCE + _USUAL_VARIANCE * length / period**1.3)


def length_bias(lengths: Lengths, reverse: Bool[np.ndarray, "pieces"]) -> float:
    """Returns the expected error in a count that a strand's passes share, which more passes do not lessen.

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
    """Returns the ZMW's error model refitted to a repeat, whose few contexts have rates of their own."""
    fitted = model
    for step in range(_FIT_ROUNDS):
        _, counts = _sample(pieces, unit, fitted, step)
        fitted = reestimate(model, Counts(*(table / _SAMPLES for table in counts)), PSEUDO_COUNTS)
    return fitted


def _sample(pieces: Pieces, unit: Bases, model: ErrorModel, seed: int) -> tuple[Lengths, Counts]:
    """Draws paths through each piece, and returns their lengths and the counts of their moves and emissions."""
    contexts = [contexts_of(np.tile(strand, MAX_RUN + 1))[-len(unit) :] for strand in (unit, reverse_complement(unit))]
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
    """Returns the forward weights `A` and `I` of each row and phase, and each row's `U` and scale."""
    period, (moves, emissions) = len(contexts), tables
    weights, rows = np.zeros((len(observations) + 1, period, 2), np.float32), np.ones((len(observations) + 1, 2))
    total = 0.0
    for row in range(len(observations) + 1):
        if row:
            rows[row, _SCALE] = scale = 1 / (total + rows[row - 1, _BURST])
            rows[row, _BURST] = scale * (rows[row - 1, _BURST] * BURST_GOES_ON + total * BURST_STARTS)
            for phase in range(period):
                entered, inserted = (
                    scale * weights[row - 1, phase, _ENTERED],
                    scale * weights[row - 1, phase, _INSERTED],
                )
                at, emitted = (
                    MOVES_PER_CONTEXT * contexts[phase],
                    2 * (contexts[phase] * OBSERVATIONS + observations[row - 1]),
                )
                matched = (entered * moves[at + MATCH] + inserted * moves[at + THEN_MATCH]) * emissions[emitted]
                weights[row, phase + 1 if phase + 1 < period else 0, _ENTERED] = matched
                weights[row, phase, _INSERTED] = (
                    entered * moves[at + INSERT] + inserted * moves[at + THEN_INSERT]
                ) * emissions[emitted + INSERT]
        leaving, deleted, total = rows[row, _BURST] * (1 - BURST_GOES_ON) / period + 1e-30, 0.0, 0.0
        for phase in range(period):
            weights[row, phase, _ENTERED] = entered = weights[row, phase, _ENTERED] + leaving + deleted
            at, total = MOVES_PER_CONTEXT * contexts[phase], total + entered
            deleted = entered * moves[at + DELETE] + weights[row, phase, _INSERTED] * moves[at + THEN_DELETE]
        for step in range(_MOST_DELETED):
            weights[row, step % period, _ENTERED] += deleted
            total, deleted = total + deleted, deleted * moves[MOVES_PER_CONTEXT * contexts[step % period] + DELETE]
    return weights, rows


@inlined
def _draw_phase(weights: Float[np.ndarray, "period 2"], seed: int) -> tuple[int, int]:
    """Draws a phase in proportion to the weight of entering it. Also returns the next seed."""
    chosen, total = 0, 0.0
    for phase in range(len(weights)):
        is_taken, seed = choose_second(total, weights[phase, _ENTERED], seed)
        chosen, total = phase if is_taken else chosen, total + weights[phase, _ENTERED]
    return chosen, seed


@inlined
def _draw_last_row(
    weights: Float[np.ndarray, "emitted+1 period 2"], rows: Float[np.ndarray, "emitted+1 2"], seed: int
) -> tuple[int, int]:
    """Draws the row where the repeat gives way to its flank, which costs nothing. Also returns the next seed."""
    chosen, total, scale = len(rows) - 1, 0.0, 1.0
    for row in range(len(rows) - 1, max(len(rows) - _LONGEST_FLANK, 0) - 1, -1):
        weight = scale * weights[row, :, _ENTERED].sum()
        is_taken, seed = choose_second(total, weight, seed)
        chosen, total, scale = row if is_taken else chosen, total + weight, scale * rows[row, _SCALE]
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
                began, seed = choose_second(
                    rows[row, _BURST] * BURST_GOES_ON, weights[row, :, _ENTERED].sum() * BURST_STARTS, seed
                )
                if began:
                    (phase, seed), state = _draw_phase(weights[row], seed), MATCH
                    # A burst may hide a few of the repeat's bases.
                    taken[sample] += (resumed - phase + period // 2) % period - period // 2 if resumed >= 0 else 0
                continue
            move = INSERT
            if state == MATCH:
                previous = (phase or period) - 1
                at, emitted = (
                    MOVES_PER_CONTEXT * contexts[previous],
                    2 * (contexts[previous] * OBSERVATIONS + observations[row - 1]),
                )
                matched = (
                    weights[row - 1, previous, _ENTERED] * moves[at + MATCH]
                    + weights[row - 1, previous, _INSERTED] * moves[at + THEN_MATCH]
                )
                matched *= emissions[emitted] * rows[row, _SCALE]
                deleted = (
                    weights[row, previous, _ENTERED] * moves[at + DELETE]
                    + weights[row, previous, _INSERTED] * moves[at + THEN_DELETE]
                )
                was_burst, seed = choose_second(
                    matched + deleted, rows[row, _BURST] * (1 - BURST_GOES_ON) / period, seed
                )
                if was_burst:
                    state, resumed = _IN_BURST, phase
                    continue
                is_deleted, seed = choose_second(matched, deleted, seed)
                phase, move = previous, DELETE if is_deleted else MATCH
                taken[sample] += 1
            context, row = contexts[phase], row - (move != DELETE)
            if move != DELETE:
                counts.emissions[context, move, observations[row]] += 1
            at = MOVES_PER_CONTEXT * context + move
            after_insert, seed = choose_second(
                weights[row, phase, _ENTERED] * moves[at],
                weights[row, phase, _INSERTED] * moves[at + AFTER_INSERTION],
                seed,
            )
            state = INSERT if after_insert else MATCH
            counts.moves[context, state, move] += 1
    return taken
