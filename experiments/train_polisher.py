"""Rebuilds the shipped polisher, and the network without evidence that the ablation compares it with.

    GATEJAX_DATA=... python -m experiments.train_polisher

Two cores and 10 GB; the model card gives the time and the scores to expect. Run again, it resumes. It writes
WORK/default/model and WORK/no_evidence/model; `--ship` also copies the first into the package.
"""

import shutil
from dataclasses import replace
from pathlib import Path

import jax
import typer

import gatejax
from experiments import polisher_training
from experiments.polisher_examples import DEEP_SHARDS, SHARD_MOLECULES, VALIDATION_MOLECULES, VARIANTS, write_examples
from experiments.real_molecules import PRIOR_SETS, fit_prior, real_molecules
from experiments.simulated_sets import simulated
from gatejax.frozen.format import DEFAULT_POLISHER, SHIPPED, save_model
from gatejax.pacbio.caller import Caller
from gatejax.pacbio.model import PolishingModel, freeze
from gatejax.pacbio.qualities import Calls, fit_curves, uncalibrated
from gatejax.pacbio.sequences import encode
from gatejax.streaming.workers import available_cores, ordered_map

CALIBRATION_MOLECULES = {"default": 2000, "no_evidence": 200}
CHEMISTRIES = ["Sequel", "Sequel II"]


def calibrated(model: PolishingModel, molecules: int) -> PolishingModel:
    """Fits the quality curves on simulated validation molecules that chose no checkpoint."""
    callers = [Caller(model), Caller(model, evidence_only=True)]

    def call(number: int) -> list[tuple[Calls, str]]:
        one = simulated("validation", VALIDATION_MOLECULES + number)
        draft, passes = encode(one.molecule.draft.sequence), one.molecule.passes
        # Few molecules have only one or two passes, so some are also called from that many.
        subsets = [passes, passes[1:2], passes[1:3]] if number % 40 == 0 and len(passes) > 3 else [passes]
        return [(caller(draft, some, one.molecule.sn), one.truth) for caller in callers for some in subsets]

    labelled = [pair for pairs in ordered_map(call, range(molecules), available_cores()) for pair in pairs]
    return replace(model, curves=fit_curves(labelled))


def main(
    work: Path = Path("runs/polisher"),
    shards: int = 48,
    steps: int = 100_000,
    no_evidence_steps: int = 10_000,
    ship: bool = False,
) -> None:
    jax.config.update("jax_num_cpu_devices", 2)  # Two small replicas are faster than one on two cores.
    prior = fit_prior([one for source in PRIOR_SETS for one in real_molecules(source)])
    write_examples(work, prior, shards)
    for variant, own_steps in {"default": steps, "no_evidence": no_evidence_steps}.items():
        params = polisher_training.train_variant(work, variant, own_steps)
        model = PolishingModel(*VARIANTS[variant], prior, uncalibrated(), params)
        provenance = {
            "recipe": "experiments/train_polisher.py",
            "gatejax": gatejax.__version__,
            "variant": variant,
            "simulated_molecules": (shards + DEEP_SHARDS) * SHARD_MOLECULES,
            "steps": own_steps,
            "batch": polisher_training.BATCH,
            "seed": polisher_training.SEED,
        }
        frozen = freeze(calibrated(model, CALIBRATION_MOLECULES[variant]), CHEMISTRIES, provenance)
        save_model(frozen, work / variant / "model")
    if ship:
        shutil.copytree(work / "default" / "model", SHIPPED / DEFAULT_POLISHER, dirs_exist_ok=True)


if __name__ == "__main__":
    typer.run(main)
