"""Rebuilds the shipped polisher, and the network without evidence that the ablation compares it with.

    GATEJAX_DATA=... python -m experiments.train_polisher

It prepares, trains and exports with the code of those commands. Two cores and 5 GB; the model card gives the time and
the scores to expect. Run again, it resumes. It writes WORK/small/model and WORK/no_evidence/model; `--ship` copies the
first into the package, unless real molecules veto it.
"""

import shutil
from pathlib import Path

import jax
import typer

from data_specs.pipeline import Pipeline
from data_specs.preparation import prepare
from experiments.polisher_examples import real_source, simulated_source, with_fewer_passes
from experiments.real_molecules import PRIOR_SETS, SETS, fit_prior, real_molecules
from gatejax.evaluation.concordance import count_errors
from gatejax.frozen.format import DEFAULT_POLISHER, SHIPPED, load_model
from gatejax.pacbio.caller import Caller
from gatejax.pacbio.learning.export import export
from gatejax.pacbio.learning.prepared import MANIFEST, chunk_folder
from gatejax.pacbio.learning.trainer import Training, train_polisher
from gatejax.pacbio.model import thaw
from gatejax.pacbio.reads import finish
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.storage import locate

CHUNKS = 5
BATCH = 64
CALIBRATION_BASES = {"small": 10_000_000, "no_evidence": 1_000_000}


def prepare_data(work: Path, molecules: int) -> list[Path]:
    prior = fit_prior([one for source in PRIOR_SETS for one in real_molecules(source)])
    chunks = [Chunk(number + 1, CHUNKS) for number in range(CHUNKS)]
    jobs = [("real", Chunk(), real_source(prior)), *(("simulated", c, simulated_source(molecules, c)) for c in chunks)]
    for name, chunk, source in jobs:
        if not (chunk_folder(locate(work / name), chunk) / MANIFEST).exists():
            print(prepare(source, work / name, list(CALIBRATION_BASES), chunk, prior=prior), flush=True)
    return [work / "simulated", work / "real"]


def held_out_errors(model: str | Path) -> tuple[int, int]:
    """Of the evidence alone and of the model, on real molecules that gave no training window, at several depths."""
    shipped, own = thaw(load_model()), thaw(load_model(model))
    callers = Caller(own, evidence_only=True), Caller(own)
    held_out = (real for name in SETS for real in real_molecules(name) if real.held_out)
    molecules = [one for real in held_out for one in with_fewer_passes(real, shipped.prior, copies=6)]
    evidence, network = (
        sum(count_errors(finish(one.molecule, caller)[1].sequence, one.truth.sequence) for one in molecules)
        for caller in callers
    )
    return evidence, network


def main(
    work: Path = Path("runs/polisher"),
    molecules: int = 12_000,
    steps: int = 75_000,
    no_evidence_steps: int = 7_500,
    ship: bool = False,
) -> None:
    jax.config.update("jax_num_cpu_devices", 2)  # Two small replicas are faster than one on two cores.
    data = prepare_data(work, molecules)
    for preset, own_steps in {"small": steps, "no_evidence": no_evidence_steps}.items():
        run, model = work / preset / "run", work / preset / "model"
        if not train_polisher(Training(data, run, preset, batch=BATCH, steps=own_steps), Pipeline):
            raise typer.Exit(1)
        if not model.exists():
            export(run, model, bases=CALIBRATION_BASES[preset], shipped_fallback=False)
    evidence, network = held_out_errors(work / "small" / "model")
    print(f"Errors on held-out real molecules: {evidence:,} by the evidence alone, {network:,} with the network")
    if network > evidence:
        raise SystemExit("The network makes the held-out real molecules worse.")
    if ship:
        shutil.copytree(work / "small" / "model", SHIPPED / DEFAULT_POLISHER, dirs_exist_ok=True)


if __name__ == "__main__":
    typer.run(main)
