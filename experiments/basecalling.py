"""The basecaller's accuracy, qualities, speed and memory, as Markdown tables.

    GATEJAX_DATA=... python -m experiments.basecalling accuracy
    GATEJAX_DATA=... python -m experiments.basecalling speed

`accuracy` takes a minute; `--split validation` reads no lambda, and is the one to tune with. `speed` needs Linux, an
idle machine, three minutes, and Debian's `scrappie` with `libopenblas0`.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import numpy as np
import typer

import gatejax
from experiments.real_molecules import data_folder
from experiments.real_signal import VALIDATION, is_held_out, paths_of
from experiments.speed import measure
from experiments.tables import print_table
from gatejax.evaluation.queries import Query
from gatejax.evaluation.tables import between, shown
from gatejax.frozen.format import DEFAULT_BASECALLER
from gatejax.nanopore.readers.files import read_signals, signal_files

app = typer.Typer(add_completion=False)
DECODERS: dict[str, dict[str, Any]] = {
    "Attention, beam 1": {"beam_width": 1},
    "Attention, beam 5": {"beam_width": 5},
    "Attention, beam 20": {"beam_width": 20},
    "CTC": {"decoder": "ctc"},
}


def lambda_files() -> list[Path]:
    return signal_files([data_folder() / "nanopore" / "r9_test" / "lambda"])


def guppy_calls(files: list[Path]) -> Iterator[Query]:
    """As the files store them."""
    for path in files:
        with h5py.File(path) as file:
            name, sequence, _, scores = (
                file["Analyses/Basecall_1D_000/BaseCalled_template/Fastq"][()].decode().splitlines()
            )
        yield Query(name[1:].split()[0], sequence, np.frombuffer(scores.encode(), np.uint8) - 33)


def scrappie_calls() -> Iterator[Query]:
    with TemporaryDirectory() as name:
        write_copies(folder := Path(name) / "signal", 1)
        lines = subprocess.run(
            ["scrappie", "raw", folder], capture_output=True, text=True, check=True
        ).stdout.splitlines()
    return (Query(name[1:].split()[0], sequence) for name, sequence in zip(lines[::2], lines[1::2], strict=True))


def accuracy_row(title: str, reads: Iterable[Any], reference: Path) -> list[object]:
    own = gatejax.evaluate(reads, reference).summary["reads"]
    accuracy, rates, predicted = own["accuracy"], own["rates"], (own["read_qualities"] or {}).get("mean_predicted_q")
    spreads = [(accuracy["mean_identity"], accuracy["identity_sd"])]
    spreads += [(rates[kind]["mean"], rates[kind]["sd"]) for kind in ("insertions", "deletions")]
    return [
        title, f"{own['reads']['scored']} of {own['reads']['total']}",
        f"{own['bases']['clipped'] / own['bases']['total']:.1%}",
        f"{accuracy['median_identity']:.1%}", between(accuracy["median_identity_interval"], lambda one: f"{one:.1%}"),
        shown(predicted, ".1f"), f"{accuracy['mean_q']:.1f}", *(f"{mean:.3f} ± {sd:.3f}" for mean, sd in spreads),
    ]  # fmt: skip


@app.command()
def accuracy(model: str = DEFAULT_BASECALLER, split: str = "test") -> None:
    folder, genome, _ = paths_of(VALIDATION)
    held_out = [path for path in signal_files([folder]) if any(read_signals(path, is_held_out))]
    sets = {"Klebsiella, held out": (held_out, genome)}
    sets |= {"Lambda": (lambda_files(), data_folder() / "genomes" / "lambda.fasta")} if split == "test" else {}
    for title, (files, reference) in sets.items():
        calls: dict[str, Iterable[Any]] = {
            name: gatejax.iter_basecalled(files, model, **own) for name, own in DECODERS.items()
        }
        if title == "Lambda":
            calls |= {"scrappie": scrappie_calls()} if shutil.which("scrappie") else {}
            calls |= {"Guppy": guppy_calls(files)}
        columns = [title, "Mapped", "Clipped", "Median identity", "95% interval", "Mean predicted Q", "Mean observed Q"]
        rows = (accuracy_row(name, reads, reference) for name, reads in calls.items())
        print_table([*columns, "Identity", "Insertion rate", "Deletion rate"], rows)


def write_copies(folder: Path, copies: int) -> int:
    """Single-read FAST5, which scrappie needs, under new IDs. Returns the number of samples."""
    folder.mkdir()
    samples = 0
    for number, source in enumerate(lambda_files() * copies):
        with h5py.File(shutil.copyfile(source, folder / f"{number}.fast5"), "r+") as file:
            (read,) = file["Raw/Reads"].values()
            raw = next(read_signals(source)).raw
            del read["Signal"]
            read.create_dataset("Signal", data=raw, compression="gzip")  # scrappie has no VBZ.
            read.attrs["read_id"], samples = np.bytes_(f"read-{number}"), samples + len(raw)
    return samples


def write_long_read(path: Path, samples: int) -> Path:
    raw = np.concatenate([next(read_signals(source)).raw[3000:] for source in lambda_files()])
    with h5py.File(shutil.copyfile(lambda_files()[0], path), "r+") as file:
        (read,) = file["Raw/Reads"].values()
        del read["Signal"]
        read["Signal"] = np.resize(raw, samples)
    return path


@app.command()
def speed(model: str = DEFAULT_BASECALLER, copies: int = 4) -> None:
    """On one core. The difference between a run on one copy of the lambda reads and on several leaves out start-up."""
    core = {min(os.sched_getaffinity(0))}
    with TemporaryDirectory() as name:
        work = Path(name)
        ours: list[str | Path] = [sys.executable, "-m", "gatejax", "basecall", "--model", model, "-o", work / "out.fq"]
        programs: dict[str, tuple[list[str | Path], int]] = {
            "scrappie raw": (["scrappie", "raw", "--threads", "1"], 2),
            "gatejax": (ours, copies),
            "gatejax, `--decoder ctc`": ([*ours, "--decoder", "ctc"], copies),
        }
        samples = {count: write_copies(work / str(count), count) for count in (1, 2, copies)}
        rows, speeds = [], []
        for title, (command, count) in programs.items():
            measure([*command, work / "1" / "0.fast5"], core)  # Fills the caches.
            small, large = (measure([*command, work / str(size)], core) for size in (1, count))
            speeds.append((samples[count] - samples[1]) / (large.cpu - small.cpu))
            rows.append(
                [title, int(round(speeds[-1], -3)), f"{speeds[-1] / speeds[0]:.2f}", f"{large.gigabytes:.2f} GB"]
            )
        print_table(["", "Samples a CPU-second", "Ratio", "Peak memory"], rows)
        costs = {size: measure([*ours, write_long_read(work / "long.fast5", size)], core) for size in (10**6, 10**7)}
        rows = [[size, f"{cost.cpu:.0f}", f"{cost.gigabytes:.2f} GB"] for size, cost in costs.items()]
        print_table(["Samples in one read", "CPU-seconds, with start-up", "Peak memory"], rows)
        version = subprocess.run(["scrappie", "version"], capture_output=True, text=True)
        print((version.stdout or version.stderr).strip())


if __name__ == "__main__":
    app()
