"""Checks what can be checked of the step of GATE's `paper` preset without a TPU.

python -m experiments.benchmarks.paper_step lower     # Lowers it for TPU, at 128 cores of 256 windows.
python -m experiments.benchmarks.paper_step cost      # FLOPs and memory for one core, from XLA's CPU compiler.
python -m experiments.benchmarks.paper_step overfit   # Real steps on a CPU, on four simulated windows. Two minutes.
"""

import re
from collections import Counter
from dataclasses import replace

import jax
import numpy as np
import typer
from jaxtyping import PyTree

from gatejax.consensus.call.model import from_frozen, initial_params
from gatejax.consensus.call.windows import blank_windows
from gatejax.consensus.train.examples import Examples
from gatejax.consensus.train.labelled import Labelled
from gatejax.consensus.train.labels import label_molecule, take
from gatejax.consensus.train.objective import gate_loss
from gatejax.consensus.train.presets import TRAINING_PRESETS, Preset
from gatejax.consensus.train.validation import make_evaluation
from gatejax.frozen.format import load_model
from gatejax.nn.replication import replicate, shard
from gatejax.pacbio.simulation.run import Run
from gatejax.pacbio.truth.sources import simulated_source
from gatejax.streaming.chunks import Chunk
from gatejax.training.step import State, Step, initial_state, make_step

PAPER, CORES = TRAINING_PRESETS["paper"], 128
PER_CORE = PAPER.batch // CORES
V3_FLOPS = 123e12 / 2  # A chip has two cores (Google Cloud's page on TPU v3).
app = typer.Typer(help=__doc__, add_completion=False)


def abstract_step(preset: Preset, rows: int, cores: int, precision: str) -> tuple[Step, State, Examples]:
    """Returns the trainer's step, and the shapes of its arguments."""
    config, optimiser = preset.config, preset.optimiser.build(1000)
    state = jax.eval_shape(lambda: initial_state(initial_params(config, 0), optimiser))
    labels = np.zeros((PER_CORE, config.columns + config.padding), np.uint8)
    arguments = state, Examples(blank_windows(PER_CORE, rows, config.columns), labels)
    state, batch = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((cores, *leaf.shape), leaf.dtype), arguments)
    return make_step(gate_loss(config), optimiser, 0, precision, preset.at_once), state, batch


def traced(preset: Preset, rows: int, cores: int, precision: str) -> list[jax.stages.Traced]:
    """Returns the step's two programs, the gradients and the update, traced for so many cores."""
    step, state, batch = abstract_step(preset, rows, cores, precision)
    stop = jax.ShapeDtypeStruct((cores,), np.float32)
    programs = [(step.differentiate, (state, batch)), (step.update, (state, None, state.params, stop))]
    return [jax.jit(program).trace(*arguments) for program, arguments in programs]


def flops_a_window(preset: Preset, rows: int) -> float:
    """Returns the FLOPs of one window's gradient, as XLA counts them.

    XLA counts a loop's body once, so the batch is not cut in pieces here.
    """
    return (
        traced(replace(preset, at_once=PER_CORE), rows, 1, "float32")[0].lower().compile().cost_analysis()["flops"]
        / PER_CORE
    )


def size_of(tree: PyTree) -> int:
    """Returns the bytes that a tree of arrays takes."""
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


@app.command()
def lower() -> None:
    """Lower the step for TPU, and print its shapes, all-reduces and precisions."""
    jax.config.update("jax_num_cpu_devices", CORES)
    gradients, update = (
        program.lower(lowering_platforms=("tpu",)).as_text() for program in traced(PAPER, 20, CORES, "bfloat16")
    )
    cores, windows = (
        re.findall(pattern, gradients)[0] for pattern in (r"num_partitions = (\d+)", r"<([\dx]+x20x100)xui8")
    )
    print(f"Lowered for tpu on {cores} cores, from windows of {windows}")
    print(f"All-reduces: {(gradients + update).count('stablehlo.all_reduce')}")
    precisions = Counter(re.findall(r"stablehlo.dot_general.*precision = \[(\w+)", gradients))
    print(f"Matrix products: {precisions['DEFAULT']} in bfloat16, {precisions['HIGHEST']} in float32")


@app.command()
def cost() -> None:
    """Print the step's parameters, FLOPs and memory."""
    _, state, _ = abstract_step(PAPER, 20, 1, "float32")
    print(f"Parameters: {sum(leaf.size for leaf in jax.tree.leaves(state.params)):,}")
    flops = PER_CORE * flops_a_window(PAPER, 20)
    seconds = flops / V3_FLOPS
    print(f"FLOPs: {flops / PER_CORE:.3g} a window, {flops:.3g} a core, {flops * CORES:.3g} a step")
    print(f"At v3's peak: {seconds:.3f} s a step, and {8 * PER_CORE / seconds:,.0f} windows a second for 8 cores")
    for at_once in PAPER.at_once, PER_CORE:
        memory = traced(replace(PAPER, at_once=at_once), 20, 1, "float32")[0].lower().compile().memory_analysis()
        sizes = 2 * size_of(state), memory.output_size_in_bytes, memory.temp_size_in_bytes
        parts = zip(["old and new state", "gradients", "activations", "in all"], [*sizes, sum(sizes)], strict=True)
        print(f"GiB with {at_once} at once:", ", ".join(f"{name} {size / 2**30:.2f}" for name, size in parts))


@app.command()
def overfit(steps: int = 600) -> None:
    """Take steps on the same four windows until they have no errors."""
    labelled = next(iter(simulated_source(Run(molecules=1, length=3000, passes=3), Chunk()).tasks))()
    assert isinstance(labelled, Labelled)
    examples = take(label_molecule(labelled, PAPER, from_frozen(load_model()).prior).examples, slice(10, 14))
    optimiser = PAPER.optimiser.build(steps)
    step = make_step(gate_loss(PAPER.config), optimiser, 0)
    evaluate = make_evaluation(PAPER.config, "float32", lambda: [(examples, np.ones(4, bool))])
    state = replicate(initial_state(initial_params(PAPER.config, 0), optimiser))
    for number in range(steps + 1):
        if number % 20 == 0:
            scores = evaluate(state)
            print(
                f"Step {number}: loss {scores['loss']:.2f}, errors {scores['errors']} (draft {scores['draft_errors']})",
                flush=True,
            )
            if not scores["errors"]:
                return
        state, _ = step(state, shard(examples))
    raise SystemExit("It did not overfit.")


if __name__ == "__main__":
    app()
