"""The ablation and the check of qualities, on real and on simulated molecules, as Markdown tables.

    GATEJAX_DATA=... python -m experiments.accuracy

Two cores, two minutes. The network without evidence is not shipped: `experiments.train_polisher` makes it, and its
column is left out if it is not there. `--split validation` reads no test molecule, and is the one to tune with.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import typer

from experiments.real_molecules import data_folder, real_molecules
from experiments.simulated_sets import TEST_MOLECULES, simulated
from gatejax.evaluation.calibration import error_of, errors_by_quality
from gatejax.evaluation.concordance import count_errors
from gatejax.frozen.format import DEFAULT_POLISHER, load_model
from gatejax.pacbio.align import align_all
from gatejax.pacbio.caller import Caller
from gatejax.pacbio.drafts import sequences_by_molecule
from gatejax.pacbio.inputs import open_inputs
from gatejax.pacbio.model import thaw
from gatejax.pacbio.molecule import Draft, Molecule
from gatejax.pacbio.qualities import Source, errors_by_base
from gatejax.pacbio.reads import Read, finish
from gatejax.pacbio.records import molecule_name
from gatejax.sequences import decode, encode
from gatejax.streaming.workers import available_cores, ordered_map

EVIDENCE, WITHOUT, GATE = "Evidence alone", "GATE without evidence", "GATE"
Q20 = 0.99


@dataclass(frozen=True)
class Scored:
    molecule: Molecule
    truth: str
    reads: dict[str, Read]
    skipped_bases: int  # Of GATE's read: those in no window.

    def errors(self) -> list[int]:
        sequences = [self.molecule.draft.sequence, *(read.sequence for read in self.reads.values())]
        return [count_errors(sequence, self.truth) for sequence in sequences]


def score(molecule: Molecule, truth: str, callers: dict[str, Caller]) -> Scored:
    reads = {name: finish(molecule, caller)[1] for name, caller in callers.items()}
    draft = encode(molecule.draft.sequence)
    calls = callers[GATE](draft, molecule.passes or align_all(draft, molecule.unaligned), molecule.sn)
    return Scored(molecule, truth, reads, int((calls.source != Source.NETWORK).sum()))


def with_assembly(name: str, subreads: str = "subreads_to_ccs.bam") -> list[tuple[Molecule, str]]:
    """The molecules that ccs polished, read as `gatejax polish` reads them."""
    folder = data_folder() / "pacbio" / name
    truths = sequences_by_molecule(folder / "truth.fasta")
    with open_inputs([folder / subreads], folder / "ccs.bam") as inputs:
        molecules = [one for one in inputs.molecules() if isinstance(one, Molecule) and one.draft.tag("rq") >= 0]
    return [(one, truths[molecule_name(one.draft.name)]) for one in molecules]


def with_reference(name: str) -> list[tuple[Molecule, str]]:
    return [
        (Molecule(Draft(one.name, decode(one.draft)), one.passes), one.reference)
        for one in real_molecules(name)
        if one.reference
    ]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row) + " |")
    print()


def ablation_row(title: str, group: list[Scored]) -> list[object]:
    errors = np.sum([one.errors() for one in group], axis=0).tolist()
    bases = sum(len(one.reads[GATE].sequence) for one in group)
    predicted = sum(error_of(one.reads[GATE].qualities).sum() for one in group)
    skipped = sum(one.skipped_bases for one in group) / bases
    return [title, len(group), bases, *errors, f"{predicted:,.0f}", f"{skipped:.0%}"]


def quality_rows(group: list[Scored], stage: str) -> list[list[object]]:
    qualities = np.concatenate([one.reads[stage].qualities for one in group])
    errors = np.concatenate([errors_by_base(one.reads[stage].sequence, one.truth) for one in group])
    return [
        [stage, f"Q{low} to {low + 9}" if low < 60 else "Q60", bases, f"{predicted:,.1f}", observed]
        for low, bases, predicted, observed in errors_by_quality(qualities, errors)
    ]


def main(
    model: str = DEFAULT_POLISHER, no_evidence: Path = Path("runs/polisher/no_evidence/model"), split: str = "test"
) -> None:
    gate = thaw(load_model(model))
    callers = {EVIDENCE: Caller(gate, evidence_only=True)}
    callers |= {WITHOUT: Caller(thaw(load_model(no_evidence)))} if no_evidence.exists() else {}
    callers |= {GATE: Caller(gate)}
    columns = ["Molecules", "Bases", "Draft", *callers, "GATE predicts", "Skipped"]

    real = {name: with_assembly(name) for name in ["hg002_test"] * (split == "test") + ["hg002_train"]}
    rows = [(f"`{name}` {one.draft.name.split('/')[1]}", [(one, truth)]) for name in real for one, truth in real[name]]
    rows += [(f"`{name}`, both, unaligned", with_assembly(name, "subreads.bam")) for name in real]
    rows += [(f"`{name}`", with_reference(name)) for name in ("ecoli", "hg002_grch38", "hg002_no_kinetics")]
    scored = {title: [score(*pair, callers) for pair in pairs] for title, pairs in rows}
    print_table(["Real", *columns], (ablation_row(title, group) for title, group in scored.items()))

    def score_simulated(number: int) -> Scored:
        one = simulated(split, number)
        return score(one.molecule, one.truth, callers)

    every = list(ordered_map(score_simulated, range(TEST_MOLECULES), available_cores()))
    # Stages filter different reads, so they are compared on those that both the evidence and GATE keep.
    kept = [one for one in every if min(one.reads[EVIDENCE].rq, one.reads[GATE].rq) >= Q20]
    groups = {"Kept at default settings": kept}
    for low, high in [(1, 4), (5, 7), (8, 11), (12, 60)]:
        groups[f"of which {low} to {high} passes"] = [one for one in kept if low <= one.reads[GATE].passes <= high]
    groups["Unfiltered"] = every
    print_table(["Simulated", *columns], (ablation_row(title, group) for title, group in groups.items()))
    print_table(
        ["Reads kept", *callers], [["", *(sum(one.reads[name].rq >= Q20 for one in every) for name in callers)]]
    )
    print_table(
        ["Simulated", "Qualities", "Bases", "Predicted errors", "Observed errors"],
        quality_rows(kept, GATE) + quality_rows(kept, EVIDENCE),
    )


if __name__ == "__main__":
    typer.run(main)
