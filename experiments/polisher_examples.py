"""Labelled windows for the polisher's recipe, made in shards and kept in a work folder."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
from safetensors.numpy import load_file, save

from experiments.real_molecules import SETS, Real, model_labelled_truth, real_molecules
from experiments.simulated_sets import simulated
from gatejax.nn import PRESETS, Windows
from gatejax.pacbio.align import align_all
from gatejax.pacbio.error_model import ErrorModel
from gatejax.pacbio.labels import Examples, label_molecule, take
from gatejax.pacbio.molecule import Draft, Molecule
from gatejax.pacbio.sequences import decode, encode
from gatejax.pacbio.simulation.molecules import crude_draft
from gatejax.pacbio.windows import FeatureSettings, space_molecule
from gatejax.streaming.atomic import atomic_path
from gatejax.streaming.workers import available_cores, ordered_map

VARIANTS = {
    "default": (PRESETS["small"], FeatureSettings(insertion_share=0.34, skip_below=3e-4)),
    "no_evidence": (replace(PRESETS["small"], evidence=False), FeatureSettings(insertion_share=0.2, skip_below=0.0)),
}
SHARD_MOLECULES = 250
DEEP_SHARDS = 2
VALIDATION_MOLECULES = 300
Labelled = tuple[Molecule, str]
ByPassCount = dict[int, Examples]


def write_examples(work: Path, prior: ErrorModel, shards: int) -> None:
    """Simulated windows to train and validate on; real ones to train on, and others to veto with."""
    jobs = [("validation", simulated_molecules("validation", range(VALIDATION_MOLECULES)), False)]
    for real in (one for source in SETS for one in real_molecules(source)):
        name = f"{'veto' if real.held_out else 'real'}_{real.name.replace('/', '_')}"
        jobs.append((name, thinned_molecules(real, prior, copies=6 if real.held_out else 24), not real.held_out))
    for kind, count in [("train", shards), ("train_deep", DEEP_SHARDS)]:
        for shard in range(count):
            numbers = range(shard * SHARD_MOLECULES, (shard + 1) * SHARD_MOLECULES)
            jobs.append((f"{kind}_{shard:03}", simulated_molecules("train", numbers, "deep" in kind), True))
    list(ordered_map(lambda job: write_shard(work, job[0], job[1], prior, job[2]), jobs, available_cores()))


def simulated_molecules(split: str, numbers: range, deep: bool = False) -> Iterator[Labelled]:
    for number in numbers:
        one = simulated(split, number, deep)
        yield one.molecule, one.truth


def thinned_molecules(real: Real, prior: ErrorModel, copies: int) -> Iterator[Labelled]:
    """A real molecule as it is, then with fewer passes and a draft made from those alone.

    A truth that rests on the passes' own consensus is used only for subsets much smaller than the whole.
    """
    truth = model_labelled_truth(real, space_molecule(real.draft, real.passes, prior, VARIANTS["default"][1], 60))
    full = [one for one in real.passes if one.span > 0.9 * len(real.draft)]
    if real.reference:
        yield Molecule(Draft(real.name, decode(real.draft)), real.passes), truth
    most = min(len(full) - 1, 10) if real.reference else len(full) // 2
    rng = np.random.default_rng(list(real.name.encode()))
    for _ in range(copies if most >= 4 else 0):
        chosen = sorted(
            (full[i] for i in rng.permutation(len(full))[: rng.integers(3, most + 1)]), key=lambda p: p.reverse
        )
        if not chosen[0].reverse:
            subreads = [one.subread for one in chosen]
            draft = crude_draft(subreads, subreads[0].bases)
            yield Molecule(Draft(real.name, decode(draft)), align_all(draft, subreads)), truth


def write_shard(folder: Path, name: str, molecules: Iterable[Labelled], prior: ErrorModel, thin: bool) -> None:
    """Writes each variant's windows, unless they are there already.

    With `thin`, windows are kept the more often the more doubt they hold. That looks only at the network's input,
    so it does not bias what the network learns. Deep molecules hold so little doubt that deep shards take windows
    everywhere: without them, the network spoils reads of 30 passes or more.
    """
    if all((folder / variant / f"{name}.safetensors").exists() for variant in VARIANTS):
        return
    rng, parts = np.random.default_rng(list(name.encode())), defaultdict(list)
    for molecule, truth in molecules:
        for variant, (config, settings) in VARIANTS.items():
            draft, own_prior = encode(molecule.draft.sequence), prior if config.evidence else None
            spaced = space_molecule(draft, molecule.passes, own_prior, settings, config.passes)
            placing = replace(settings, skip_below=-1.0) if name.startswith("train_deep") else settings
            examples = label_molecule(spaced, molecule.sn, truth, config, placing)
            chance = np.full(len(examples.labels), 1.0 if config.evidence else 0.15)
            if thin and config.evidence:
                doubt = (np.exp(examples.windows.evidence).sum(2) - 1).sum(1)
                chance = np.clip(np.sqrt(np.abs(doubt) / 0.15), 0.2, 1) * min(1, (spaced.coverage.mean() / 5) ** 2)
            parts[variant].append(take(examples, np.flatnonzero(rng.random(len(chance)) < chance)))
    for variant, examples_list in parts.items():
        arrays = {
            f"{passes}/{field}": values
            for passes, (windows, labels) in _group(examples_list).items()
            for field, values in (windows._asdict() | {"labels": labels}).items()
        }
        (folder / variant).mkdir(parents=True, exist_ok=True)
        with atomic_path(folder / variant / f"{name}.safetensors") as path:
            path.write_bytes(save(arrays))


def read_shards(paths: Iterable[Path]) -> ByPassCount:
    return _group(
        Examples(Windows(*(arrays[f"{passes}/{field}"] for field in Windows._fields)), arrays[f"{passes}/labels"])
        for arrays in map(load_file, sorted(paths))
        for passes in sorted({key.split("/")[0] for key in arrays})
    )


def _group(parts: Iterable[Examples]) -> ByPassCount:
    groups = defaultdict(list)
    for part in parts:
        groups[np.shape(part.windows.strand)[1]].append(part)
    return {passes: jax.tree.map(lambda *a: np.concatenate(a), *groups.pop(passes)) for passes in sorted(groups)}
