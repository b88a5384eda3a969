"""Rebuilds the shipped basecaller.

    GATEJAX_DATA=... python -m experiments.train_basecaller

It prepares, trains and exports with the code of those commands: first on the real reads, then on those and their
mosaics. Two cores and 4 GB; the model card gives the time and the scores to expect. Run again, it resumes. It writes
WORK/final, and `--ship` copies that into the package.
"""

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

import jax
import typer

from data_specs.pipeline import Pipeline
from data_specs.segments import prepare_signal
from experiments.real_signal import SETS, labelled_source
from experiments.signal_mosaics import mosaic_source
from gatejax.frozen.format import DEFAULT_BASECALLER, SHIPPED
from gatejax.nanopore.learning.export import export
from gatejax.nanopore.learning.labels import SignalSource
from gatejax.nanopore.learning.trainer import train_basecaller
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.storage import locate
from gatejax.training.prepared import MANIFEST, chunk_folder
from gatejax.training.requests import Training

MOSAICS = 3000


def prepare(folder: Path, open_source: Callable[[], AbstractContextManager[SignalSource]]) -> None:
    if not (chunk_folder(locate(folder), Chunk()) / MANIFEST).exists():
        with open_source() as source:
            print(prepare_signal(source, folder), flush=True)


def train(training: Training, model: Path, ctc_weight: float) -> None:
    if model.exists():
        return
    if not train_basecaller(training, Pipeline, ctc_weight=ctc_weight):
        raise typer.Exit(1)
    print(export(training.workdir, model).provenance)


def main(
    work: Path = Path("runs/basecaller"), first_steps: int = 9_000, steps: int = 20_000, ship: bool = False
) -> None:
    jax.config.update("jax_num_cpu_devices", 2)  # Two small replicas are faster than one on two cores.
    data = work / "data"  # As one dataset, so that a batch mixes the sets.
    for name in SETS:
        prepare(data / name, partial(labelled_source, name))
    train(Training([data], work / "first_run", "small", steps=first_steps, evaluate_every=250), work / "first", 0.3)
    prepare(data / "mosaics", lambda: nullcontext(mosaic_source(MOSAICS)))
    second = Training([data], work / "run", None, work / "first", steps=steps, learning_rate=4e-3, evaluate_every=1000)
    train(second, work / "final", 0.2)
    if ship:
        shutil.copytree(work / "final", SHIPPED / DEFAULT_BASECALLER, dirs_exist_ok=True)


if __name__ == "__main__":
    typer.run(main)
