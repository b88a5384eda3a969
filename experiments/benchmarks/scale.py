"""Measures how `gatejax polish` scales with cores, molecules and the header, and where its time goes.

    GATEJAX_DATA=... python -m experiments.benchmarks.scale --tools FOLDER

FOLDER holds `tile_molecules.py`. Linux, two idle cores, five minutes, and `pip install py-spy` for the profile. The
input is copies of `hg002_test`.
"""

import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import pysam
import typer

from experiments.benchmarks.speed import MODES, Tiles, measure, ours
from experiments.benchmarks.stages import READING, SPY_OPTIONS, STAGES, WRITING, stage_of
from experiments.common.tables import print_table

HEADER_LINES = 4_000_000
_RATE = 100  # Samples a second.


def sample_stacks(command: list[str | Path], work: Path, *options: str) -> Counter[str]:
    """Runs a command under py-spy, and returns the number of samples in each stage."""
    spy = [str(Path(sys.executable).with_name("py-spy")), "record", f"--rate={_RATE}", f"--output={work}/stacks"]
    # py-spy's exit status is unreliable.
    subprocess.run([*spy, *SPY_OPTIONS, *options, "--", *command], capture_output=True, check=False)
    stages = Counter[str]()
    for line in (work / "stacks").read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        if stage := stage_of(stack):
            stages[stage] += int(count)
    return stages


def profile(tiles: Tiles, copies: int) -> Iterator[list[object]]:
    """Yields each stage's share of the time, and the most cores that one process can use.

    Only one thread at a time reads and writes the files, or holds the interpreter's lock, which sets that bound.
    """
    columns = []
    for subreads, ccs in MODES.values():
        command = ours(subreads, "-j", "1", ccs=ccs)(tiles[copies if ccs else copies // 3])
        # A worker is idle while XLA's pool runs the network for it.
        every, locked = (sample_stacks(command, tiles.work, option) for option in ("--idle", "--gil"))
        alone = every[READING] + every[WRITING]
        shares = [*(every[name] for name in STAGES), locked.total(), alone]
        columns.append(
            [*(f"{share / every.total():.1%}" for share in shares), f"{every.total() / max(locked.total(), alone):.0f}"]
        )
    names = [
        *STAGES,
        "Holding the interpreter's lock",
        "On the main thread",
        "Cores that one process can use",
    ]
    yield from map(list, zip(names, *columns, strict=True))


def decompression_floor(tiles: Tiles, copies: int) -> float:
    """Returns the draft bases a CPU-second if htslib did nothing but inflate the aligned subreads."""
    began = time.process_time()
    with pysam.BGZFile(str(tiles[copies] / "subreads_to_ccs.bam"), "rb", None) as file:
        while file.read(1 << 20):
            pass
    return tiles.bases * copies / (time.process_time() - began)


def write_large_header(source: Path, folder: Path) -> None:
    """Copies an input, adding as many @SQ lines to its header as a SMRT Cell has."""
    folder.mkdir()
    (folder / "ccs.bam").symlink_to(source / "ccs.bam")
    with pysam.AlignmentFile(str(source / "subreads_to_ccs.bam")) as old:
        lines = (f"@SQ\tSN:m64062_190803_042216/{100_000_000 + zmw}/ccs\tLN:15000\n" for zmw in range(HEADER_LINES))
        header = pysam.AlignmentHeader.from_text(str(old.header).rstrip("\n") + "\n" + "".join(lines))
        with pysam.AlignmentFile(str(folder / "subreads_to_ccs.bam"), "wb", header=header) as new:
            for record in old:
                new.write(record)


def scaling(tiles: Tiles, copies: int) -> Iterator[list[object]]:
    """Yields a row for each mode: the gain from a second core, and the memory at two sizes of input."""
    cores = set(sorted(os.sched_getaffinity(0))[:2])
    for title, (subreads, ccs) in MODES.items():
        many = copies if ccs else copies // 3
        commands = [ours(subreads, "-j", str(count), ccs=ccs) for count in (1, 2)]
        measure(commands[0](tiles[1]), cores)  # Fills the caches.
        (start, single), (start_two, two) = (
            [measure(command(tiles[size]), cores) for size in (1, many)] for command in commands
        )
        few = measure(commands[1](tiles[many // 10]), cores)
        gain = (single.wall - start.wall) / (two.wall - start_two.wall)
        memory = f"{few.gigabytes:.2f} GB", f"{two.gigabytes:.2f} GB", f"{two.gigabytes / few.gigabytes - 1:+.0%}"
        yield [title, 2 * many, f"{single.cpu / single.wall:.2f}", f"{gain:.2f}", *memory]


def main(tools: Annotated[Path, typer.Option()], copies: int = 120) -> None:
    """Print the tables of scaling and of stages, and the cost of a large header."""
    with TemporaryDirectory() as name:
        tiles = Tiles(tools, Path(name))
        columns = [
            "",
            "Molecules",
            "Cores used by `-j 1`",
            "`-j 2` over `-j 1`",
            "Memory at a tenth",
            "At all",
            "Change",
        ]
        print_table(columns, scaling(tiles, copies))
        print_table(["Share of the time", *MODES], profile(tiles, copies))
        print(f"Decompression alone: {round(decompression_floor(tiles, copies), -4):,.0f} draft bases a CPU-second")
        # In a process of its own: a child's peak memory is never less than its parent's.
        script = (
            "import sys, pathlib; from experiments.benchmarks.scale import write_large_header; "
            "write_large_header(*map(pathlib.Path, sys.argv[1:]))"
        )
        subprocess.run([sys.executable, "-c", script, tiles[1], large := tiles.work / "large"], check=True)
        for options in ([], ["--chunk", "1/2"]):
            cost = measure(ours("subreads_to_ccs.bam", *options)(large), os.sched_getaffinity(0))
            print(f"{HEADER_LINES:,} @SQ lines {' '.join(options)}: {cost.wall:.0f} s, {cost.gigabytes:.2f} GB")


if __name__ == "__main__":
    typer.run(main)
