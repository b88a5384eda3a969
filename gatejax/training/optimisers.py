"""Builds the optimisers that the presets name."""

from dataclasses import dataclass
from typing import Literal

import jax
import optax
from jaxtyping import PyTree

_WEIGHT_DECAY = 0.03
_MOST_GRADIENT_NORM = 2.0
_ADAM_SHARE = 0.25  # Of Muon's learning rate.


@dataclass(frozen=True)
class Optimiser:
    """An optimiser's name and learning rate.

    `adam` is plain, at a constant rate. `muon` is Muon for the hidden matrices and Adam for the rest, with clipping, a
    short warm-up and a linear decay.
    """

    name: Literal["adam", "muon"]
    learning_rate: float

    def build(self, steps: int) -> optax.GradientTransformation:
        """Returns the optax optimiser, with its schedule for a run of `steps`."""
        if self.name == "adam":
            return optax.adam(self.learning_rate)
        warm_up, peak = steps // 50 + 1, self.learning_rate
        phases = [optax.linear_schedule(0, peak, warm_up), optax.linear_schedule(peak, peak / 100, steps - warm_up)]
        rate = optax.join_schedules(phases, [warm_up])
        by_kind = {
            "muon": optax.contrib.muon(rate, weight_decay=_WEIGHT_DECAY),
            "adam": optax.adam(lambda step: _ADAM_SHARE * rate(step)),
        }
        return optax.chain(optax.clip_by_global_norm(_MOST_GRADIENT_NORM), optax.partition(by_kind, _kinds))


def _kinds(params: PyTree) -> PyTree:
    return jax.tree.map_with_path(lambda path, x: "muon" if x.ndim == 2 and path[0].key != "head" else "adam", params)
