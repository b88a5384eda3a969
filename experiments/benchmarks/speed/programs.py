"""The programs that are timed, and how the cost of a workload is told apart from a program's start-up."""

import math
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

import pysam

from experiments.benchmarks.speed.workloads import Workload
from experiments.common.costs import Cost, first_cores, measure

ROOT = Path(__file__).parents[3]
_LEAST_COPY = 0.15  # Of a workload that is too large for a slow program to do several times.


class Marginal(NamedTuple):
    """What one more copy of a workload costs, and the two runs whose difference that is."""

    cpu: float
    own_cpu: float
    wall: float
    reads: float
    start_up: float  # The CPU time of a run with no ZMWs, by extrapolation.
    small: Cost
    large: Cost


@dataclass(frozen=True)
class Program(ABC):
    """A polisher that runs as a command."""

    name: str
    bases: float  # The subread bases that keep it busy for a few seconds.

    @abstractmethod
    def run(self, workload: Workload, output: Path) -> Cost:
        """Polishes a workload into a BAM, and returns what that took."""

    def doing(self, times: float) -> Self:
        """Returns this program with `bases` multiplied, for input on which it is that much faster."""
        return replace(self, bases=times * self.bases)

    def marginal(self, workload: Workload, repeats: int = 1) -> Marginal:
        """Returns the cost of one copy of a workload, from a small run and one with `bases` more.

        The small run has every ZMW once, so it loads each kernel and each shape of the network that the large one
        does. It has only the first ZMWs of each file if one copy is over `bases`.
        """
        few = 1 if workload.bases <= self.bases else _LEAST_COPY
        return self.between(workload, few, math.ceil(self.bases / workload.bases), repeats)

    def between(self, workload: Workload, few: float, more: int, repeats: int = 1) -> Marginal:
        """Returns the cost of one copy of a workload, from a run on `few` copies and one on `more` besides.

        The cheapest run of each size counts. The small one runs once more, since the first time may have to compile.
        """
        small, small_reads = self._cheapest(workload.tiled(few), repeats + 1)
        large, large_reads = self._cheapest(workload.tiled(few + more), repeats)
        cpu, own_cpu, wall = large.cpu - small.cpu, large.own_cpu - small.own_cpu, large.wall - small.wall
        reads, start_up = (large_reads - small_reads) / more, small.cpu - few * cpu / more
        return Marginal(cpu / more, own_cpu / more, wall / more, reads, start_up, small, large)

    def _cheapest(self, workload: Workload, repeats: int) -> tuple[Cost, int]:
        """Returns the cheapest of several runs, and their number of reads."""
        output = workload.folder / "polished.bam"
        cost = min(self.run(workload, output) for _ in range(repeats))
        with pysam.AlignmentFile(str(output), check_sq=False) as reads:
            return cost, sum(1 for _ in reads)


@dataclass(frozen=True)
class Gatejax(Program):
    """`gatejax polish` from a checkout, on as many cores as it has threads."""

    checkout: Path = ROOT
    threads: int = 1
    options: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)  # Added to its environment.

    def run(self, workload: Workload, output: Path) -> Cost:
        inputs = [*map(str, workload.subreads), *([f"--ccs={workload.ccs}"] if workload.ccs else [])]
        options = [f"--output={output}", f"-j{self.threads}", *self.options]
        command = [sys.executable, "-m", "gatejax", "polish", *inputs, *options]
        elsewhere = {} if self.checkout == ROOT else {"PYTHONPATH": str(self.checkout)}
        return measure(command, first_cores(self.threads), self.checkout, {**os.environ, **elsewhere, **self.variables})


@dataclass(frozen=True)
class DeepConsensus(Program):
    """DeepConsensus on one core, by a script that takes aligned subreads, drafts and an output."""

    script: Path

    def run(self, workload: Workload, output: Path) -> Cost:
        return measure(["bash", self.script, *workload.subreads, str(workload.ccs), output], first_cores(1))
