"""Lists the edits that `climbing` chooses from, and what the prior charges for each."""

import numpy as np
from jaxtyping import Float, Float32, Int64, UInt8

from gatejax.consensus.align.periodic import Cycles, prefix_costs, take_base
from gatejax.consensus.hmm.wide_edits import ADDED, POSITION, REMOVED, SOURCE, added_base
from gatejax.consensus.hmm.wide_tables import DELETION, INSERTION, KINDS
from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled, inlined, unsigned, widen
from gatejax.kernels.lanes import WIDTH

# An edit's row goes on with the pure run whose units it adds or removes, or -1; that run's length; and whether it is an
# edit of one base that scores better than the same edit a unit away.
RUN, RUN_LENGTH, IS_PEAK, FIELDS = range(SOURCE + 1, SOURCE + 5)
_PERIOD, _IN_HOMOPOLYMER = 0, 1  # The columns of `purity`. The period is 0 unless the base is well inside a pure run.
_HOPELESS = -18.0  # The log-odds under which an edit adds nothing to a base's error probability.
_ONE_STRAND = 5.0  # An edit is never hopeless if one strand's log-likelihood ratio is over this.


@inlined
def _put(
    edits: Int64[np.ndarray, "edits fields"], row: int, position: int, removed: int, added: int, source: int, run: int
) -> int:
    """Writes an edit, and returns the next row."""
    edits[row, POSITION], edits[row, REMOVED], edits[row, ADDED] = position, removed, added
    edits[row, SOURCE], edits[row, RUN], edits[row, RUN_LENGTH], edits[row, IS_PEAK] = source, run, 0, 0
    return row + 1


@compiled
def unit_edits(
    template: Bases, low: int, high: int, periods: Int64[np.ndarray, "periods"]
) -> tuple[Int64[np.ndarray, "edits fields"], UInt8[np.ndarray, "length 2"]]:
    """Returns the edits of whole units in [low, high), and how each base lies in the pure runs."""
    edits, count, run = np.empty((2 * len(template) * len(periods), FIELDS), np.int64), widen(0), widen(0)
    purity = np.zeros((len(template), 2), np.uint8)
    for period in periods:
        start, previous_end = low, -1
        for position in range(low, high - period + 1):
            if position < high - period and template[position] == template[position + period]:
                continue
            end = position + period
            if position - start >= max(period, 3):
                most = 1 + int(np.sqrt(end - start) / 2 / period)
                # Here the tables are still narrow, and yet hold the weights of paths that lie several units off.
                at = start + min((end - start - most * period) // 2, 16 + 2 * most * period)
                first = count
                for units in range(1, most + 1):
                    count = _put(edits, count, at, widen(0), units * period, at, run)
                    if units < (end - start) // period:
                        count = _put(edits, count, at, units * period, widen(0), at, run)
                for row in range(first, count):
                    edits[row, RUN_LENGTH] = end - start
                # An interruption moves by a unit, which takes a unit from one run and gives one to the next.
                moved = start + 2 * period - previous_end
                if previous_end >= 0 and period < moved <= 5 * period:
                    count = _put(edits, count, previous_end, moved, moved, previous_end - period, widen(-1))
                    count = _put(edits, count, previous_end - period, moved, moved, previous_end, widen(-1))
                for inside in range(start, end):
                    purity[inside, _IN_HOMOPOLYMER] |= period == 1
                    if start + period + 2 <= inside < end - period - 2:
                        purity[inside, _PERIOD] = period
                previous_end, run = end, run + 1
            start = position + 1
    return edits[:count], purity


@inlined
def _rough(rough: Float32[np.ndarray, "strand block*kind*lane"], strand: int, kind: int, position: int) -> float:
    """Returns a strand's rough log-likelihood ratio for an edit at one of its own positions."""
    return np.float64(rough[strand, unsigned((((position + 1) >> 4) * KINDS + kind) * WIDTH + ((position + 1) & 15))])


@compiled
def single_edits(
    template: Bases,
    low: int,
    high: int,
    purity: UInt8[np.ndarray, "length 2"],
    penalty: float,
    scored: Int64[np.ndarray, "scored fields"],
    scored_llrs: Float[np.ndarray, "strand scored"],
    rough: Float32[np.ndarray, "strand block*kind*lane"],
) -> tuple[Int64[np.ndarray, "edits fields"], Float[np.ndarray, "strand edits"]]:
    """Returns the edits that are `scored`, then those of one base that are not hopeless; and each strand's ratios.

    Of equivalent edits, only the leftmost is given. Each strand's ratio is that for the last one in its own direction,
    which changes the fewest contexts.
    """
    length, count = len(template), len(scored)
    edits, llrs = np.empty((count + KINDS * length, FIELDS), np.int64), np.empty((2, count + KINDS * length))
    for row in range(count):
        llrs[0, row], llrs[1, row] = scored_llrs[0, row], scored_llrs[1, row]
        for field in range(FIELDS):
            edits[row, field] = scored[row, field]
    totals, run_end = np.empty((length, KINDS), np.float32), 0
    rows = np.empty((length, KINDS), np.int32)
    for position in range(low, high):
        current, previous = widen(template[position]), widen(template[position - 1]) if position > low else 4
        while run_end < length and (run_end <= position or template[run_end] == current):
            run_end += 1
        period, is_resized = widen(purity[position, _PERIOD]), purity[position, _IN_HOMOPOLYMER] > 0
        least = _HOPELESS + (penalty if period else -2 * penalty)
        for kind in range(KINDS):
            base, removed, added = kind & 3, widen(kind < INSERTION or kind == DELETION), widen(kind < DELETION)
            if kind == DELETION:
                is_edit, last = current != previous and not is_resized and high - low > 1, run_end - 1
            elif kind < INSERTION:
                is_edit, last = base != current, position
            else:
                is_edit = base != previous and position > 0 and not (base == current and is_resized)
                last = run_end if base == current else position
            forward = _rough(rough, widen(0), kind, last)
            reverse = _rough(rough, widen(1), kind ^ (3 * added), length - position - removed)
            totals[position, kind], rows[position, kind] = forward + reverse if is_edit else -np.inf, -1
            if is_edit and (forward + reverse > least or max(forward, reverse) > _ONE_STRAND):
                llrs[0, count], llrs[1, count], rows[position, kind] = forward, reverse, count
                count = _put(edits, count, position, removed, added, -1 - base if added else 0, widen(-1))
                edits[count - 1, IS_PEAK] = 1
                if period and purity[position - period, _PERIOD] == period:
                    if totals[position - period, kind] >= totals[position, kind]:
                        edits[count - 1, IS_PEAK] = 0
                    elif rows[position - period, kind] >= 0:
                        edits[rows[position - period, kind], IS_PEAK] = 0
    return edits[:count], llrs[:, :count]


@compiled
def edited_costs(
    cycles: Cycles, template: Bases, edits: Int64[np.ndarray, "edits fields"], penalty: float
) -> tuple[float, Float[np.ndarray, "edits"]]:
    """Returns the prior's cost of the template, and of each edited one, from the costs of its prefixes and suffixes."""
    length, phases = len(template), len(cycles.bases)
    mirrored, bases, preceding = np.empty(length, np.uint8), np.empty(phases, np.uint8), np.empty(phases, np.int64)
    for position in range(length):
        mirrored[position] = template[length - 1 - position]
    for phase in range(phases):
        bases[cycles.following[phase]], preceding[cycles.following[phase]] = cycles.bases[phase], phase
    before = prefix_costs(cycles, template, penalty)
    after = prefix_costs(Cycles(bases, preceding, cycles.periods), mirrored, penalty)
    costs, states, whole = np.empty(len(edits)), np.empty((2, phases + 1)), np.inf
    for state in range(phases + 1):
        whole = min(whole, before[length, state])
    for index in range(len(edits)):
        position, added, least = edits[index, POSITION], edits[index, ADDED], np.inf
        for state in range(phases + 1):
            states[0, state] = before[position, state]
        for at in range(added):
            base = added_base(template, edits[index, SOURCE], at)
            take_base(cycles.bases, cycles.following, states, at & 1, base, penalty, 1 - (at & 1))
        for state in range(phases + 1):
            least = min(least, states[added & 1, state] + after[length - position - edits[index, REMOVED], state])
        costs[index] = least
    return whole, costs
