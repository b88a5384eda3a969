"""Trains a polisher on prepared datasets. The pipeline is handed in, since it needs TensorFlow."""

import math
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Protocol

import jax

from gatejax.errors import GatejaxError
from gatejax.frozen.format import FrozenModel, load_model
from gatejax.pacbio.learning.labels import Examples
from gatejax.pacbio.learning.objective import gate_loss, initial_params
from gatejax.pacbio.learning.prepared import Part, check_disjoint, open_dataset
from gatejax.pacbio.learning.presets import TRAINING_PRESETS, Preset, preset_named
from gatejax.pacbio.learning.splits import Split
from gatejax.pacbio.learning.tuning import MaskedBatches, make_evaluation
from gatejax.pacbio.model import TASK, PolishingModel, thaw
from gatejax.streaming.storage import differences, locate
from gatejax.training.loop import Job, train
from gatejax.training.messages import say
from gatejax.training.replication import check_batch
from gatejax.training.step import initial_state, make_step, matmul_precision
from gatejax.training.workdir import Workdir

TUNING_WINDOWS = 32_768
FINE_TUNING_RATE = 0.5  # Of the preset's learning rate.
_LEAST_TUNING_BATCH = 32  # For each device.
_MOST_SEED = 2**31 - 1


class Pipeline(Protocol):
    def size(self, split: Split) -> int: ...
    def batches(self, batch: int, seed: int, steps: int, start_step: int) -> Iterator[Examples]: ...
    def tuning_batches(self, batch: int, limit: int) -> MaskedBatches: ...


@dataclass(frozen=True)
class Training:
    """What a user asks for. None takes the preset's default."""

    data: Sequence[str | os.PathLike[str]]
    workdir: str | os.PathLike[str]
    preset: str | None = None
    init_from: str | os.PathLike[str] | None = None
    batch: int | None = None
    epochs: float | None = None
    steps: int | None = None
    learning_rate: float | None = None
    seed: int = 0
    evaluate_every: int | None = None
    save_every: int = 500


def train_polisher(
    asked: Training,
    open_pipeline: Callable[[list[list[Part]], Preset, int, int], Pipeline],
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> bool:
    """Every host calls this alike. Returns False if a signal stopped it early."""
    frozen = None if asked.init_from is None else load_model(asked.init_from)
    initial = None if frozen is None else thaw(frozen)
    preset = _preset(asked, initial)
    check_batch(preset.batch)
    datasets = [open_dataset(path) for path in asked.data]
    parts = [part for dataset in datasets for part in dataset]
    _check_parts(parts, preset)
    pipeline = open_pipeline(datasets, preset, jax.process_index(), jax.process_count())
    _check_sizes(asked, preset, pipeline, parts)
    steps = asked.steps or math.ceil(preset.epochs * pipeline.size(Split.TRAIN) / preset.batch)
    workdir = Workdir(asked.workdir)
    with workdir.claimed(_settings(asked, preset, parts, steps, frozen), _details(asked, parts, frozen)):
        for rule, count in Counter(part.manifest.split for part in parts).items():
            say(f"Chunks of data: {count}, split {rule}")
        say(
            f"Training on {pipeline.size(Split.TRAIN):,} windows for {steps:,} steps of {preset.batch:,}; "
            f"hosts: {jax.process_count()}, {jax.devices()[0].device_kind} devices: {jax.device_count()}"
        )
        return train(_job(asked, preset, pipeline, steps, initial), workdir, progress)


def _job(asked: Training, preset: Preset, pipeline: Pipeline, steps: int, initial: PolishingModel | None) -> Job:
    optimiser, precision = preset.optimiser.build(steps), matmul_precision(jax.devices()[0])
    devices = jax.device_count()
    tuning_batch = min(max(preset.batch, _LEAST_TUNING_BATCH * devices), preset.at_once * devices)
    return Job(
        initial_state(initial.params if initial else initial_params(preset.config, asked.seed), optimiser),
        make_step(gate_loss(preset.config), optimiser, asked.seed, precision, preset.at_once),
        partial(pipeline.batches, preset.batch, asked.seed, steps),
        make_evaluation(preset.config, precision, partial(pipeline.tuning_batches, tuning_batch, TUNING_WINDOWS)),
        steps,
        asked.evaluate_every or min(max(math.ceil(steps / 10), 50), 10_000),
        asked.save_every,
    )


def _preset(asked: Training, initial: PolishingModel | None) -> Preset:
    """The preset, with what was asked for in place of its defaults."""
    if asked.epochs is not None and asked.steps is not None:
        raise GatejaxError("give --epochs or --steps, not both")
    for name in ("batch", "epochs", "steps", "learning_rate", "evaluate_every", "save_every"):
        if (value := getattr(asked, name)) is not None and not 0 < value < math.inf:
            raise GatejaxError(f"--{name.replace('_', '-')} must be above 0, not {value}")
    if not 0 <= asked.seed <= _MOST_SEED:
        raise GatejaxError(f"--seed must be from 0 to {_MOST_SEED}, not {asked.seed}")
    preset = preset_named(asked.preset or "small") if initial is None else _preset_of(initial, asked)
    rate = asked.learning_rate or preset.optimiser.learning_rate * (1 if initial is None else FINE_TUNING_RATE)
    optimiser = replace(preset.optimiser, learning_rate=rate)
    return replace(preset, optimiser=optimiser, batch=asked.batch or preset.batch, epochs=asked.epochs or preset.epochs)


def _preset_of(model: PolishingModel, asked: Training) -> Preset:
    """A model keeps its own architecture and features, and takes the rest from the preset that it is most like."""

    def unlike(preset: Preset) -> list[str]:
        return differences(asdict(model.config), asdict(preset.config))

    preset = (
        preset_named(asked.preset) if asked.preset else min(TRAINING_PRESETS.values(), key=lambda p: len(unlike(p)))
    )
    if asked.preset and (found := unlike(preset)):
        raise GatejaxError(f"{asked.init_from}: is not of the {asked.preset} preset: it has {'; '.join(found)}")
    return replace(preset, config=model.config, settings=model.settings)


def _check_parts(parts: list[Part], preset: Preset) -> None:
    check_disjoint(parts)
    for part in parts:
        part.windows_for(preset)
        if preset.config.evidence and part.manifest.error_model != parts[0].manifest.error_model:
            raise GatejaxError(
                f"{part.folder}: was made for other features than {parts[0].folder}: its evidence started from "
                "another error model; prepare both with one release of gatejax"
            )


def _check_sizes(asked: Training, preset: Preset, pipeline: Pipeline, parts: list[Part]) -> None:
    data = ", ".join(map(str, asked.data))
    for split, name in [(Split.TRAIN, "training"), (Split.TUNE, "tuning")]:
        if not pipeline.size(split):
            raise GatejaxError(
                f"{data}: the {name} split is empty (it was split {parts[0].manifest.split}); "
                "prepare more molecules, or prepare them with another --split-table"
            )
    if (size := pipeline.size(Split.TRAIN)) < preset.batch:
        raise GatejaxError(f"{data}: has {size:,} training windows, under one batch of {preset.batch:,}; lower --batch")


def _settings(
    asked: Training, preset: Preset, parts: list[Part], steps: int, frozen: FrozenModel | None
) -> dict[str, Any]:
    windows = [part.windows_for(preset) for part in parts]
    checksum = zlib.crc32(str([one["checksum"] for one in windows]).encode())
    weights = frozen and zlib.crc32(b"".join(array.tobytes() for _, array in sorted(frozen.params.items())))
    return {
        "task": TASK,
        "architecture": asdict(preset.config),
        "features": preset.features,
        "data": f"of {sum(one['kept']['train'] for one in windows):,} training windows (checksum {checksum:08x})",
        "init_from": f"weights of checksum {weights:08x}" if frozen else "none",
        "optimiser": preset.optimiser.name,
        "learning_rate": preset.optimiser.learning_rate,
        "batch": preset.batch,
        "steps": steps,
        "seed": asked.seed,
    }


def _details(asked: Training, parts: list[Part], frozen: FrozenModel | None) -> dict[str, Any]:
    """What `export` needs besides the settings."""
    chemistries = [name for part in parts for name in part.manifest.chemistries] + (
        frozen.chemistries if frozen else []
    )
    return {
        "data": [str(locate(path)) for path in asked.data],
        "chemistries": sorted(set(chemistries)),
        "error_model": parts[0].manifest.error_model,
    }
