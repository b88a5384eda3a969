"""Measures the input pipeline's windows a second, against the most that one host's 8 TPU v3 cores could consume.

    python -m experiments.benchmarks.input_speed

One minute, on an idle machine. It reads simulated windows of 12 pass rows from the local disk, in a host's batches.
"""

import time
from tempfile import TemporaryDirectory

import typer

from data_specs.pipeline import Pipeline
from data_specs.preparation import prepare
from experiments.benchmarks.paper_step import PER_CORE, V3_FLOPS, flops_a_window
from experiments.common.tables import print_table
from gatejax.consensus.train.presets import TRAINING_PRESETS
from gatejax.nn.replication import shard
from gatejax.pacbio.simulation.run import Run
from gatejax.pacbio.truth.sources import simulated_source
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.workers import available_cores
from gatejax.training.datasets.prepared import open_dataset

HOST_CORES = 8
WARM_UP = 10


def main(batches: int = 100) -> None:
    """Time the pipeline for the `paper` and `small` presets."""
    rows = []
    with TemporaryDirectory() as folder:
        prepare(simulated_source(Run(molecules=100, length=10_000, passes=9), Chunk()), folder)
        for name in "paper", "small":
            preset, batch = TRAINING_PRESETS[name], HOST_CORES * PER_CORE
            pipeline = Pipeline([open_dataset(folder)], preset)
            for number, examples in enumerate(pipeline.batches(batch, 0, WARM_UP + batches, 0), 1):
                shard(examples)
                if number == WARM_UP:
                    wall, cpu = time.monotonic(), time.process_time()
            rate, per_cpu = (batches * batch / spent for spent in (time.monotonic() - wall, time.process_time() - cpu))
            consumed = HOST_CORES * V3_FLOPS / flops_a_window(preset, 12 if preset.config.pass_width else 20)
            rows.append([f"`{name}`", round(rate), round(per_cpu), round(consumed), f"{consumed / per_cpu:,.1f}"])
    measured = f"Windows a second, on {available_cores()} cores"
    print_table(["Preset", measured, "A CPU-second", "8 v3 cores at their peak", "CPU cores to match"], rows)


if __name__ == "__main__":
    typer.run(main)
