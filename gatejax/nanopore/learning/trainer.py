"""Trains a basecaller on prepared datasets."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import jax
import numpy as np

from gatejax.errors import GatejaxError
from gatejax.frozen.format import FrozenModel, load_model
from gatejax.nanopore.learning.examples import LONGEST_CHUNK, Chunks, crop
from gatejax.nanopore.learning.export import uncalibrated
from gatejax.nanopore.learning.objective import halcyon_loss, make_evaluation
from gatejax.nanopore.learning.presets import SIGNAL_PRESETS, SignalPreset
from gatejax.nanopore.model import TASK, BasecallingModel, initial_variables, thaw
from gatejax.streaming.storage import locate
from gatejax.training.exporting import Best
from gatejax.training.loop import Job
from gatejax.training.prepared import check_disjoint, open_dataset
from gatejax.training.replication import check_batch
from gatejax.training.requests import OpenPipeline, Pipeline, Plan, Progress, Training
from gatejax.training.step import initial_state, make_step, matmul_precision

TUNING_CHUNKS = 2048
_SHORTEST_CHUNK = 100
_GUIDED_STEPS = 700


def train_basecaller(
    asked: Training,
    open_pipeline: OpenPipeline,
    progress: Progress = lambda done, total: None,
    *,
    samples: int | None = None,
    sampling: float | None = None,
    ctc_weight: float | None = None,
) -> bool:
    """Every host calls this alike. Returns False if a signal stopped it early."""
    asked.check()
    frozen = None if asked.init_from is None else _initial(asked.init_from)
    initial = None if frozen is None else thaw(frozen)
    own = {"samples": samples, "sampling": sampling, "ctc_weight": ctc_weight}
    preset = replace(_preset(asked, initial), **{name: value for name, value in own.items() if value is not None})  # type: ignore[arg-type]
    _check(preset)
    datasets = [open_dataset(path) for path in asked.data]
    parts = [part for dataset in datasets for part in dataset]
    check_disjoint(parts)
    pipeline = open_pipeline(datasets, preset, jax.process_index(), jax.process_count())
    # A model that is retrained for another pore forgets the old one, so only the data's chemistries count.
    plan = Plan(TASK, asked, preset, parts, pipeline, (frozen and frozen.params) or None, unit="segments")
    settings = {name: getattr(preset, name) for name in (*own, "beam_width")}
    return plan.run(partial(_job, asked, preset, pipeline, initial), progress, **settings)


def _initial(source: str | os.PathLike[str]) -> FrozenModel:
    """A model, or the best checkpoint of an earlier stage."""
    return uncalibrated(Best.of(source)) if (locate(source) / "run.json").exists() else load_model(source)


def _preset(asked: Training, initial: BasecallingModel | None) -> SignalPreset:
    """A model keeps its own architecture."""
    own = next((name for name, one in SIGNAL_PRESETS.items() if initial and one.config == initial.config), "small")
    if (name := asked.preset or own) not in SIGNAL_PRESETS:
        raise GatejaxError(f"{name}: is not a preset of the basecaller ({', '.join(SIGNAL_PRESETS)})")
    preset = SIGNAL_PRESETS[name]
    if initial and asked.preset and initial.config != preset.config:
        raise GatejaxError(f"{asked.init_from}: is not of the {name} preset")
    return replace(preset, config=initial.config if initial else preset.config).as_asked(asked)


def _check(preset: SignalPreset) -> None:
    check_batch(preset.batch)
    if not _SHORTEST_CHUNK <= preset.samples <= LONGEST_CHUNK:
        raise GatejaxError(f"--samples must be from {_SHORTEST_CHUNK} to {LONGEST_CHUNK}, not {preset.samples}")
    for name in ("sampling", "ctc_weight"):
        if not 0 <= (value := getattr(preset, name)) <= 1:
            raise GatejaxError(f"--{name.replace('_', '-')} must be from 0 to 1, not {value}")


def _job(
    asked: Training, preset: SignalPreset, pipeline: Pipeline, initial: BasecallingModel | None, steps: int
) -> Job:
    def batches(start: int) -> Iterator[Chunks]:
        for step, segments in enumerate(pipeline.batches(preset.batch, asked.seed, steps, start), start):
            guide = 0 if initial else max(1 - step / min(steps / 2, _GUIDED_STEPS), 0)
            yield crop(segments, preset.samples, np.random.default_rng([asked.seed, step, jax.process_index()]), guide)

    optimiser, precision = preset.optimiser.build(steps), matmul_precision(jax.devices()[0])
    variables = initial.variables if initial else initial_variables(preset.config, asked.seed)
    tuning_batch = min(preset.batch, preset.at_once * jax.device_count())
    return Job(
        initial_state(variables["params"], optimiser, variables["batch_stats"]),
        make_step(halcyon_loss(preset), optimiser, asked.seed, precision, preset.at_once),
        batches,
        make_evaluation(preset, precision, partial(pipeline.tuning_batches, tuning_batch, TUNING_CHUNKS)),
        *asked.cadence(steps),
    )
