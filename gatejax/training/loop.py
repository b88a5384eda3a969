"""The training loop: steps, evaluation, checkpoints, and stopping on request."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from gatejax.errors import GatejaxError
from gatejax.nn.replication import first_replica, replicate, shard
from gatejax.training.checkpoints import Saver, flatten, newest, unflatten
from gatejax.training.logs import Log
from gatejax.training.messages import say
from gatejax.training.signals import stop_requests
from gatejax.training.step import State, Step
from gatejax.training.workdir import Workdir

_MOST_LOG_LINES = 1000


@dataclass(frozen=True)
class Job:
    """All that the loop needs to train one model: its first state, its step, its batches and its validation."""

    state: State  # At step 0.
    step: Step
    batches: Callable[[int], Iterator[Any]]  # From a step on: this host's share of each, as NumPy arrays.
    evaluate: Callable[[State], dict[str, float]]  # Of a replicated state, the same on every host. It gives a `loss`.
    steps: int
    evaluate_every: int
    save_every: int


def train(
    job: Job,
    workdir: Workdir,
    progress: Callable[[int, int], None] = lambda done, total: None,
    deadline: float = math.inf,
) -> bool:
    """Trains from the work directory's last checkpoint. Returns False if a signal or the deadline stopped it early.

    The deadline is by `time.monotonic`. Like a signal, it lets up to two more steps be taken, so a run always gains.
    """
    saved = newest(workdir.checkpoints, say, set_aside=True)
    state = job.state if saved is None else unflatten(saved, job.state, workdir.checkpoints)
    start = int(np.asarray(state.step))
    best = newest(workdir.best, say, set_aside=True)
    if start:
        say(f"Resuming from step {start:,}" if start < job.steps else f"All {start:,} steps were already taken")
    with ExitStack() as stack:
        signals = stack.enter_context(stop_requests())
        log = stack.enter_context(closing(Log(workdir.folder, start)))
        checkpoints, bests = (
            stack.enter_context(closing(Saver(folder))) for folder in (workdir.checkpoints, workdir.best)
        )
        run = _Run(job, log, checkpoints, bests, np.inf if best is None else float(best["loss"]))
        replicated = replicate(state)
        if best is None:
            run.evaluate(start, replicated, state)  # So that the best is never worse than where the run began.
        for number, batch in zip(range(start + 1, job.steps + 1), job.batches(start), strict=False):
            replicated, metrics = job.step(replicated, shard(batch), bool(signals) or time.monotonic() >= deadline)
            stop = run.after_step(number, replicated, metrics)
            progress(number, job.steps)
            if stop and number < job.steps:
                checkpoints.wait()
                say(f"Stopped and saved at step {number:,}. Run the same command to go on.")
                return False
    return True


class _Run:
    """Does the logging, validating and saving that come between steps."""

    def __init__(self, job: Job, log: Log, checkpoints: Saver, best: Saver, least_loss: float) -> None:
        self.job, self.log, self.checkpoints, self.best, self.least_loss = job, log, checkpoints, best, least_loss
        self._unread: list[tuple[int, dict[str, jax.Array]]] = []
        self._unlogged: list[dict[str, Any]] = []
        self._logged_at = time.monotonic()

    def after_step(self, number: int, state: State, metrics: dict[str, jax.Array]) -> bool:
        """Logs, validates and saves as they fall due, and returns whether to stop.

        That rests on the step's own metrics alone, so all hosts agree on it.
        """
        job = self.job
        # Metrics are read a step late, so that the devices have their next step while the host waits.
        stop = self._read_metrics()
        self._unread.append((number, metrics))
        save, evaluate, log = (
            number % every == 0 or number == job.steps
            for every in (job.save_every, job.evaluate_every, max(job.steps // _MOST_LOG_LINES, 10))
        )
        if stop or save or evaluate or log:
            stop |= self._read_metrics()
        if log:
            means = {
                name: float(np.mean([values[name] for values in self._unlogged])) for name in ("loss", "gradient_norm")
            }
            speed = len(self._unlogged) / (time.monotonic() - self._logged_at)
            self.log.add(number, "train", means | {"steps_per_second": speed})
            self._unlogged, self._logged_at = [], time.monotonic()
        if evaluate:
            self.evaluate(number, state, first_replica(state))
        if save or stop:
            arrays = flatten(first_replica(state))
            if not all(np.isfinite(array).all() for array in arrays.values()):
                raise _not_finite("a parameter", number)
            self.best.wait()  # A run that resumes from here will not find that best again.
            self.log.flush()
            self.checkpoints.save(arrays, number)
        return stop

    def _read_metrics(self) -> bool:
        """Fetches the waiting metrics from the devices, checks them, and returns whether any host asked to stop."""
        stop = False
        for number, metrics in self._unread:
            self._unlogged.append(values := first_replica(metrics))
            for name in ("loss", "gradient_norm"):
                if not np.isfinite(values[name]):
                    raise _not_finite(f"the {name.replace('_', ' ')}", number)
            stop |= bool(values["stop"])
        self._unread.clear()
        return stop

    def evaluate(self, number: int, replicated: State, state: State) -> None:
        """Scores a state on the validation split, and saves it if it is the best so far."""
        metrics = self.job.evaluate(replicated)
        self.log.add(number, "tune", metrics)
        if is_best := metrics["loss"] < self.least_loss:
            self.least_loss = metrics["loss"]
            self.best.save(flatten({"params": state.params, "statistics": state.statistics, "step": number} | metrics))
        scores = ", ".join(f"{name.replace('_', ' ')} {value:,.6g}" for name, value in metrics.items())
        say(f"Step {number:,} of {self.job.steps:,}, validation: {scores}" + (" (best so far)" if is_best else ""))


def _not_finite(what: str, step: int) -> GatejaxError:
    return GatejaxError(
        f"{what} is not finite at step {step:,}. The checkpoints before it are kept, and the best can be exported; "
        "try a lower --learning-rate, in another --workdir"
    )
