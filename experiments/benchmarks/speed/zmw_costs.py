"""The tables that are measured inside this process: the costliest ZMWs, and where the time goes."""

import math
import signal
import time
import timeit
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from statistics import median
from types import FrameType
from typing import NamedTuple, TypeAlias

import numpy as np

import gatejax
from experiments.benchmarks.speed.workloads import Workload
from experiments.common.tables import print_table
from gatejax.consensus.call.caller import Probabilities, RunNetwork
from gatejax.nn.gate.windows import Windows
from gatejax.pacbio.inputs import Item, open_inputs
from gatejax.pacbio.polisher import Polisher
from gatejax.pacbio.settings import Settings

LEAST_BASES = 10_000
_TIMINGS, _LISTED = 3, 8
_FULL_BATCHES = 128  # Windows.
_COPIES_TOGETHER = 4  # Of a workload, so that the network gets full batches.
_SECONDS_BETWEEN_SAMPLES = 0.001

Task: TypeAlias = Callable[[], Item]  # Decodes one ZMW's records.


class ZmwCost(NamedTuple):
    """What one ZMW costs."""

    seconds_a_base: float
    workload: str
    name: str
    bases: int
    outcome: str


class _SharedNetwork:
    """Runs the network for a lone ZMW, and keeps count of the time that goes beyond its share of full batches.

    In a run, the windows of many ZMWs fill each batch. A ZMW that is timed alone would pay for the empty places too.
    """

    def __init__(self, network: RunNetwork) -> None:
        self._network, self._seconds_a_window = network, dict[tuple[int, ...], float]()
        self.excess_seconds = 0.0

    def __call__(self, zmws: Sequence[Windows]) -> list[Probabilities]:
        began, probabilities = time.process_time(), self._network(zmws)
        share = sum(len(zmw.draft) * self._cost_a_window(zmw) for zmw in zmws if len(zmw.draft))
        self.excess_seconds += time.process_time() - began - share
        return probabilities

    def _cost_a_window(self, zmw: Windows) -> float:
        if (shape := zmw.bases.shape[1:]) not in self._seconds_a_window:
            many = Windows(*(np.resize(values, (_FULL_BATCHES, *values.shape[1:])) for values in zmw))
            best = min(timeit.repeat(lambda: self._network([many]), timer=time.process_time, number=1, repeat=_TIMINGS))
            self._seconds_a_window[shape] = best / _FULL_BATCHES
        return self._seconds_a_window[shape]


def _polisher() -> Polisher:
    """Returns the polisher of the shipped model, at the default settings."""
    return Polisher(gatejax.load_model(), Settings(None, 0, None, False, False, False))


def _tasks(workload: Workload) -> list[Task]:
    with open_inputs(workload.subreads, workload.ccs) as inputs:
        return [task for zmw in inputs.zmws() for _, task in inputs.decoder.tasks(zmw)]


def zmw_costs(workloads: Sequence[Workload]) -> list[ZmwCost]:
    """Returns the cost of each ZMW of over LEAST_BASES subread bases, from its records to its read, costliest first.

    Each ZMW is timed once in each of a few rounds, and its best time counts.
    """
    polisher, costs = _polisher(), dict[tuple[str, str], list[ZmwCost]]()
    polisher.caller.network = network = _SharedNetwork(polisher.caller.network)
    for workload in _TIMINGS * list(workloads):
        for task, (name, bases) in zip(_tasks(workload), workload.zmws.items(), strict=True):
            if bases > LEAST_BASES:
                began = time.process_time() - network.excess_seconds
                (result, _), *_ = polisher(task())
                seconds = time.process_time() - network.excess_seconds - began
                cost = ZmwCost(seconds / bases, workload.name, name, bases, result.outcome)
                costs.setdefault((workload.name, name), []).append(cost)
    return sorted(map(min, costs.values()), reverse=True)


def costliest(workloads: Sequence[Workload]) -> None:
    """Prints the costliest ZMWs for each subread base, and the costliest of each workload, over the median of all."""
    costs = zmw_costs(workloads)
    middle, worst = median(cost.seconds_a_base for cost in costs), {cost.workload: cost for cost in reversed(costs)}
    print(f"{len(costs):,} ZMWs of over {LEAST_BASES:,} subread bases. The median is {middle * 1e9:,.0f} ns a base.\n")
    rows = [
        [cost.workload, cost.name, cost.bases, cost.outcome, f"{cost.seconds_a_base / middle:.1f}"]
        for cost in sorted({*costs[:_LISTED], *worst.values()}, reverse=True)
    ]
    print_table(["The costliest", "ZMW", "Subread bases", "Outcome", "Cost a base, over the median"], rows)


def package_of(frame: FrameType | None) -> str:
    """Returns the package of the innermost frame that is gatejax's, such as `gatejax.consensus.hmm`."""
    while frame and not (frame.f_globals.get("__package__") or "").startswith("gatejax"):
        frame = frame.f_back
    return frame.f_globals["__package__"] if frame else "gatejax"


@contextmanager
def _sampled() -> Iterator[Counter[str]]:
    """Yields the CPU-seconds that the block spends in each package. A kernel counts for the code that calls it."""
    seconds, last = Counter[str](), time.process_time()

    def sample(_: int, frame: FrameType | None) -> None:
        nonlocal last
        seconds[package_of(frame)] += time.process_time() - last  # type: ignore[assignment]
        last = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, _SECONDS_BETWEEN_SAMPLES)

    before = signal.signal(signal.SIGPROF, sample)
    signal.setitimer(signal.ITIMER_PROF, _SECONDS_BETWEEN_SAMPLES)
    try:
        yield seconds
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def where_the_time_goes(workloads: Sequence[Workload], bases: float) -> None:
    """Prints each package's share of the time that about so many subread bases take, without reading and writing."""
    polisher, columns = _polisher(), []

    def polish(tasks: list[Task]) -> None:
        polisher.caller.run([polisher.steps(task()) for task in tasks])

    for workload in workloads:
        polish(tasks := _COPIES_TOGETHER * _tasks(workload))  # Loads the kernels.
        with _sampled() as seconds:
            for _ in range(math.ceil(bases / workload.bases / _COPIES_TOGETHER)):
                polish(tasks)
        columns.append(seconds)
    rows = [
        [f"`{package}`", *(f"{seconds[package] / seconds.total():.0%}" for seconds in columns)]
        for package, _ in sum(columns, Counter()).most_common()
        if any(seconds[package] >= 0.005 * seconds.total() for seconds in columns)
    ]
    print_table(["Share of the time", *("`--ccs`" if each.ccs else "From subreads" for each in workloads)], rows)
