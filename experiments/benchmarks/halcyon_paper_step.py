"""Checks what can be checked of Halcyon's `paper` preset without a TPU.

python -m experiments.benchmarks.halcyon_paper_step lower     # Exports the step of each stage for 128 TPU cores.
python -m experiments.benchmarks.halcyon_paper_step overfit   # Real steps on a CPU, on four chunks of real signal.
python -m experiments.benchmarks.halcyon_paper_step learn     # A short run on real signal, scored on other reads.

The last two need GATEJAX_DATA, and take a minute or two each on one core.
"""

import json
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import optax
import typer

from experiments.common.real_signal import labelled_segments
from experiments.halcyon_tpu import STAGES
from gatejax.nanopore.call.model import initial_variables
from gatejax.nanopore.train.examples import crop
from gatejax.nanopore.train.labels import SEGMENT, Segments
from gatejax.nanopore.train.objective import halcyon_loss
from gatejax.nanopore.train.presets import SIGNAL_PRESETS, SignalPreset
from gatejax.nanopore.train.trainer import train_basecaller
from gatejax.nn.replication import first_replica, replicate, shard
from gatejax.training.datasets.packing import pack_arrays
from gatejax.training.datasets.portable_pipeline import PortablePipeline
from gatejax.training.requests import Training
from gatejax.training.step import State, initial_state, make_step

PAPER, CORES = SIGNAL_PRESETS["paper"], 128
app = typer.Typer(help=__doc__, add_completion=False)


def first_state(optimiser: optax.GradientTransformation) -> State:
    """Returns the paper's network at step 0."""
    variables = initial_variables(PAPER.config, 0)
    return initial_state(variables["params"], optimiser, variables["batch_stats"])


def rows_of(segments: Segments, rows: slice) -> Segments:
    """Returns some of the segments."""
    return Segments(segments.signal[rows], segments.bases[rows])


def exported_step(preset: SignalPreset) -> list[jax.export.Exported]:
    """Returns the trainer's two programs, the gradients and the update, exported for TPU."""
    optimiser, shape = preset.optimiser.build(1000), (preset.batch // CORES, SEGMENT)

    chunks = crop(Segments(np.zeros(shape, np.float16), np.zeros(shape, np.uint8)), preset.samples)
    state, batch, stop = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct((CORES, *leaf.shape), leaf.dtype),
        (jax.eval_shape(lambda: first_state(optimiser)), chunks, np.float32(0)),
    )
    step = make_step(halcyon_loss(preset), optimiser, 0, "bfloat16", preset.at_once)
    programs = [(step.differentiate, (state, batch)), (step.update, (state, state.statistics, state.params, stop))]
    return [jax.export.export(jax.jit(program), platforms=["tpu"])(*arguments) for program, arguments in programs]


@app.command()
def lower() -> None:
    """Export the step of each stage for TPU, and print its shapes and all-reduces."""
    jax.config.update("jax_num_cpu_devices", CORES)
    for name, stage in STAGES.items():
        programs = exported_step(replace(PAPER, samples=stage.samples, sampling=stage.sampling))
        gradients, text = programs[0], "".join(program.mlir_module() for program in programs)
        signal = re.findall(rf"<({CORES}x\d+x{stage.samples})xf32", text)[0]
        print(
            f"{name}: exported for {gradients.platforms[0]} on {gradients.nr_devices} cores, from signal of {signal}; "
            f"all-reduces: {text.count('stablehlo.all_reduce')}"
        )


@app.command()
def overfit(steps: int = 200, samples: int = 200) -> None:
    """Takes steps on the same four chunks, with no guide, and prints their loss."""
    optimiser, chunks = (
        PAPER.optimiser.build(steps),
        shard(crop(rows_of(labelled_segments("sars_cov_2"), slice(4)), samples)),
    )
    step = make_step(halcyon_loss(replace(PAPER, samples=samples)), optimiser, 0)
    state = replicate(first_state(optimiser))
    for number in range(steps):
        state, metrics = step(state, chunks)
        if number % 20 == 0:
            print(f"Step {number}: loss {first_replica(metrics)['loss']:.3f}", flush=True)


@app.command()
def learn(steps: int = 120, batch: int = 8, samples: int = 200) -> None:
    """Trains on the Klebsiella reads, and scores on the validation reads."""
    train, validation = labelled_segments("klebsiella")._asdict(), rows_of(labelled_segments(None), slice(0, None, 12))
    with tempfile.TemporaryDirectory() as folder:
        file, run = Path(folder, "examples.zip"), Path(folder, "run")
        pack_arrays(file, train, validation._asdict(), features=PAPER.features, chemistries=[])
        training = Training([file], run, "paper", batch=batch, steps=steps, evaluate_every=max(steps // 6, 1))
        train_basecaller(training, PortablePipeline, samples=samples)
        rows = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
        first, *_, last = (row["loss"] for row in rows if row["split"] == "tune")
    print(f"Validation loss: {first:.3f} at first, {last:.3f} after {steps} steps")
    if last >= first:
        raise SystemExit("The loss did not fall.")


if __name__ == "__main__":
    app()
