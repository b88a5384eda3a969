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
from gatejax.kernels.compiled import compiled, inlined

FREE_BASE = float(np.log(4))
_EXTENSION_PENALTY, _DROP = 5.0, 18.0


class Cycles(NamedTuple):
    """Repeat units as cycles of phases: phase `s` expects `bases[s]`, and leads to phase `following[s]`."""

    bases: Bases
    following: Int64[np.ndarray, "phase"]

    def backwards(self) -> "Cycles":
        """Returns the same phases, for a template that is read from its end."""
        preceding = np.argsort(self.following)
        return Cycles(self.bases[preceding], preceding)


def cycles_of(units: Sequence[Bases]) -> Cycles:
    """Returns a cycle of phases for each repeat unit."""
    starts = np.cumsum([0, *map(len, units)])
    following = [start + np.roll(np.arange(len(unit)), -1) for start, unit in zip(starts, units, strict=False)]
    return Cycles(np.concatenate([np.empty(0, np.uint8), *units]), np.concatenate([np.empty(0, np.int64), *following]))


@inlined
def take_base(
    cycles: Cycles, before: Float[np.ndarray, "state"], base: int, penalty: float, after: Float[np.ndarray, "state"]
) -> None:
    """Takes one step of the recurrence, from `before` to `after`. The last state is the free one."""
    bases, following = cycles
    phases, least = len(bases), np.inf
    for phase in range(phases):
        after[phase] = min(before[phase], before[phases] + FREE_BASE) + penalty
    for phase in range(phases):
        cost, successor = before[phase] + (0.0 if bases[phase] == base else penalty), following[phase]
        after[successor], least = min(after[successor], cost), min(least, cost)
        after[following[successor]] = min(after[following[successor]], cost + penalty)
    after[phases] = min(before[phases] + FREE_BASE, least + penalty)


@compiled
def prefix_costs(cycles: Cycles, template: Bases, penalty: float) -> Float[np.ndarray, "length+1 state"]:
    """Returns the cost of each prefix of the template, by the state in which it ends."""
    costs = np.zeros((len(template) + 1, len(cycles.bases) + 1))
    for position, base in enumerate(template):
        take_base(cycles, costs[position], base, penalty, costs[position + 1])
    return costs


@compiled
def extent(cycles: Cycles, template: Bases) -> tuple[int, float]:
    """Returns how many of the template's first bases go on repeating from phase 0, and the nats that this saves."""
    before, after = np.full(len(cycles.bases) + 1, np.inf), np.empty(len(cycles.bases) + 1)
    before[0], length, saved = 0, 0, 0.0
    for position, base in enumerate(template):
        take_base(cycles, before, base, _EXTENSION_PENALTY, after)
        after[-1] = np.inf
        gain = FREE_BASE * (position + 1) - after.min()
        if gain > saved:
            length, saved = position + 1, gain
        elif gain < saved - _DROP:
            break
        before, after = after, before
    return length, saved
