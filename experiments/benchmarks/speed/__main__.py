"""Times `gatejax polish` beside DeepConsensus and an earlier release, and prints Markdown tables.

    GATEJAX_DATA=... python -m experiments.benchmarks.speed [SECTION ...] [--tools FOLDER] [--release CHECKOUT]

FOLDER holds `deepconsensus_peer.sh`. It needs Linux, two idle cores, 2 GB in `--work`, and 10 to 15 minutes once the
inputs are made. A speed is the difference in CPU time between a small run and a large one, on one core and over all of
a program's processes, so it leaves start-up out. Tune with `--split validation`.
"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from experiments.benchmarks.speed import scaling, throughput, zmw_costs
from experiments.benchmarks.speed.programs import DeepConsensus, Gatejax
from experiments.benchmarks.speed.workloads import LOW_COMPLEXITY, REAL, SHORT, SIMULATED, Workloads
from gatejax.cli.runtime import set_up_inference

_SHORT_SLOWER = 3  # About how many times more a base of a 100-base insert costs than one of a long insert.


class Section(StrEnum):
    """A part of the benchmark that can be run alone."""

    HG002 = "hg002"  # Beside DeepConsensus, and `--hifi-kinetics`.
    REAL = "real"
    SIMULATED = "simulated"
    SHORT = "short"  # 20 passes over 100 bases.
    ZMWS = "zmws"  # The costliest ZMWs, and where the time goes.
    CORES = "cores"  # The serial share, and memory.
    FIRST_RUN = "first-run"
    HEADER = "header"


def main(
    sections: Annotated[list[Section] | None, typer.Argument(show_default="all")] = None,
    tools: Annotated[Path | None, typer.Option(help="The folder of DeepConsensus's script.")] = None,
    release: Annotated[Path | None, typer.Option(help="A checkout of an earlier release.")] = None,
    split: Annotated[str, typer.Option(help="test, or validation, which also swaps in hg002_train.")] = "test",
    scale: Annotated[float, typer.Option(help="Multiplies the size of every run.")] = 1,
    repeats: Annotated[int, typer.Option(min=1, help="The cheapest of so many runs counts.")] = 1,
    work: Annotated[Path, typer.Option(help="Keeps the simulated and tiled inputs.")] = Path("runs/speed"),
) -> None:
    """Print the tables of the given sections."""
    workloads, ours = Workloads(work.absolute(), split, scale), Gatejax("gatejax", scale * 12e6)
    earlier = Gatejax("Earlier release", scale * 2.2e6, release.absolute()) if release else None
    peer = DeepConsensus("DeepConsensus 1.2", scale * 0.6e6, tools / "deepconsensus_peer.sh") if tools else None
    for section in sections or Section:
        match section:
            case Section.HG002:
                throughput.beside_deepconsensus(workloads, ours, earlier, peer, repeats)
            case Section.REAL:
                throughput.beside_release(workloads, REAL, ours, earlier, repeats)
            case Section.SIMULATED:
                throughput.beside_release(workloads, SIMULATED, ours, earlier, repeats)
            case Section.SHORT:
                fewer = earlier and earlier.doing(1 / _SHORT_SLOWER)
                throughput.beside_release(workloads, [SHORT], ours.doing(1 / _SHORT_SLOWER), fewer, repeats)
            case Section.ZMWS:
                set_up_inference(1)
                zmw_costs.costliest([workloads.hg002(), *(workloads[n] for n in (*REAL, *SIMULATED, LOW_COMPLEXITY))])
                zmw_costs.where_the_time_goes([workloads.hg002(), workloads.hg002(aligned=True)], ours.bases / 2)
            case Section.CORES:
                scaling.cores_and_memory(workloads, ours, repeats)
            case Section.FIRST_RUN:
                scaling.first_run(workloads, ours)
            case Section.HEADER:
                scaling.large_header(workloads, ours)


if __name__ == "__main__":
    typer.run(main)
