"""Prints the ablation, the check of qualities and DeepConsensus's two tables, on real and simulated molecules.

    GATEJAX_DATA=... python -m experiments.accuracy.polishing

Two cores, two minutes. The network without evidence is not shipped: `experiments.recipes.train_polisher` makes it, and
its column is left out if it is not there. `--split validation` reads no test molecule, and is the one to tune with.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import typer

import gatejax
from experiments.common.real_molecules import data_folder, real_molecules
from experiments.common.simulated_sets import TEST_MOLECULES, simulated
from experiments.common.tables import end_to_end, errors_in, print_table
from gatejax.consensus.align.subreads import align_all
from gatejax.consensus.call.caller import Caller
from gatejax.consensus.call.model import from_frozen
from gatejax.consensus.call.qualities import Source
from gatejax.consensus.molecule import Draft, Molecule
from gatejax.dna.sequences import decode, encode
from gatejax.evaluation import tables
from gatejax.frozen.format import DEFAULT_POLISHER, load_model
from gatejax.pacbio.bam.drafts import sequences_by_zmw
from gatejax.pacbio.bam.records import zmw_name
from gatejax.pacbio.inputs import open_inputs
from gatejax.pacbio.reads import Read, finish
from gatejax.streaming.workers import available_cores, ordered_map

DRAFT, EVIDENCE, WITHOUT, GATE = "Draft", "Evidence alone", "GATE without evidence", "GATE"
Q20 = 0.99


@dataclass(frozen=True)
class Polished:
    """One molecule's draft, its truth, and its read from each stage of the ablation."""

    draft: Draft
    truth: str
    reads: dict[str, Read]  # By stage.
    skipped_bases: int  # Of GATE's read: those in no window.


def polish(molecule: Molecule, truth: str, callers: dict[str, Caller]) -> Polished:
    """Polishes one molecule with each stage's caller."""
    reads = {name: finish(molecule, caller)[1] for name, caller in callers.items()}
    draft = encode(molecule.draft.sequence)
    calls = callers[GATE](draft, molecule.passes or align_all(draft, molecule.unaligned), molecule.sn)
    return Polished(molecule.draft, truth, reads, int((calls.source != Source.NETWORK).sum()))


def inputs_of(group: list[Polished], stage: str) -> tuple[list[Read | Draft], dict[str, str]]:
    """Returns one stage's reads of the molecules, and their truths by name."""
    reads = [zmw.draft if stage == DRAFT else zmw.reads[stage] for zmw in group]
    return reads, {zmw.draft.name: zmw.truth for zmw in group}


def with_assembly(name: str, subreads: str = "subreads_to_ccs.bam") -> list[tuple[Molecule, str]]:
    """Returns the molecules of a set that ccs polished, read as `gatejax polish` reads them, with their truths."""
    folder = data_folder() / "pacbio" / name
    truths = sequences_by_zmw(folder / "truth.fasta")
    with open_inputs([folder / subreads], folder / "ccs.bam") as inputs:
        molecules = [item for item in inputs.molecules() if isinstance(item, Molecule) and item.draft.tag("rq") >= 0]
    return [(molecule, truths[zmw_name(molecule.draft.name)]) for molecule in molecules]


def with_reference(name: str) -> list[tuple[Molecule, str]]:
    """Returns the molecules of a set that have a reference, each with that."""
    return [
        (Molecule(Draft(real.name, decode(real.draft)), real.passes), real.reference)
        for real in real_molecules(name)
        if real.reference
    ]


def ablation_row(title: str, group: list[Polished]) -> list[object]:
    """Returns the cells of a group of molecules in the ablation: each stage's errors, and what GATE predicts."""
    errors = [errors_in(*inputs_of(group, stage)) for stage in (DRAFT, *group[0].reads) if stage != GATE]
    gate = end_to_end(*inputs_of(group, GATE)).reads
    bases, skipped = int(gate["length"].sum()), sum(zmw.skipped_bases for zmw in group)
    gate_cells = int(gate["errors"].sum()), f"{gate['predicted_errors'].sum():,.0f}", f"{skipped / bases:.0%}"
    return [title, len(group), bases, *errors, *gate_cells]


def quality_rows(group: list[Polished], stage: str) -> Iterator[list[object]]:
    """Yields one stage's predicted and observed errors, by base quality."""
    for row in tables.qualities_table(end_to_end(*inputs_of(group, stage)).summary).rows:
        yield [stage, *row]


def print_as_the_paper(title: str, evaluation: gatejax.Evaluation) -> None:
    """Prints the tables of errors, yield and accuracy, as DeepConsensus's paper has them."""
    print(f"{title}\n")
    for table in (tables.errors_table, tables.yield_table, tables.accuracy_table):
        print_table(*table(evaluation.summary)[:2])


def main(
    model: str = DEFAULT_POLISHER, no_evidence: Path = Path("runs/polisher/no_evidence/model"), split: str = "test"
) -> None:
    """Print every table."""
    gate = from_frozen(load_model(model))
    callers = {EVIDENCE: Caller(gate, evidence_only=True)}
    callers |= {WITHOUT: Caller(from_frozen(load_model(no_evidence)))} if no_evidence.exists() else {}
    callers |= {GATE: Caller(gate)}
    columns = ["Molecules", "Bases", DRAFT, *callers, "GATE predicts", "Skipped"]

    real = {
        name: with_assembly(name) for name in (["hg002_test", "hg002_train"] if split == "test" else ["hg002_train"])
    }
    rows = [
        (f"`{name}` {molecule.draft.name.split('/')[1]}", [(molecule, truth)])
        for name in real
        for molecule, truth in real[name]
    ]
    rows += [(f"`{name}`, both, unaligned", with_assembly(name, "subreads.bam")) for name in real]
    rows += [(f"`{name}`", with_reference(name)) for name in ("ecoli", "hg002_grch38", "hg002_no_kinetics")]
    polished = {title: [polish(*pair, callers) for pair in pairs] for title, pairs in rows}
    print_table(["Real", *columns], (ablation_row(title, group) for title, group in polished.items()))

    def polish_simulated(number: int) -> Polished:
        zmw = simulated(split, number)
        return polish(zmw.molecule, zmw.truth, callers)

    every = list(ordered_map(polish_simulated, range(TEST_MOLECULES), available_cores()))
    # Stages filter different reads, so they are compared on those that both the evidence and GATE keep.
    kept = [zmw for zmw in every if min(zmw.reads[EVIDENCE].rq, zmw.reads[GATE].rq) >= Q20]
    groups = {"Kept at default settings": kept}
    for low, high in [(1, 4), (5, 7), (8, 11), (12, 60)]:
        groups[f"of which {low} to {high} passes"] = [zmw for zmw in kept if low <= zmw.reads[GATE].passes <= high]
    groups["Unfiltered"] = every
    print_table(["Simulated", *columns], (ablation_row(title, group) for title, group in groups.items()))
    print_table(
        ["Reads kept", *callers], [["", *(sum(zmw.reads[name].rq >= Q20 for zmw in every) for name in callers)]]
    )
    print_table(
        ["Simulated", "Qualities", "Bases", "Predicted errors", "Observed errors"],
        [*quality_rows(kept, GATE), *quality_rows(kept, EVIDENCE)],
    )

    for name in real:
        group = [zmw for title, members in polished.items() if title.startswith(f"`{name}` ") for zmw in members]
        print_as_the_paper(f"`{name}`, against ccs", end_to_end(*inputs_of(group, GATE), inputs_of(group, DRAFT)[0]))
    passing = [zmw for zmw in every if zmw.reads[GATE].rq >= Q20]
    for stage in (DRAFT, EVIDENCE):
        evaluation = end_to_end(*inputs_of(passing, GATE), inputs_of(passing, stage)[0])
        print_as_the_paper(f"Simulated, against: {stage}", evaluation)


if __name__ == "__main__":
    typer.run(main)
