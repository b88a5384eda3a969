"""Measures the basecaller's speed and memory beside scrappie's, on one core, and prints Markdown tables.

    GATEJAX_DATA=... python -m experiments.benchmarks.basecalling_speed

It needs Linux, an idle machine, two minutes, and scrappie. A speed is the difference between a run on one read and a
run on many, so it leaves start-up out.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

from experiments.common.costs import measure
from experiments.common.real_signal import lambda_paths, paths_of, signals_in
from experiments.common.scrappie import write_single_reads
from experiments.common.tables import print_table
from gatejax.frozen.format import DEFAULT_BASECALLER

_DECODERS = {"crf": 8, "ctc": 12, "attention": 2}  # With how many copies of the reads take a few seconds.


def main(model: str = DEFAULT_BASECALLER) -> None:
    """Time each decoder and scrappie, and then very long reads."""
    core = {min(os.sched_getaffinity(0))}
    sets = {"Lambda": signals_in(lambda_paths()[0]), "Amplicons": 2 * signals_in(paths_of("sars_cov_2")[0])}
    with TemporaryDirectory() as name:
        work, rows = Path(name), list[list[object]]()
        ours: list[str | Path] = [sys.executable, "-m", "gatejax", "basecall", "--model", model, "-o", work / "out.fq"]
        programs: dict[str, tuple[list[str | Path], int]] = {"scrappie raw": (["scrappie", "raw", "--threads", "1"], 1)}
        programs |= {
            f"`--decoder {decoder}`": ([*ours, "--decoder", decoder], count) for decoder, count in _DECODERS.items()
        }
        shortest = sets["Amplicons"][0]
        lone, peers = write_single_reads(work / "lone", [shortest]), dict[str, float]()
        for title, (command, copies) in programs.items():
            measure([*command, lone], core)  # Fills the caches.
            row: list[object] = [title]
            start = measure([*command, lone], core)
            for set_name, signals in sets.items():
                cost = measure([*command, write_single_reads(work / f"{set_name}{len(rows)}", signals * copies)], core)
                speed = (copies * sum(len(signal.raw) for signal in signals) - len(shortest.raw)) / (
                    cost.cpu - start.cpu
                )
                row += [int(round(speed, -3)), f"{speed / peers.setdefault(set_name, speed):.1f}"]
            rows.append([*row, f"{start.cpu:.1f} s", f"{cost.gigabytes:.2f} GB"])
        columns = [text for set_name in sets for text in (f"{set_name}: samples a CPU-second", "Ratio")]
        print_table(["", *columns, "One short read", "Peak memory"], rows)
        raw, rows = np.concatenate([signal.raw[3000:] for signal in sets["Lambda"]]), []
        for size in (10**6, 10**7):
            long = write_single_reads(work / str(size), [replace(sets["Lambda"][0], raw=np.resize(raw, size))])
            cost = measure([*ours, long], core)
            rows.append([size, f"{cost.cpu:.0f}", f"{cost.gigabytes:.2f} GB"])
        print_table(["Samples in one read", "CPU-seconds, with start-up", "Peak memory"], rows)


if __name__ == "__main__":
    typer.run(main)
