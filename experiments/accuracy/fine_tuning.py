"""Measures whether fine-tuning pays, on a simulated chemistry unlike any that the shipped model saw.

    python -m experiments.accuracy.fine_tuning

Two cores, four minutes. It simulates a run and its genome as files, and gives them to `gatejax prepare pacbio`,
`train --init-from`, `export` and `polish`. The score is on a second run, from another genome.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import typer

import gatejax
from experiments.accuracy.polishing import Q20
from experiments.common.tables import end_to_end, print_table
from gatejax.consensus.molecule import DELETE, INSERT
from gatejax.dna.genomes import random_template
from gatejax.dna.sequences import decode
from gatejax.pacbio.simulation.chemistry import Chemistry, measured_chemistries
from gatejax.pacbio.simulation.polymerase import IP, MOVE, PW
from gatejax.pacbio.simulation.run import Run, write_run

LENGTH, PASSES, GENOME = 5000, 6, 2_000_000


def unlike_chemistry() -> Chemistry:
    """Returns a chemistry that slips at certain 4-mers, and whose kinetics follow the sequence in new ways.

    The evidence's refit cannot absorb either, since its context is shorter.
    """
    chemistry, rng = measured_chemistries()[0], np.random.default_rng(0)
    effects = chemistry.effects.copy()
    by_four_mer = effects[:256]
    for move in INSERT, DELETE:
        by_four_mer[rng.choice(256, 16, replace=False), MOVE, 0, move] += 2.0
    for choice in PW, IP:
        by_four_mer[:, choice] = by_four_mer[rng.permutation(256), choice]
    return chemistry._replace(effects=effects)


def simulate(folder: Path, molecules: int, seed: int) -> list[str | Path]:
    """Simulates a run and its genome, unless that was done, and returns the run's inputs as arguments."""
    if not (folder / "ccs.bam").exists():
        folder.mkdir(parents=True, exist_ok=True)
        genome = folder / "genome.fasta"
        genome.write_text(f">genome\n{decode(random_template(GENOME, np.random.default_rng(seed)))}\n")
        write_run(Run(molecules, LENGTH, PASSES, genome, seed, [unlike_chemistry()]), folder)
    return [folder / "subreads_to_ccs.bam", "--ccs", folder / "ccs.bam"]


def run(*arguments: str | Path) -> None:
    """Runs one gatejax command."""
    subprocess.run([sys.executable, "-m", "gatejax", *arguments], check=True)


def main(work: Path = Path("runs/fine_tuning"), molecules: int = 300, unseen: int = 100, seed: int = 2) -> None:
    """Fine-tune the shipped model on one run, and score it on another."""
    inputs = simulate(work / "own", molecules, seed=1)
    if not (work / "data").exists():
        run("prepare", "pacbio", *inputs, "--truth", work / "own" / "genome.fasta", "-o", work / "data")
    run("train", "--data", work / "data", "--workdir", work / "run", "--init-from", "gate-small", "--epochs", "3")
    if not (work / "model" / "model.json").exists():
        run("export", work / "run", "-o", work / "model")

    folder = work / f"unseen_{seed}"
    subreads, _, ccs = simulate(folder, unseen, seed)
    stages = {
        "Evidence alone": gatejax.polish(subreads, ccs, min_quality=0, evidence_only=True),
        "`gate-small`": gatejax.polish(subreads, ccs, min_quality=0),
        "Fine-tuned": gatejax.polish(subreads, ccs, model=work / "model", min_quality=0),
    }
    rows = []
    for name, reads in stages.items():
        assert isinstance(reads, list)
        scores = end_to_end(reads, folder / "truth.fasta").reads
        errors, predicted = int(scores["errors"].sum()), round(float(scores["predicted_errors"].sum()))
        rows.append([name, len(reads), errors, predicted, sum(read.rq >= Q20 for read in reads)])
    print_table(["Simulated", "Molecules", "Errors", "Predicted errors", "Reads kept at Q20"], rows)


if __name__ == "__main__":
    typer.run(main)
