"""The tables of what a whole run needs: cores, memory, a first run's compiling, and a SMRT Cell's header."""

import math
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from experiments.benchmarks.speed.programs import ROOT, Gatejax
from experiments.benchmarks.speed.workloads import Workloads
from experiments.common.tables import print_table

_HEADER_LINES = 4_000_000
_LEAST_WORKER_SECONDS = 0.1


def cores_and_memory(workloads: Workloads, ours: Gatejax, repeats: int) -> None:
    """Prints the serial share of a run with two workers, and the memory with one and two, and at ten times the ZMWs.

    The serial share is all the CPU time of the command's first process, in any of its threads, over that of all its
    processes. More workers shorten none of it. Start-up is left out of both, so the small run too must be
    large enough to start workers.
    """
    aligned, lines = workloads.hg002(aligned=True), math.ceil(workloads.scale * _HEADER_LINES / 10)

    def rows() -> Iterator[list[object]]:
        for title, workload in [
            ("From subreads", workloads.hg002()),
            ("`--ccs`", aligned),
            (f"`--ccs`, {lines:,} more `@SQ` lines", replace(aligned, absent_drafts=lines)),
        ]:
            copies = math.ceil(ours.bases / workload.bases)
            two = replace(ours, threads=2).between(workload, copies, 9 * copies, repeats)
            one = ours.run(few := workload.tiled(copies), few.folder / "polished.bam")
            has_workers = two.small.cpu - two.small.own_cpu > _LEAST_WORKER_SECONDS
            serial = f"{two.own_cpu / two.cpu:.2%}" if has_workers else "too small a run to start workers"
            memory = [f"{cost.gigabytes:.2f} GB" for cost in (one, two.small, two.large)]
            yield [title, serial, f"{two.cpu / two.wall:.2f}", copies * len(workload.zmws), *memory]

    memory = ["ZMWs", "Memory, `-j 1`", "`-j 2`", "`-j 2`, 10 times the ZMWs"]
    print_table(["", "Serial share", "Cores that `-j 2` fills", *memory], rows())


def first_run(workloads: Workloads, ours: Gatejax) -> None:
    """Prints how much longer a copy of the package takes with empty caches than with full ones, on two cores.

    Later inputs may need kernels and shapes that the first did not, so each row is the total so far.
    """

    def rows(fresh: Gatejax, output: Path) -> Iterator[list[object]]:
        wall = cpu = 0.0
        for title, workload in [
            ("HG002, from subreads", workloads.hg002()),
            ("Then `amplicons`", workloads["amplicons"]),
            ("Then repeats", workloads["repeats"]),
            ("Then HG002 with `--ccs`", workloads.hg002(aligned=True)),
        ]:
            cold, warm = fresh.run(workload, output), fresh.run(workload, output)
            wall, cpu = wall + cold.wall - warm.wall, cpu + cold.cpu - warm.cpu
            yield [title, f"{wall:.1f} s", f"{cpu:.1f} s", f"{cold.gigabytes:.2f} GB"]

    with TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(ROOT / "gatejax", folder / "gatejax", ignore=shutil.ignore_patterns("__pycache__"))
        caches = {key: str(folder / key) for key in ("XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR")}
        fresh = replace(ours, checkout=folder, threads=2, variables=caches)
        header = ["Cold caches", "More wall time than warm", "More CPU time", "Peak memory"]
        print_table(header, rows(fresh, folder / "polished.bam"))


def large_header(workloads: Workloads, ours: Gatejax) -> None:
    """Prints the cost of a whole run on a few aligned ZMWs, whose header has as many @SQ lines as a SMRT Cell's."""
    lines = math.ceil(workloads.scale * _HEADER_LINES)
    workload = replace(workloads.hg002(aligned=True), absent_drafts=lines).tiled(1)
    cost = ours.run(workload, workload.folder / "polished.bam")
    print(f"With {lines:,} `@SQ` lines, a whole run takes {cost.wall:.0f} s and {cost.gigabytes:.2f} GB.\n")
