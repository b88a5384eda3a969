"""Measures the simulator's chemistries on the real training molecules.

    GATEJAX_DATA=... python -m experiments.recipes.fit_chemistries

One core, under a minute. Rewrites gatejax/pacbio/simulation/chemistries.safetensors.
"""

from pathlib import Path

import numpy as np

from experiments.common.real_molecules import fit_prior, real_molecules
from gatejax.consensus.draft.refining import gather_evidence
from gatejax.pacbio import simulation
from gatejax.pacbio.simulation.chemistry import measure, save_chemistries

FAMILIES = {
    "sequel": ("hg002_train", "hg002_grch38", "ecoli"),
    "sequel2": ("sequel2",),
    "sequel_amplicons": ("amplicons_march", "amplicons_august"),
}
MOST_MOLECULES = 24


def main() -> None:
    """Measures each family's chemistry, and saves them all in the package."""
    chemistries = {}
    for family, sources in FAMILIES.items():
        molecules = [real for source in sources for real in real_molecules(source)]
        molecules = sorted(molecules, key=lambda real: -len(real.draft) * len(real.passes))[:MOST_MOLECULES]
        prior = fit_prior(molecules)
        fit = chemistries[family] = measure(
            [(gather_evidence(real.draft, real.passes, prior), real.passes) for real in molecules], prior
        )
        bases = sum(aligned.span for molecule in molecules for aligned in molecule.passes)
        print(
            f"{family}: {len(molecules)} molecules, {bases:,} pass bases, {len(fit.bursts) / bases:.1e} bursts a base "
            f"(mean length {np.mean(fit.bursts):.0f}), {fit.heteroduplex_rate[0]:.1e} heteroduplexes a base"
        )
    save_chemistries(chemistries, Path(simulation.__file__).with_name("chemistries.safetensors"))


if __name__ == "__main__":
    main()
