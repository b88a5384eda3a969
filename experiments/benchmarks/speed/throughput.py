"""The tables of speed on one core: beside DeepConsensus, beside a release, and with `--hifi-kinetics`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from experiments.benchmarks.speed.programs import DeepConsensus, Gatejax, Program
from experiments.benchmarks.speed.workloads import Workload, Workloads
from experiments.common.tables import print_table
from experiments.common.tiling import bases_by_zmw

_SMRT_CELL = 40e9  # Draft bases.
_CHEAPER_WITH_CCS = 2.5  # About how many times more bases a run with `--ccs` does in the same time.


def beside_deepconsensus(
    workloads: Workloads, ours: Gatejax, release: Gatejax | None, peer: DeepConsensus | None, repeats: int
) -> None:
    """Prints each program's speed on the HG002 ZMWs, and what `--hifi-kinetics` adds to ours."""
    aligned, alone = workloads.hg002(aligned=True), workloads.hg002()
    drafts = sum(bases_by_zmw(Path(str(aligned.ccs))).values())
    runs: list[tuple[str, Program, Workload]] = [(peer.name, peer, aligned)] if peer else []
    for program in filter(None, [release, ours]):
        with_ccs = program.doing(_CHEAPER_WITH_CCS)
        runs += [(f"{program.name}, `--ccs`", with_ccs, aligned), (f"{program.name}, from subreads", program, alone)]
    runs += [
        (f"{title}, `--hifi-kinetics`", replace(program, options=["--hifi-kinetics"]), workload)
        for title, program, workload in runs[-2:]
        if isinstance(program, Gatejax)
    ]
    seconds: dict[str, float] = {}

    def rows() -> Iterator[list[object]]:
        for title, program, workload in runs:
            cost = program.marginal(workload, repeats)
            seconds[title], speed = cost.cpu, drafts / cost.cpu
            ratio = f"{seconds[peer.name] / cost.cpu:.1f}" if peer else ""
            start_up = cost.start_up
            hours = round(_SMRT_CELL / speed / 3600)
            yield [title, int(round(speed, -2)), ratio, hours, f"{start_up:.1f} s", f"{cost.large.gigabytes:.2f} GB"]

    header = ["Draft bases a CPU-second", "Over DeepConsensus", "Core-hours for 40 Gb", "Start-up", "Peak memory"]
    print_table([f"`{alone.name}`", *header], rows())
    for (plain, *_), (with_kinetics, *_) in zip(runs[-4:-2], runs[-2:], strict=True):
        print(f"{with_kinetics} adds {seconds[with_kinetics] / seconds[plain] - 1:.1%}.")
    print()


def beside_release(
    workloads: Workloads, names: Sequence[str], ours: Gatejax, release: Gatejax | None, repeats: int
) -> None:
    """Prints the cost of each workload from subreads, with the reads that it gives, for this code and a release."""
    programs = [ours, release] if release else [ours]

    def rows() -> Iterator[list[object]]:
        for name in names:
            workload = workloads[name]
            costs = [program.marginal(workload, repeats) for program in programs]
            yield [
                name,
                len(workload.zmws),
                " / ".join(f"{cost.reads:.0f}" for cost in costs),
                " / ".join(f"{cost.cpu / len(workload.zmws) * 1e3:,.1f}" for cost in costs),
                " / ".join(f"{cost.cpu / workload.bases * 1e9:,.0f}" for cost in costs),
                *(f"{cost.cpu / costs[0].cpu:.1f}" for cost in costs[1:]),
            ]

    title = f"From subreads: {' / '.join(program.name for program in programs)}"
    print_table([title, "ZMWs", "Reads", "ms a ZMW", "ns a subread base", *(["Ratio"] if release else [])], rows())
