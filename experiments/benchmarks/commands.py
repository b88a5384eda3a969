"""Times every command but `polish` on a small and a large simulated input, with its Python call and any peer.

    python -m experiments.benchmarks.commands [WORD ...]

A word chooses the rows whose titles hold it. It needs Linux, the extras, samtools, minimap2, pbindex and scrappie, and
ten minutes once the inputs are made. Times are CPU time on one core. A speed is the difference between the two runs, so
it leaves start-up out. To find time that grows faster than the input, run it again with `--scale 4`.
"""

import math
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

import gatejax
from experiments.benchmarks import command_inputs as inputs
from experiments.benchmarks.command_inputs import INSERT, PASSES, gatejax_command
from experiments.common.costs import Command, first_cores, measure
from experiments.common.tables import print_table

_LEAST_SECONDS = 0.05  # A smaller difference between two runs is noise.


@dataclass(frozen=True)
class Trial:
    """A command on one input, with the Python call and the peer's command that do the same."""

    command: Command
    call: Callable[[], object] | None = None
    peer: Command | None = None


@dataclass(frozen=True)
class Case:
    """A row of the table. `trial` takes a size and an empty folder for the outputs."""

    title: str
    trial: Callable[[int, Path], Trial]
    sizes: tuple[int, int] | None = None  # None if it has only one.
    unit: str = ""
    units_a_size: int = 1
    peer: str = ""
    compiles_each_size: bool = False


def start_up_cases(work: Path) -> Iterator[Case]:
    """Yields the cases that have one size."""

    def attention(_: int, out: Path) -> Trial:
        signal, plot = inputs.signal_run(work, 2, 5000) / "reads.fast5", out / "plot.png"
        return Trial(
            gatejax_command("plot-attention", signal, "-o", plot), lambda: gatejax.plot_attention(signal, plot)
        )

    loading = [sys.executable, "-c", "import gatejax; gatejax.load_model()"]
    yield Case("import gatejax", lambda *_: Trial([sys.executable, "-c", "import gatejax"]))
    yield Case("--help", lambda *_: Trial(gatejax_command("--help")))
    yield Case("load_model", lambda *_: Trial(loading, gatejax.load_model))
    yield Case("demo", lambda *_: Trial(gatejax_command("demo")))
    yield Case("plot-attention", attention)


def calling_cases(work: Path) -> Iterator[Case]:
    """Yields the cases that simulate, polish and basecall."""

    def pacbio(zmws: int, out: Path) -> Trial:
        sizes = f"--molecules={zmws}", f"--length={INSERT}", f"--passes={PASSES}"
        return Trial(gatejax_command("simulate", "pacbio", "-o", out, *sizes))

    def nanopore(reads: int, out: Path) -> Trial:
        return Trial(gatejax_command("simulate", "nanopore", "-o", out, f"--reads={reads}", "--length=5000"))

    def run(zmws: int, out: Path) -> Trial:
        subreads, ccs = (inputs.pacbio_run(work, zmws) / name for name in ("subreads_to_ccs.bam", "ccs.bam"))
        command = gatejax_command("run", f"--subreads_to_ccs={subreads}", f"--ccs_bam={ccs}", f"--output={out}/out.fq")
        return Trial(command, lambda: list(gatejax.iter_polished(subreads, ccs, threads=1)))

    def basecall(length: int) -> Callable[[int, Path], Trial]:
        def trial(reads: int, out: Path) -> Trial:
            signal = inputs.signal_run(work, reads, length) / "reads.fast5"
            peer: Command = ["scrappie", "raw", "--threads=1", signal.with_name("single")]
            command = gatejax_command("basecall", signal, "-o", out / "out.fq")
            return Trial(command, lambda: gatejax.basecall(signal, threads=1), peer)

        return trial

    yield Case("simulate pacbio", pacbio, (2, 60), "ZMWs")
    yield Case("simulate nanopore", nanopore, (20, 60), "bases", 5000)
    yield Case("run", run, (2, 100), "ZMWs")
    yield Case("basecall, 5 kb", basecall(5000), (2, 20), "bases", 5000, "scrappie")
    yield Case("basecall, 400 bases", basecall(400), (2, 160), "bases", 400, "scrappie")


def evaluate_cases(work: Path) -> Iterator[Case]:
    """Yields the cases of `evaluate`: each way to place reads, on long and short ones, and a large reference."""

    def trial(reads: Path, reference: Path, out: Path, by_name: bool = False) -> Trial:
        options = ["--by-name"] if by_name else []
        peer: Command = (
            ["samtools", "stats", "-r", reference, reads]
            if reads.suffix == ".bam"
            else ["minimap2", "-t1", "-cx", "map-hifi", reference, reads]
        )
        return Trial(
            gatejax_command("evaluate", reads, "--reference", reference, "-o", out / "report", *options),
            lambda: gatejax.evaluate(reads, reference, by_name=by_name, threads=1),
            None if by_name else peer,
        )

    def placed(file: str, length: int, by_name: bool = False) -> Callable[[int, Path], Trial]:
        def sized(reads: int, out: Path) -> Trial:
            folder = inputs.hifi_reads(work, reads, length)
            reference = folder / "truth.fasta" if by_name else inputs.genome(work, 10**6) / "reference.fasta"
            return trial(folder / file, reference, out, by_name)

        return sized

    def on_genome(file: str) -> Callable[[int, Path], Trial]:
        def sized(megabases: int, out: Path) -> Trial:
            reference = inputs.genome(work, megabases * 10**6) / "reference.fasta"
            return trial(inputs.hifi_reads(work, 10, 15_000) / file, reference, out)

        return sized

    for name, length, many in [("15 kb", 15_000, 1000), ("300 bases", 300, 15_000)]:
        sizes = (10, many), "bases", length
        yield Case(f"evaluate, aligned, {name}", placed("aligned.bam", length), *sizes, "samtools stats")
        yield Case(f"evaluate, mapping, {name}", placed("reads.fastq", length), *sizes, "minimap2")
        yield Case(f"evaluate, by name, {name}", placed("reads.fastq", length, by_name=True), *sizes)
    yield Case("evaluate, large reference", on_genome("reads.fastq"), (1, 40), "reference bases", 10**6, "minimap2")


def merge_cases(work: Path) -> Iterator[Case]:
    """Yields the cases of `merge`. Its peers join the files, and read the result once, as `merge` must to check it."""

    def merge(suffix: str, peer: str) -> Callable[[int, Path], Trial]:
        def trial(copies: int, out: Path) -> Trial:
            paths, merged = sorted(inputs.chunks(work, copies, suffix).glob(f"*.{suffix}")), out / f"merged.{suffix}"
            command = gatejax_command("merge", *paths, "-o", merged)
            return Trial(command, lambda: gatejax.merge(paths, merged, threads=1), ["sh", "-c", peer, merged, *paths])

        return trial

    bam, gzipped = 'samtools cat -o "$0" "$@" && pbindex "$0"', 'cat "$@" > "$0" && gzip -t "$0"'
    yield Case("merge, BAM", merge("bam", bam), (1, 150), "bases", inputs.POLISHED * INSERT, "samtools cat, pbindex")
    yield Case(
        "merge, gzipped FASTQ", merge("fastq.gz", gzipped), (1, 150), "bases", inputs.POLISHED * INSERT, "cat, gzip -t"
    )
    plain = merge("fastq", 'cat "$@" > "$0" && wc "$0"')
    yield Case("merge, FASTQ", plain, (1, 500), "bases", inputs.POLISHED * INSERT, "cat, wc")


def training_cases(work: Path) -> Iterator[Case]:
    """Yields the cases that prepare, pack, train and export."""

    def prepare_simulated(zmws: int, out: Path) -> Trial:
        sizes = f"--molecules={zmws}", f"--length={INSERT}", f"--passes={PASSES}"
        return Trial(gatejax_command("prepare", "simulated", "-o", out, *sizes))

    def prepare_pacbio(zmws: int, out: Path) -> Trial:
        run = inputs.pacbio_run(work, zmws)
        labels = f"--ccs={run}/ccs.bam", f"--truth={run}/reference.fasta"
        return Trial(gatejax_command("prepare", "pacbio", run / "subreads_to_ccs.bam", "-o", out, *labels))

    def prepare_nanopore(reads: int, out: Path) -> Trial:
        run = inputs.signal_run(work, reads, 5000)
        labels = f"--reference={run}/reference.fasta", f"--calls={run}/truth.fasta", "--by-region"
        return Trial(gatejax_command("prepare", "nanopore", run / "reads.fast5", "-o", out, *labels))

    def pack(zmws: int, out: Path) -> Trial:
        return Trial(gatejax_command("pack", inputs.polisher_dataset(work, zmws) / "dataset", "-o", out / "packed.zip"))

    def train(dataset: Callable[..., Path], size: int) -> Callable[[int, Path], Trial]:
        def trial(steps: int, out: Path) -> Trial:
            options = f"--steps={steps}", f"--evaluate-every={steps}", "--batch=16"
            return Trial(gatejax_command("train", f"--data={dataset(work, size)}/dataset", "--workdir", out, *options))

        return trial

    def export(zmws: int, out: Path) -> Trial:
        workdir, data = inputs.trained_polisher(work, 20) / "workdir", inputs.polisher_dataset(work, zmws) / "dataset"
        return Trial(gatejax_command("export", workdir, "-o", out / "model", f"--data={data}"))

    yield Case("prepare simulated", prepare_simulated, (2, 40), "ZMWs")
    yield Case("prepare pacbio", prepare_pacbio, (2, 100), "ZMWs")
    yield Case("prepare nanopore", prepare_nanopore, (2, 20), "bases", 5000)
    yield Case("pack", pack, (20, 300), "ZMWs")
    yield Case("train a polisher", train(inputs.polisher_dataset, 20), (2, 100), "steps of 16", compiles_each_size=True)
    yield Case(
        "train a basecaller", train(inputs.basecaller_dataset, 20), (2, 12), "steps of 16", compiles_each_size=True
    )
    yield Case("export", export, (20, 300), "ZMWs prepared")


def _call_seconds(call: Callable[[], object]) -> float:
    """Returns the CPU time of a call, with that of any processes that it waits for."""
    began = sum(os.times()[:4])
    call()
    return sum(os.times()[:4]) - began


def row_of(case: Case, scale: float, repeats: int) -> list[object]:
    """Times a case, and returns its row. The cheapest run counts, and an extra one at first fills the caches."""
    sizes = [case.sizes[0], case.sizes[0] + math.ceil(scale * (case.sizes[1] - case.sizes[0]))] if case.sizes else [1]

    def cheapest(seconds: Callable[[Trial], float | None]) -> list[float]:
        """Returns a time for each size, or none if the trials have no such part."""
        timings: list[list[float]] = [[] for _ in sizes]
        runs = list(zip(timings, sizes, strict=True))
        for times, size in [*(runs if case.compiles_each_size else runs[:1]), *repeats * runs]:
            with TemporaryDirectory() as out:
                if (taken := seconds(case.trial(size, Path(out)))) is None:
                    return []
                times.append(taken)
        return list(map(min, timings))

    def speed(times: list[float]) -> str:
        if len(times) < 2:
            return ""
        if (seconds := times[1] - times[0]) < _LEAST_SECONDS:
            return "too few"
        return f"{float(f'{(sizes[1] - sizes[0]) * case.units_a_size / seconds:.2g}'):,.10g}"

    core = first_cores(1)
    ours = cheapest(lambda trial: measure(trial.command, core).cpu)
    peer = cheapest(lambda trial: measure(trial.peer, core).cpu if trial.peer else None)
    call = cheapest(lambda trial: _call_seconds(trial.call) if trial.call else None)
    ratio = ""
    if peer and ours[1] - ours[0] >= _LEAST_SECONDS:
        ratio = f"{(peer[1] - peer[0]) / (ours[1] - ours[0]):.2f} of {case.peer}"
    cells = f"{ours[0]:.2f} s", f"{speed(ours)} {case.unit}", ratio, f"{call[0]:.2f} s" if call else "", speed(call)
    return [case.title, *cells]


def main(
    words: Annotated[list[str] | None, typer.Argument(show_default="all rows")] = None,
    scale: Annotated[float, typer.Option(help="Multiplies the size of the large inputs.")] = 1,
    repeats: Annotated[int, typer.Option(min=1, help="The cheapest of so many runs counts.")] = 1,
    work: Annotated[Path, typer.Option(help="Keeps the inputs.")] = Path("runs/commands"),
) -> None:
    """Print a row for each command."""
    kinds = start_up_cases, calling_cases, evaluate_cases, merge_cases, training_cases
    cases = [case for kind in kinds for case in kind(work.absolute())]
    rows = (row_of(case, scale, repeats) for case in cases if any(word in case.title for word in words or [""]))
    print_table(["", "Small run", "A CPU-second", "Speed", "Small call in Python", "A CPU-second in Python"], rows)


if __name__ == "__main__":
    typer.run(main)
