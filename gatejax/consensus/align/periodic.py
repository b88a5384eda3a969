"""Computes the cost, in nats, of describing a template as copies of repeat units with a few imperfections.

A state is a phase of one of the units, or *free*, in which each base costs ln 4. A base that continues its unit is
free of charge. A substitution, an insertion, a deletion and a move to or from the free state each cost `penalty`.
The cost of a template is that of its cheapest path, so with no units it is ln 4 a base.

Costs are [length + 1, phases + 1]. With `c` those before a base, `c'` those after it, and `step[s]` equal to `c[s]` if
the base is the one that phase `s` expects and to `c[s] + penalty` if not, each `c'` is the least of what it is offered:

    c'[following[s]]            <- step[s]                               a match or a substitution
    c'[following[following[s]]] <- step[s] + penalty                     the same, and then a deletion
    c'[s]                       <- min(c[s], c[free] + ln 4) + penalty   an insertion, or the start of a repeat
    c'[free]                    <- min(c[free] + ln 4, min(step) + penalty)
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int64

from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled, inlined, unsigned, widen

FREE_BASE = float(np.log(4))
_EXTENSION_PENALTY, _DROP = 5.0, 18.0


class Cycles(NamedTuple):
    """Repeat units as cycles of phases: phase `s` expects `bases[s]`, and leads to phase `following[s]`."""

    bases: Bases
    following: Int64[np.ndarray, "phase"]
    periods: Int64[np.ndarray, "periods"]  # The units' lengths, each once.


def cycles_of(units: Sequence[Bases]) -> Cycles:
    """Returns a cycle of phases for each repeat unit."""
    following: list[int] = []
    for unit in units:
        following += [*range(len(following) + 1, len(following) + len(unit)), len(following)]
    periods = np.array(sorted({len(unit) for unit in units}), np.int64)
    return Cycles(np.concatenate([np.empty(0, np.uint8), *units]), np.array(following, np.int64), periods)


@inlined
def take_base(
    bases: Bases,
    following: Int64[np.ndarray, "phase"],
    costs: Float[np.ndarray, "rows state"],
    before: int,
    base: int,
    penalty: float,
    after: int,
) -> None:
    """Takes one step of the recurrence, from row `before` of the costs to row `after`. The last state is free."""
    old, new = unsigned(before), unsigned(after)
    phases, least = len(bases), np.inf
    free = costs[old, phases] + FREE_BASE
    for phase in range(phases):
        costs[new, phase] = min(costs[old, phase], free) + penalty
    for phase in range(phases):
        cost, successor = costs[old, phase] + penalty * (bases[phase] != base), unsigned(following[phase])
        costs[new, successor], least = min(costs[new, successor], cost), min(least, cost)
        successor = unsigned(following[successor])
        costs[new, successor] = min(costs[new, successor], cost + penalty)
    costs[new, phases] = min(free, least + penalty)


@compiled
def prefix_costs(cycles: Cycles, template: Bases, penalty: float) -> Float[np.ndarray, "length+1 state"]:
    """Returns the cost of each prefix of the template, by the state in which it ends."""
    costs = np.zeros((len(template) + 1, len(cycles.bases) + 1))
    for position in range(len(template)):
        take_base(cycles.bases, cycles.following, costs, position, widen(template[position]), penalty, position + 1)
    return costs


@compiled
def extent(draft: Bases, first: int, period: int, stop: int) -> tuple[int, float]:
    """Returns how many bases go on repeating the unit that starts at `first`, and the nats that this saves.

    It reads from the unit's end up to `stop`, leftwards if the period is negative.
    """
    phases, step, length, saved = abs(period), 1 if period > 0 else -1, 0, 0.0
    bases, following, costs = np.empty(phases, np.uint8), np.empty(phases, np.int64), np.empty((2, phases + 1))
    for phase in range(phases):
        bases[phase], following[phase] = draft[first + step * phase], (phase + 1) % phases
    for phase in range(phases + 1):
        costs[0, phase] = np.inf if phase else 0.0
    for position in range(step * (stop - first - period)):
        row, least = 1 - (position & 1), np.inf
        take_base(
            bases, following, costs, 1 - row, widen(draft[first + period + step * position]), _EXTENSION_PENALTY, row
        )
        costs[row, phases] = np.inf
        for phase in range(phases):
            least = min(least, costs[row, phase])
        gain = FREE_BASE * (position + 1) - least
        if gain > saved:
            length, saved = position + 1, gain
        elif gain < saved - _DROP:
            break
    return length, saved
