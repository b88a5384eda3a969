"""Times `gatejax polish` and DeepConsensus side by side, on one core, on copies of `hg002_test`.

    GATEJAX_DATA=... python -m experiments.speed --tools FOLDER

FOLDER holds `tile_molecules.py` and `deepconsensus_peer.sh`. Linux, an idle machine, six minutes. Each program runs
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

from experiments.real_molecules import data_folder
from experiments.tables import print_table
from gatejax.pacbio.drafts import read_drafts

Command = Callable[[Path], list[str | Path]]


class Cost(NamedTuple):
    cpu: float
    wall: float
    gigabytes: float


def measure(command: list[str | Path], cores: set[int]) -> Cost:
    pinned = ["taskset", "-c", ",".join(map(str, cores)), *command]
    began = time.monotonic()
    process = subprocess.Popen(pinned, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - began, usage.ru_maxrss * 1024 / 1e9)


def ours(subreads: str, *options: str, ccs: bool = True) -> Command:
    start = [sys.executable, "-m", "gatejax", "polish", *options]
    return lambda folder: [
        *start,
        folder / subreads,
        *([f"--ccs={folder}/ccs.bam"] * ccs),
        "-o",
        folder / "polished.bam",
    ]


def main(tools: Annotated[Path, typer.Option()], copies: int = 60, peer_copies: int = 6) -> None:
    source, every = data_folder() / "pacbio" / "hg002_test", os.sched_getaffinity(0)
    bases, one = sum(len(draft.sequence) for draft in read_drafts(source / "ccs.bam")), {min(every)}

    def peer(folder: Path) -> list[str | Path]:
        files = [folder / name for name in ("subreads_to_ccs.bam", "ccs.bam", "peer.fastq")]
        return ["bash", tools / "deepconsensus_peer.sh", *files]

    programs = {
        "DeepConsensus 1.2": (peer, peer_copies, one),
        "gatejax": (ours("subreads_to_ccs.bam"), copies, one),
        "gatejax, unaligned subreads": (ours("subreads.bam"), copies, one),
        "gatejax, from subreads alone": (ours("subreads.bam", ccs=False), copies, one),
        "gatejax, `--evidence-only`": (ours("subreads_to_ccs.bam", "--evidence-only"), copies, one),
        f"gatejax, {len(every)} cores": (ours("subreads_to_ccs.bam"), copies, every),
    }
    rows, speeds = [], []
    with TemporaryDirectory() as name:
        tiled = {count: Path(name) / str(count) for count in (1, peer_copies, copies)}
        for count, folder in tiled.items():
            subprocess.run([sys.executable, tools / "tile_molecules.py", source, folder, str(count)], check=True)
        for title, (command, count, cores) in programs.items():
            measure(command(tiled[1]), cores)  # Fills the caches.
            small, large = (measure(command(tiled[size]), cores) for size in (1, count))
            speeds.append(bases * (count - 1) / (large.cpu - small.cpu))
            by_wall = bases * (count - 1) / (large.wall - small.wall)
            figures = int(round(speeds[-1], -2)), f"{speeds[-1] / speeds[0]:.1f}", int(round(by_wall, -2))
            rows.append([title, *figures, f"{small.wall:.1f} s", f"{large.gigabytes:.2f} GB"])
    print_table(["", "Draft bases a CPU-second", "Ratio", "A second of wall time", "One copy", "Peak memory"], rows)


if __name__ == "__main__":
    typer.run(main)
