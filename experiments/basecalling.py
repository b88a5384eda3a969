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
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import mappy
import numpy as np
import typer

import gatejax
from experiments.accuracy import print_table
from experiments.real_molecules import data_folder
from experiments.real_signal import VALIDATION, is_held_out, paths_of
from experiments.speed import measure
from gatejax.evaluation.calibration import quality_of
from gatejax.frozen.format import DEFAULT_BASECALLER
from gatejax.nanopore.readers.files import read_signals, signal_files

app = typer.Typer(add_completion=False)
DECODERS: dict[str, dict[str, Any]] = {
    "Attention, beam 1": {"beam_width": 1},
    "Attention, beam 5": {"beam_width": 5},
    "Attention, beam 20": {"beam_width": 20},
    "CTC": {"decoder": "ctc"},
}


def identities(reads: Iterable[Any], genome: Path) -> dict[str, float]:
    """Of each read that maps: matches over columns, in its best primary `map-ont` alignment."""
    aligner = mappy.Aligner(str(genome), preset="map-ont")
    hits = {read.name: [hit for hit in aligner.map(read.sequence) if hit.is_primary] for read in reads}
    return {name: (best := max(own, key=lambda hit: hit.mlen)).mlen / best.blen for name, own in hits.items() if own}


def lambda_files() -> list[Path]:
    return signal_files([data_folder() / "nanopore" / "r9_test" / "lambda"])


@app.command()
def accuracy(model: str = DEFAULT_BASECALLER, split: str = "test") -> None:
    folder, genome, _ = paths_of(VALIDATION)
    held_out = [path for path in signal_files([folder]) if any(read_signals(path, is_held_out))]
    sets = {"Klebsiella, held out": (held_out, genome)}
    sets |= {"Lambda": (lambda_files(), data_folder() / "genomes" / "lambda.fasta")} if split == "test" else {}
    for title, (files, reference) in sets.items():
        rows = []
        for decoder, options in DECODERS.items():
            reads = list(gatejax.iter_basecalled(files, model, **options))
            found = identities(reads, reference)
            observed = np.array(list(found.values()))
            predicted = np.mean([read.quality for read in reads if read.name in found])
            qualities = f"{predicted:.1f}", f"{quality_of(1 - observed).mean():.1f}"
            rows.append([decoder, f"{len(found)} of {len(files)}", f"{np.median(observed):.1%}", *qualities])
        print_table([title, "Mapped", "Median identity", "Mean predicted Q", "Mean observed Q"], rows)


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
