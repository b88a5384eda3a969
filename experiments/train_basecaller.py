"""Rebuilds the shipped basecaller.

    GATEJAX_DATA=... python -m experiments.train_basecaller

It prepares, trains and exports with the code of those commands, in stages: on the real reads, and then on those and
synthetic ones. Two cores and 4 GB; the model card gives the time and the scores to expect. Run again, it resumes, so
give a changed recipe a new `--work`. It writes WORK/final, and `--ship` copies that into the package.
"""

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jax
import typer

from data_specs.pipeline import Pipeline
from data_specs.segments import prepare_signal
from experiments.real_signal import SETS, labelled_source
from experiments.synthetic_signal.sources import drawn_source, mosaic_source
from gatejax.frozen.format import DEFAULT_BASECALLER, SHIPPED
from gatejax.nanopore.learning.export import export
from gatejax.nanopore.learning.labels import SignalSource
from gatejax.nanopore.learning.trainer import train_basecaller
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.storage import locate
from gatejax.training.prepared import MANIFEST, chunk_folder
from gatejax.training.requests import Training


class Stage(NamedTuple):
    steps: int
    learning_rate: float
    ctc_weight: float
    mosaics: int = 0  # Reads, beside the real ones.
    drawn: int = 0


STAGES = {
    "first": Stage(9_000, 5e-3, 0.3),
    "second": Stage(20_000, 4e-3, 0.2, mosaics=2000, drawn=6000),
    "final": Stage(7_500, 2e-3, 0.2, mosaics=2000, drawn=2000),
}


def prepare(folder: Path, open_source: Callable[[], AbstractContextManager[SignalSource]]) -> None:
    if not (chunk_folder(locate(folder), Chunk()) / MANIFEST).exists():
        with open_source() as source:
            print(prepare_signal(source, folder), flush=True)


def prepare_stage(stage: Stage, data: Path, seed: int, pore: Path) -> None:
    """As one dataset, so that a batch mixes the sets."""
    for name in SETS:
        prepare(data / name, partial(labelled_source, name))
    if stage.mosaics:
        prepare(data / "mosaics", lambda: nullcontext(mosaic_source(stage.mosaics, seed)))
    if stage.drawn:
        prepare(data / "drawn", lambda: nullcontext(drawn_source(stage.drawn, seed, pore)))


def main(work: Path = Path("runs/basecaller"), ship: bool = False) -> None:
    jax.config.update("jax_num_cpu_devices", 2)  # Two small replicas are faster than one on two cores.
    for number, (name, stage) in enumerate(STAGES.items()):
        if (work / name / "model.json").exists():
            continue
        data = work / f"{name}_data"
        initial = work / list(STAGES)[number - 1] if number else None
        prepare_stage(stage, data, number, work / "pore.msgpack")
        training = Training(
            [data], work / f"{name}_run", "small", initial,
            steps=stage.steps, learning_rate=stage.learning_rate, evaluate_every=1000 if number else 250,
        )  # fmt: skip
        if not train_basecaller(training, Pipeline, ctc_weight=stage.ctc_weight):
            raise typer.Exit(1)
        print(export(training.workdir, work / name).provenance, flush=True)
    if ship:
        shutil.copytree(work / "final", SHIPPED / DEFAULT_BASECALLER, dirs_exist_ok=True)


if __name__ == "__main__":
    typer.run(main)
