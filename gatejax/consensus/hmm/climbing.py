"""Improves a stretch of a draft by hill climbing, in the wide band and with a prior that expects repeats."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int64

from gatejax.consensus.align.periodic import Cycles, cycles_of, prefix_costs, take_base
from gatejax.consensus.align.tracts import runs_of
from gatejax.consensus.hmm.error_model import Tables
from gatejax.consensus.hmm.pieces import Pieces
from gatejax.consensus.hmm.wide_band import Edits, log_likelihoods, strand_llrs
from gatejax.consensus.molecule import END, START
from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled

_MAX_ROUNDS = 30
_LEAST_GAIN = 0.05
_SPACING = 6
_HOPELESS = -8.0  # An edit is given up once each strand's log-likelihood ratio is under this.
# A tract is expected to hold this many imperfections in this many bases more than it shows, each of one of 7 kinds.
_UNSEEN, _UNSEEN_BASES, _KINDS = 0.3, 100, 7


class Scored(NamedTuple):
    """A template, and the scores of all the edits to it."""

    template: Bases
    edits: Edits
    run: Int64[np.ndarray, "edits"]  # For an edit that adds or removes whole units, which pure run it is in; else -1.
    llrs: Float[np.ndarray, "strand edits"]  # Each strand's log-likelihood ratio.
    gains: Float[np.ndarray, "edits"]  # Posterior log-odds.


@dataclass(frozen=True)
class Climber:
    """Finds the likeliest template for the pieces that the passes read over one stretch."""

    pieces: Pieces
    tables: Tables
    units: Sequence[Bases]  # Of the repeats in the stretch, if any.
    fixed: tuple[int, int]  # How many bases at each end are only context.
    toll: float = 0.0  # A further cost, in nats, of every edit.

    @cached_property
    def _cycles(self) -> Cycles:
        return cycles_of(self.units)

    def best_start(self, templates: Sequence[Bases]) -> Bases:
        """Returns the likeliest of the templates. Each pays for its imperfections at its own rate."""
        return max(templates, key=lambda template: self.log_posterior(template, self._penalty(template)))

    def log_posterior(self, template: Bases, penalty: float = 0.0) -> float:
        """Returns the template's log posterior, up to a constant, at `penalty` nats an imperfection."""
        prior = prefix_costs(self._cycles, template, penalty)[-1].min()
        return float(log_likelihoods(template, self.pieces, self.tables).sum() - prior)

    def climb(self, template: Bases) -> Scored:
        """Edits the template until no edit helps, and returns it with the scores of its edits.

        Each round applies the winning edits together, or fewer of them if together they do worse than the best alone.
        """
        for _ in range(_MAX_ROUNDS):
            penalty = self._penalty(template)
            scored = self.score(template, penalty)
            if not (winners := _winners(scored)):
                break
            before = self.log_posterior(template, penalty)
            while (gain := self.log_posterior(edited := _applied(scored, winners), penalty) - before) < (
                0.9 * scored.gains[winners[0]]
            ) and len(winners) > 1:
                winners = winners[: len(winners) // 2]
            if gain <= 0:
                break
            template = edited
        return scored

    def _penalty(self, template: Bases) -> float:
        """Returns minus the log of the rate at which the template has any one kind of imperfection."""
        left, right = self.fixed
        inner = template[2 * left : len(template) - 2 * right]
        # An imperfection breaks the period twice: where it is, and a period on.
        breaks = min((np.count_nonzero(inner[len(unit) :] != inner[: -len(unit)]) for unit in self.units), default=0)
        return float(np.log(_KINDS * (len(inner) + _UNSEEN_BASES) / (breaks / 2 + _UNSEEN)))

    def score(self, template: Bases, penalty: float) -> Scored:
        """Scores the edits to a template, with `penalty` nats for each imperfection."""
        edits, run = self._edits(template)
        before = prefix_costs(self._cycles, template, penalty)
        after = prefix_costs(self._cycles.backwards(), template[::-1].copy(), penalty)[::-1].copy()
        priors = before[-1].min() - _edited_costs(self._cycles, before, after, edits, penalty)
        hopeless = np.where(run < 0, _HOPELESS - np.maximum(priors, 0), -np.inf)
        llrs = strand_llrs(template, self.pieces, self.tables, edits, hopeless)
        return Scored(template, edits, run, llrs, llrs.sum(0) + priors - self.toll)

    def _edits(self, template: Bases) -> tuple[Edits, Int64[np.ndarray, "edits"]]:
        """Returns every edit of one base, then those of whole units; and `Scored.run` for each."""
        low, right = self.fixed
        high, periods = len(template) - right, {len(unit) for unit in self.units}
        pool, size, rows, number = [np.arange(4, dtype=np.uint8)], 4, [], 0
        resized = np.zeros(len(template), bool)  # In a homopolymer, a base is a unit.
        for period in sorted(periods):
            runs = low + runs_of(template[low : high - period] == template[low + period : high])
            runs = (runs[runs[:, END] - runs[:, START] >= max(period, 3)] + [0, period]).tolist()
            for start, end in runs:
                most = 1 + int(np.sqrt(end - start) / 2 / period)
                rows += [(start, 0, count * period, size, number) for count in range(1, most + 1)]
                removable = min(most, (end - start) // period - 1)
                rows += [(start, count * period, 0, 0, number) for count in range(1, removable + 1)]
                pool.append(np.tile(template[start : start + period], most))
                size, number = size + most * period, number + 1
                resized[start:end] |= period == 1
            # An interruption moves by a unit, which takes a unit from one run and gives one to the next.
            for (_, end), (start, _) in zip(runs, runs[1:], strict=False):  # noqa: RUF007
                if 0 < (core := start + period - end) <= 4 * period:
                    pool.append(np.concatenate([template[end - period : start + period], template[start:][:period]]))
                    rows += [(end, core + period, core + period, size, -1)]
                    rows += [(end - period, core + period, core + period, size + period, -1)]
                    size += len(pool[-1])
        table = np.concatenate([_single_edits(template, low, high, resized), np.array(rows, np.int64).reshape(-1, 5)])
        position, removed, added, source, run = table.T.copy()
        return Edits(position, removed, added, source, np.concatenate(pool)), run


@compiled
def _single_edits(
    template: Bases, low: int, high: int, resized: Bool[np.ndarray, "length"]
) -> Int64[np.ndarray, "edits 5"]:
    """Returns the edits of one base in [low, high), as rows of (position, removed, added, source, run).

    Of equivalent edits, only the leftmost is given.
    """
    rows, count = np.empty((8 * (high - low) + 4, 5), np.int64), 0
    for position in range(low, high):
        current, previous = template[position], template[position - 1] if position > low else 4
        if current != previous and not resized[position] and high - low > 1:
            rows[count], count = (position, 1, 0, 0, -1), count + 1
        for base in range(4):
            if base != current:
                rows[count], count = (position, 1, 1, base, -1), count + 1
            if base != previous and position > 0 and not (base == current and resized[position]):
                rows[count], count = (position, 0, 1, base, -1), count + 1
    return rows[:count]


@compiled
def _edited_costs(
    cycles: Cycles,
    before: Float[np.ndarray, "length+1 state"],
    after: Float[np.ndarray, "length+1 state"],
    edits: Edits,
    penalty: float,
) -> Float[np.ndarray, "edits"]:
    """Returns the prior's cost of the template under each edit, from those of its prefixes and suffixes."""
    costs, states, spare = np.empty(len(edits.position)), np.empty(before.shape[1]), np.empty(before.shape[1])
    for index, position in enumerate(edits.position):
        states[:] = before[position]
        for at in range(edits.added[index]):
            take_base(cycles, states, edits.pool[edits.source[index] + at], penalty, spare)
            states, spare = spare, states
        costs[index] = np.inf
        for state, cost in enumerate(states):
            costs[index] = min(costs[index], cost + after[position + edits.removed[index], state])
    return costs


def _winners(scored: Scored) -> list[int]:
    """Returns the indices of the edits that gain and lie apart, best first."""
    edits, taken, winners = scored.edits, np.zeros(len(scored.template) + 1, bool), []
    gaining = np.flatnonzero(scored.gains > _LEAST_GAIN)
    for index in gaining[np.argsort(-scored.gains[gaining], kind="stable")].tolist():
        start, end = edits.position[index], edits.position[index] + edits.removed[index] + 1
        if not taken[start:end].any():
            taken[max(start - _SPACING, 0) : end + _SPACING] = True
            winners.append(index)
    return winners


def _applied(scored: Scored, winners: list[int]) -> Bases:
    """Returns the template with the winning edits applied."""
    template, edits, parts, done = scored.template, scored.edits, [], 0
    for index in sorted(winners, key=edits.position.__getitem__):
        parts += [template[done : edits.position[index]], edits.pool[edits.source[index] :][: edits.added[index]]]
        done = edits.position[index] + edits.removed[index]
    return np.concatenate([*parts, template[done:]])
