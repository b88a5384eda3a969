"""Times `gatejax polish` and DeepConsensus side by side, on one core, on copies of `hg002_test`.

    GATEJAX_DATA=... python -m experiments.benchmarks.speed --tools FOLDER

FOLDER holds `tile_molecules.py` and `deepconsensus_peer.sh`. Linux, an idle machine, four minutes. Each program runs
on a small input and on a large one. The difference in CPU time gives its speed, start-up apart; start-up is the wall
time of a run on one copy.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, NamedTuple

import typer

from experiments.common.real_molecules import data_folder
from experiments.common.tables import print_table
from gatejax.pacbio.bam.drafts import read_drafts

Command = Callable[[Path], list[str | Path]]
MODES = {"Aligned, with `--ccs`": ("subreads_to_ccs.bam", True), "From subreads alone": ("subreads.bam", False)}


class Cost(NamedTuple):
    """What a command took: CPU and wall time in seconds, and peak memory."""

    cpu: float
    wall: float
    gigabytes: float


def measure(command: list[str | Path], cores: set[int]) -> Cost:
    """Runs a command on the given cores, and returns what it took."""
    pinned = ["taskset", "-c", ",".join(map(str, cores)), *command]
    began = time.monotonic()
    process = subprocess.Popen(pinned, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - began, usage.ru_maxrss * 1024 / 1e9)


def ours(subreads: str, *options: str, ccs: bool = True) -> Command:
    """Returns a function that gives the `gatejax polish` command for a folder of inputs."""
    start = [sys.executable, "-m", "gatejax", "polish", *options]
    return lambda folder: [
        *start,
        folder / subreads,
        *([f"--ccs={folder}/ccs.bam"] if ccs else []),
        "-o",
        folder / "polished.bam",
    ]


class Tiles:
    """Inputs of any size, made on demand: `tiles[n]` is a folder with `n` copies of each molecule."""

    def __init__(self, tools: Path, work: Path) -> None:
        self.work, self._tool, self._source = work, tools / "tile_molecules.py", data_folder() / "pacbio" / "hg002_test"
        self.bases = sum(len(draft.sequence) for draft in read_drafts(self._source / "ccs.bam"))

    def __getitem__(self, copies: int) -> Path:
        if not (folder := self.work / str(copies)).exists():
            subprocess.run([sys.executable, self._tool, self._source, folder, str(copies)], check=True)
        return folder


def main(tools: Annotated[Path, typer.Option()], copies: int = 60, peer_copies: int = 6) -> None:
    """Time each program, and print the table."""
    core = {min(os.sched_getaffinity(0))}

    def peer(folder: Path) -> list[str | Path]:
        files = [folder / name for name in ("subreads_to_ccs.bam", "ccs.bam", "peer.fastq")]
        return ["bash", tools / "deepconsensus_peer.sh", *files]

    programs = {
        "DeepConsensus 1.2": (peer, peer_copies),
        "gatejax": (ours("subreads_to_ccs.bam"), copies),
        "gatejax, unaligned subreads": (ours("subreads.bam"), copies // 2),
        "gatejax, from subreads alone": (ours("subreads.bam", ccs=False), copies // 2),
        "gatejax, `--evidence-only`": (ours("subreads_to_ccs.bam", "--evidence-only"), copies),
    }
    rows, speeds = [], []
    with TemporaryDirectory() as name:
        tiles = Tiles(tools, Path(name))
        for title, (command, count) in programs.items():
            measure(command(tiles[1]), core)  # Fills the caches.
            small, large = (measure(command(tiles[size]), core) for size in (1, count))
            speeds.append(tiles.bases * (count - 1) / (large.cpu - small.cpu))
            figures = int(round(speeds[-1], -2)), f"{speeds[-1] / speeds[0]:.1f}", f"{40e9 / speeds[-1] / 3600:,.0f}"
            rows.append([title, *figures, f"{small.wall:.1f} s", f"{large.gigabytes:.2f} GB"])
    print_table(["", "Draft bases a CPU-second", "Ratio", "Core-hours for 40 Gb", "One copy", "Peak memory"], rows)


if __name__ == "__main__":
    typer.run(main)
