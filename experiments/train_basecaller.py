"""Rebuilds the shipped basecaller.

    GATEJAX_DATA=... python -m experiments.train_basecaller

It prepares, trains and exports with the code of those commands. Two cores and 4 GB; the model card gives the time and
the scores to expect. Run again, it resumes. It writes WORK/model, and `--ship` copies that into the package.
"""

import shutil
from pathlib import Path

import jax
import typer

from data_specs.pipeline import Pipeline
from data_specs.segments import prepare_signal
from experiments.real_signal import SETS, labelled_source
from gatejax.frozen.format import DEFAULT_BASECALLER, SHIPPED
from gatejax.nanopore.learning.export import export
from gatejax.nanopore.learning.trainer import train_basecaller
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.storage import locate
from gatejax.training.prepared import MANIFEST, chunk_folder
from gatejax.training.requests import Training


def main(work: Path = Path("runs/basecaller"), steps: int = 9_000, ship: bool = False) -> None:
    jax.config.update("jax_num_cpu_devices", 2)  # Two small replicas are faster than one on two cores.
    data = [work / "data"]  # As one dataset, so that a batch mixes the sets.
    for name in SETS:
        folder = work / "data" / name
        if not (chunk_folder(locate(folder), Chunk()) / MANIFEST).exists():
            with labelled_source(name) as source:
                print(prepare_signal(source, folder), flush=True)
    training = Training(data, work / "run", "small", steps=steps, evaluate_every=250)
    if not train_basecaller(training, Pipeline):
        raise typer.Exit(1)
    if not (work / "model").exists():
        print(export(training.workdir, work / "model").provenance)
    if ship:
        shutil.copytree(work / "model", SHIPPED / DEFAULT_BASECALLER, dirs_exist_ok=True)


if __name__ == "__main__":
    typer.run(main)
