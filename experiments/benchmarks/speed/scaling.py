"""The tables of what a whole run needs: cores, memory, a first run's compiling, and a SMRT Cell's header."""

import math
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pysam

from experiments.benchmarks.speed.programs import ROOT, Gatejax
from experiments.benchmarks.speed.throughput import CHEAPER_WITH_CCS
from experiments.benchmarks.speed.workloads import Workload, Workloads
from experiments.common.tables import print_table

_HEADER_LINES = 4_000_000


def cores_and_memory(workloads: Workloads, ours: Gatejax, repeats: int) -> None:
    """Prints the serial share of a run with two workers, and the memory with one and two, and at ten times the ZMWs.

    The serial share is all the CPU time of the command's first process, in any of its threads, over that of all its
    processes. More workers shorten none of it. Start-up is left out of both.
    """

    def rows() -> Iterator[list[object]]:
        for title, workload, bases in [
            ("From subreads", workloads.hg002(), 4 * ours.bases),
            ("`--ccs`", workloads.hg002(aligned=True), 2 * CHEAPER_WITH_CCS * ours.bases),
        ]:
            copies = math.ceil(bases / workload.bases / 10)
            two = replace(ours, threads=2, bases=(10 * copies - 1) * workload.bases)
            cost, tenth = two.marginal(workload, repeats), workload.tiled(copies)
            few = [program.run(tenth, tenth.folder / "polished.bam").gigabytes for program in (ours, two)]
            memory = [f"{gigabytes:.2f} GB" for gigabytes in (*few, cost.large.gigabytes)]
            shares = f"{cost.own_cpu / cost.cpu:.2%}", f"{cost.cpu / cost.wall:.2f}"
            yield [title, *shares, copies * len(workload.zmws), *memory]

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
    source, lines = workloads.hg002(aligned=True), math.ceil(workloads.scale * _HEADER_LINES)
    if not (path := source.folder / f"header-{lines}.bam").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        _add_references(source.subreads[0], path.with_suffix(".partial"), lines)
        path.with_suffix(".partial").rename(path)
    workload = Workload(source.name, source.folder, [path], source.ccs)
    costs = [replace(ours, threads=threads).run(workload, source.folder / "polished.bam") for threads in (1, 2)]
    rows = [[f"`-j {j}`", f"{cost.wall:.0f} s", f"{cost.gigabytes:.2f} GB"] for j, cost in enumerate(costs, 1)]
    print_table([f"{lines:,} `@SQ` lines", "Wall time", "Peak memory"], rows)


def _add_references(source: Path, target: Path, count: int) -> None:
    """Copies an aligned BAM, adding so many @SQ lines to its header."""
    with pysam.AlignmentFile(str(source)) as old:
        lines = (f"@SQ\tSN:m64062_190803_042216/{100_000_000 + zmw}/ccs\tLN:15000\n" for zmw in range(count))
        header = pysam.AlignmentHeader.from_text(str(old.header).rstrip("\n") + "\n" + "".join(lines))
        with pysam.AlignmentFile(str(target), "wb", header=header) as new:
            for record in old:
                new.write(record)
