"""Rebuilds the shipped polisher, and the network without evidence that the ablation compares it with.

    GATEJAX_DATA=... python -m experiments.train_polisher

It prepares, trains and exports with the code of those commands. Two cores and 5 GB; the model card gives the time and
the scores to expect. Run again, it resumes. WORK/small/model learns from given drafts, and WORK/final/model goes on
from it with gatejax's own drafts too. `--ship` copies that into the package, unless real molecules veto it.
"""

import shutil
from dataclasses import replace
from pathlib import Path

import jax
import typer

from data_specs.pipeline import Pipeline
from data_specs.preparation import prepare
from experiments.polisher_examples import own_drafts_source, real_source, simulated_source, with_fewer_passes
from experiments.real_molecules import PRIOR_SETS, SETS, fit_prior, real_molecules
from experiments.tables import as_reads, errors_in
from gatejax.frozen.format import DEFAULT_POLISHER, SHIPPED, load_model
from gatejax.pacbio.caller import Caller
from gatejax.pacbio.learning.export import export
from gatejax.pacbio.learning.trainer import train_polisher
from gatejax.pacbio.model import thaw
from gatejax.pacbio.reads import finish
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.storage import locate
from gatejax.training.prepared import MANIFEST, chunk_folder
from gatejax.training.requests import Training

CHUNKS = 5
BATCH = 64
CALIBRATION_BASES = {"small": 10_000_000, "no_evidence": 1_000_000}


def prepare_data(work: Path, molecules: int, own_molecules: int) -> tuple[list[Path], list[Path]]:
    """The datasets whose drafts are ccs reads or crude ones, and those whose drafts are gatejax's own."""
    prior = fit_prior([one for source in PRIOR_SETS for one in real_molecules(source)])
    chunks, both = [Chunk(number + 1, CHUNKS) for number in range(CHUNKS)], list(CALIBRATION_BASES)
    jobs = [
        ("real", Chunk(), real_source(prior), both),
        *(("simulated", chunk, simulated_source(molecules, chunk), both) for chunk in chunks),
        ("own_real", Chunk(), real_source(prior, own_drafts=True), ["small"]),
        ("own_simulated", Chunk(), own_drafts_source(range(molecules, molecules + own_molecules), prior), ["small"]),
    ]
    for name, chunk, source, presets in jobs:
        if not (chunk_folder(locate(work / name), chunk) / MANIFEST).exists():
            print(prepare(source, work / name, presets, chunk, prior=prior), flush=True)
    return [work / "simulated", work / "real"], [work / "own_simulated", work / "own_real"]


def held_out_errors(model: str | Path, own_drafts: bool) -> tuple[int, int]:
    """Of the evidence alone and of the model, on real molecules that gave no training window, at several depths."""
    shipped, own = thaw(load_model()), thaw(load_model(model))
    callers = Caller(own, evidence_only=True), Caller(own)
    held_out = (real for name in SETS for real in real_molecules(name) if real.held_out)
    molecules = [one for real in held_out for one in with_fewer_passes(real, shipped.prior, 6, own_drafts)]
    truths = {str(number): one.truth.sequence for number, one in enumerate(molecules)}
    calls = ([finish(one.molecule, caller)[1].sequence for one in molecules] for caller in callers)
    evidence, network = (errors_in(as_reads(dict(zip(truths, own, strict=True))), truths) for own in calls)
    return evidence, network


def main(
    work: Path = Path("runs/polisher"),
    molecules: int = 12_000,
    own_molecules: int = 4_000,
    steps: int = 75_000,
    final_steps: int = 24_000,
    no_evidence_steps: int = 7_500,
    ship: bool = False,
) -> None:
    jax.config.update("jax_num_cpu_devices", 2)  # Two small replicas are faster than one on two cores.
    given, own = prepare_data(work, molecules, own_molecules)
    stages = {
        "small": Training(given, "", "small", steps=steps),
        "final": Training(own + given, "", "small", work / "small" / "model", steps=final_steps, learning_rate=1e-3),
        "no_evidence": Training(given, "", "no_evidence", steps=no_evidence_steps),
    }
    for name, training in stages.items():
        run, model = work / name / "run", work / name / "model"
        if not (model / "model.json").exists():
            if not train_polisher(replace(training, workdir=run, batch=BATCH), Pipeline):
                raise typer.Exit(1)
            export(run, model, bases=CALIBRATION_BASES[str(training.preset)], shipped_fallback=False)
    for drafts, own_drafts in {"given": False, "own": True}.items():
        evidence, network = held_out_errors(work / "final" / "model", own_drafts)
        print(f"Errors on held-out real molecules, {drafts} drafts: evidence alone {evidence:,}, GATE {network:,}")
        if network > evidence:
            raise SystemExit("The network makes the held-out real molecules worse.")
    if ship:
        shutil.copytree(work / "final" / "model", SHIPPED / DEFAULT_POLISHER, dirs_exist_ok=True)


if __name__ == "__main__":
    typer.run(main)
