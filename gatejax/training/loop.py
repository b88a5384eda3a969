"""The training loop."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gatejax.errors import GatejaxError
from gatejax.training.replication import first_replica, replicate, shard
from gatejax.training.step import State, Step


def train(
    state: State, step: Step, batches: Callable[[int], Iterator[Any]], steps: int, report_every: int
) -> Iterator[tuple[State, dict[str, float]]]:
    """Trains from `state.step` up to `steps`, on `batches(start_step)`, which yields this host's NumPy arrays.

    Every `report_every` steps, and at the end, yields the state and the mean metrics since the last report.
    """
    start, history = int(np.asarray(state.step)), []
    state = replicate(state)
    for number, batch in zip(range(start + 1, steps + 1), batches(start), strict=False):
        state, metrics = step(state, shard(batch))
        history.append(first_replica(metrics))
        if not np.isfinite(history[-1]["loss"]):
            raise GatejaxError(f"the loss is not finite at step {number}")
        if number % report_every == 0 or number == steps:
            yield first_replica(state), {name: float(np.mean([one[name] for one in history])) for name in metrics}
            history.clear()
