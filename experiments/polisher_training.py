"""Trains one variant of the polisher's network on prepared windows, with checkpoints."""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

import jax
import numpy as np
import optax
from flax import serialization
from jaxtyping import PyTree

from experiments.polisher_examples import VARIANTS, ByPassCount, read_shards
from gatejax.nn import Gate, Windows, alignment_loss_from_logits
from gatejax.pacbio.labels import Examples, take
from gatejax.pacbio.objective import gate_loss, initial_params, window_errors
from gatejax.streaming.atomic import atomic_path
from gatejax.training.loop import train
from gatejax.training.step import initial_state, make_step

SEED = 0
BATCH = 64
REAL_SHARE = 0.1
LEARNING_RATE = 4e-3
WEIGHT_DECAY = 0.03
REPORTS = 8


def optimiser(steps: int) -> optax.GradientTransformation:
    """Muon for the hidden matrices and Adam for the rest, with a short warm-up and a linear decay."""
    warm_up = steps // 50 + 1
    rate = optax.join_schedules(
        [optax.linear_schedule(0, 1, warm_up), optax.linear_schedule(1, 0.01, steps - warm_up)], [warm_up]
    )

    def kinds(params: PyTree) -> PyTree:
        return jax.tree.map_with_path(
            lambda path, x: "muon" if x.ndim == 2 and path[0].key != "head" else "adam", params
        )

    by_kind = {
        "muon": optax.contrib.muon(lambda step: LEARNING_RATE * rate(step), weight_decay=WEIGHT_DECAY),
        "adam": optax.adam(lambda step: 1e-3 * rate(step)),
    }
    return optax.chain(optax.clip_by_global_norm(2.0), optax.partition(by_kind, kinds))


def batches(simulated: ByPassCount, real: ByPassCount, start_step: int) -> Iterator[Examples]:
    """Each batch has one number of pass rows, and depends only on its step."""
    sizes = np.array([len(examples.labels) for examples in simulated.values()])
    for step in count(start_step):
        rng = np.random.default_rng([SEED, step])
        passes = rng.choice(list(simulated), p=sizes / sizes.sum())
        from_real = int(REAL_SHARE * BATCH) if passes in real and len(real[passes].labels) >= 2000 else 0
        sources = [(simulated[passes], BATCH - from_real), (real.get(passes, simulated[passes]), from_real)]
        parts = [take(source, rng.integers(len(source.labels), size=size)) for source, size in sources]
        yield jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)


def score(forward: Callable[[Windows], jax.Array], groups: ByPassCount) -> dict[str, float]:
    """Mean loss, and errors before and after the network, on windows with enough passes for a HiFi read."""
    loss_of, losses, before, after = jax.jit(alignment_loss_from_logits), [], 0, 0
    for examples in groups.values():
        deep = np.flatnonzero(np.count_nonzero(examples.windows.strand, axis=1) >= 4)
        for start in range(0, len(deep), 64):
            chosen = deep[start : start + 64]
            windows, labels = take(examples, np.resize(chosen, 64))
            logits, size = np.asarray(forward(windows)), len(chosen)
            losses += list(np.asarray(loss_of(logits, labels))[:size])
            before += window_errors(np.asarray(windows.draft)[:size], labels[:size])
            after += window_errors(logits[:size].argmax(-1), labels[:size])
    return {"loss": round(float(np.mean(losses)), 4), "before": before, "after": after}


def train_variant(work: Path, variant: str, steps: int) -> PyTree:
    """Returns the parameters with the least loss on simulated validation windows, of those that do no harm on
    held-out real ones. Run again, it resumes."""
    config, folder = VARIANTS[variant][0], work / variant
    simulated, real, validation, veto = (
        read_shards(folder.glob(f"{kind}*.safetensors")) for kind in ("train", "real", "validation", "veto")
    )
    tx, checkpoint = optimiser(steps), folder / f"checkpoint_{steps}.msgpack"
    state = initial_state(initial_params(config, SEED), tx)
    saved = {"state": state, "best": state.params, "best_loss": np.inf}
    if checkpoint.exists():
        saved = serialization.from_bytes(saved, checkpoint.read_bytes())
    forward = jax.jit(lambda params, windows: Gate(config).apply({"params": params}, windows))
    step, began = make_step(gate_loss(config), tx, SEED), time.monotonic()
    for state, metrics in train(saved["state"], step, partial(batches, simulated, real), steps, -(-steps // REPORTS)):
        on_simulated, on_real = (score(partial(forward, state.params), groups) for groups in (validation, veto))
        if on_simulated["loss"] < saved["best_loss"] and on_real["after"] <= on_real["before"]:
            saved |= {"best": state.params, "best_loss": on_simulated["loss"]}
        saved["state"] = state
        with atomic_path(checkpoint) as path:
            path.write_bytes(serialization.to_bytes(saved))
        report = {
            "step": int(np.asarray(state.step)),
            "seconds": round(time.monotonic() - began),
            "loss": round(metrics["loss"], 4),
        }
        print(json.dumps(report | {"simulated": on_simulated, "real": on_real}), flush=True)
    if not np.isfinite(saved["best_loss"]):
        raise SystemExit(f"{variant}: every checkpoint made the held-out real windows worse")
    return saved["best"]
