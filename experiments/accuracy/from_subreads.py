"""Measures how well `gatejax polish` does with no ccs reads, and prints Markdown tables.

    GATEJAX_DATA=... python -m experiments.accuracy.from_subreads

Two cores, three minutes. `--split validation` reads no test molecule, and is the one to tune with.
"""

import time
import tracemalloc
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

import gatejax
from experiments.accuracy.polishing import Q20
from experiments.common.real_molecules import data_folder
from experiments.common.simulated_sets import TEST_MOLECULES, simulated
from experiments.common.tables import as_reads, end_to_end, errors_in, print_table
from gatejax.consensus.call.caller import Caller
from gatejax.consensus.call.model import from_frozen
from gatejax.consensus.molecule import Undrafted
from gatejax.dna.genomes import random_template
from gatejax.evaluation.concordance import compare
from gatejax.evaluation.tables import between
from gatejax.frozen.format import DEFAULT_POLISHER, load_model
from gatejax.pacbio.bam.drafts import read_drafts, sequences_by_zmw
from gatejax.pacbio.bam.kinetics import FRAMES_OF_CODE
from gatejax.pacbio.inputs import open_inputs
from gatejax.pacbio.outcomes import Outcome, Summary
from gatejax.pacbio.polisher import Polisher, Settings
from gatejax.pacbio.reads import Read, finish
from gatejax.pacbio.simulation.chemistry import measured_chemistries
from gatejax.pacbio.simulation.molecules import read_molecule
from gatejax.streaming.workers import available_cores, ordered_map

Rows = Iterator[list[object]]
WITH_TRUTH = {
    "hg002_test": ("ccs.bam", "truth.fasta"),
    "hg002_train": ("ccs.bam", "truth.fasta"),
    "ecoli": ("ccs.fasta", "reference.fasta"),
    "hg002_grch38": ("ccs.fasta", "reference.fasta"),
}


def distance(first: Read, second: str) -> int:
    """Returns the edit distance from a read to the nearer strand of a sequence."""
    return errors_in([first], {first.name: second})


def predicted(*reads: Read) -> str:
    """Returns the number of errors that the reads' `rq` predicts, as a table's cell."""
    return f"{sum((1 - read.rq) * len(read.sequence) for read in reads):,.0f}"


def unfiltered(polisher: Polisher, molecule: Undrafted) -> Read | None:
    """Returns the read that a polisher makes of a ZMW, if any."""
    return polisher(molecule)[0][1]


def against_truths(model: str, split: str) -> Rows:
    """Yields a row for each real set with a truth: the errors of ccs, and those of gatejax."""
    for name in (name for name in WITH_TRUTH if split == "test" or name != "hg002_test"):
        folder = data_folder() / "pacbio" / name
        ccs, truths = (sequences_by_zmw(folder / file) for file in WITH_TRUTH[name])
        reads = list(gatejax.iter_polished(folder / "subreads.bam", model=model))
        errors = end_to_end(reads, truths, as_reads(ccs)).summary["comparison"]["errors"]["errors"]
        interval = between(errors["percent_change_interval"], lambda percent: f"{percent:+.0f}%")
        change = f"{errors['percent_change']:+.0f}%"
        yield [f"`{name}`", len(reads), errors["baseline"], errors["reads"], change, interval, predicted(*reads)]


def halves(polisher: Polisher) -> Rows:
    """Yields a row for each Sequel II ZMW: how far apart the reads from two halves of its subreads are.

    Each half takes every other pair of subreads, and so both strands.
    """
    folder = data_folder() / "pacbio" / "sequel2"
    ccs = sequences_by_zmw(folder / "ccs.bam")
    with open_inputs([folder / "subreads.bam"], None) as inputs:
        molecules = [item for item in inputs.molecules(ccs.__contains__) if isinstance(item, Undrafted)]
    for zmw in molecules:
        parts = [[subread for at, subread in enumerate(zmw.subreads) if at // 2 % 2 == side] for side in (0, 1)]
        whole, first, second = (
            unfiltered(polisher, replace(zmw, subreads=subreads)) for subreads in [zmw.subreads, *parts]
        )
        if not (whole and first and second):
            raise SystemExit(f"{zmw.name} gave no read")
        apart = distance(first, second.sequence)
        yield [
            zmw.name.split("/")[1], whole.passes, len(whole.sequence), f"{whole.rq:.4f}",
            distance(whole, ccs[zmw.name]), apart, f"{apart / len(whole.sequence):.2%}",
            predicted(first, second),
        ]  # fmt: skip


def accounts(model: str, folder: Path) -> Rows:
    """Yields a row for each real set of short inserts or E. coli: its ZMWs' outcomes and its reads' identity."""
    pacbio, genomes = data_folder() / "pacbio", data_folder() / "genomes"
    references = {"lambda": genomes / "lambda.fasta", "ecoli": pacbio / "ecoli" / "reference.fasta"}
    for path in sorted(bam for name in ("amplicons", *references) for bam in (pacbio / name).glob("*subreads.bam")):
        summary = gatejax.polish(path, None, folder / "out.fastq", model)
        assert isinstance(summary, Summary)
        identity = left_out = ""
        if path.parent.name in references:
            # map-hifi maps no read of under 200 bases, and some of these inserts are shorter.
            evaluation = gatejax.evaluate(folder / "out.fastq", references[path.parent.name], preset="map-ont")
            figures, lowest = evaluation.summary["reads"], np.nanmin(evaluation.reads["identity"])
            identity = f"{figures['accuracy']['median_identity']:.2%} ({lowest:.2%})"
            left_out = f"{figures['reads']['unmapped']}; {figures['bases']['clipped'] / figures['bases']['total']:.1%}"
        rest = [(outcome, count) for outcome, count in summary.outcomes.most_common() if outcome != Outcome.POLISHED]
        reasons = ", ".join(f"{count} {outcome.partition(': ')[2]}" for outcome, count in rest)
        yield [
            f"`{path.parent.name}/{path.name.partition('.')[0]}`",
            summary.molecules,
            summary.reads,
            reasons,
            identity,
            left_out,
        ]


def kinetics(model: str) -> Rows:
    """Yields the correlations of gatejax's HiFi kinetics with those of ccs, from subreads and with `--ccs`."""
    folder = data_folder() / "pacbio" / "kinetics"
    (vendor,) = read_drafts(folder / "ccs.bam")
    for title, ccs in {"From subreads": None, "With `--ccs`": folder / "ccs.bam"}.items():
        read = next(gatejax.iter_polished(folder / "subreads.bam", ccs, model, hifi_kinetics=True))
        tags = {name: value for name, value, _ in read.tags}
        places = compare(read.sequence, vendor.sequence).truth_offsets()[:-1].clip(max=len(vendor.sequence) - 1)
        row: list[object] = [title]
        for tag, step in {"fi": 1, "fp": 1, "ri": -1, "rp": -1}.items():
            ours, theirs = (FRAMES_OF_CODE[list(codes)][::step] for codes in (tags[tag], vendor.tag(tag)))
            row.append(f"{np.corrcoef(ours, theirs[places])[0, 1]:.2f}")
        yield row


def on_simulated(polisher: Polisher, model: str, split: str) -> Rows:
    """Yields the errors on simulated ZMWs, polished from the simulator's draft and from subreads alone."""
    caller = Caller(from_frozen(load_model(model)))

    def both(number: int) -> tuple[Read, Read | None, str]:
        zmw = simulated(split, number)
        return (
            finish(zmw.molecule, caller)[1],
            unfiltered(polisher, Undrafted(f"movie/{number}", zmw.subreads)),
            zmw.truth,
        )

    every = list(ordered_map(both, range(TEST_MOLECULES), available_cores()))
    kept = [(given, drafted, truth) for given, drafted, truth in every if drafted and min(given.rq, drafted.rq) >= Q20]
    for at, title in enumerate(["The simulator's draft", "From subreads"]):
        reads = [((given, drafted)[at], truth) for given, drafted, truth in kept]
        at_q20 = sum(1 for given, drafted, _ in every if (read := (given, drafted)[at]) and read.rq >= Q20)
        errors = errors_in([read for read, _ in reads], {read.name: truth for read, truth in reads})
        yield [title, at_q20, len(kept), errors, predicted(*(read for read, _ in reads))]


def growth(polisher: Polisher) -> Rows:
    """Yields the time and memory that one ZMW takes, by the length of its insert."""
    for length in (5_000, 15_000, 50_000):
        template = random_template(length, np.random.default_rng(0))
        molecule = Undrafted("movie/1", read_molecule(template, 9, measured_chemistries(), np.random.default_rng(1))[0])
        polisher(molecule)  # Compiles.
        tracemalloc.start()
        polisher(molecule)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        began = time.process_time()
        polisher(molecule)
        yield [length, f"{time.process_time() - began:.2f}", f"{peak / 1e6:.0f} MB"]


def main(model: str = DEFAULT_POLISHER, split: str = "test") -> None:
    """Print every table."""
    lenient, usual = (Polisher(load_model(model), Settings(0, 0, least, False, False, False)) for least in (0, None))
    columns = ["Real", "Reads", "ccs", "gatejax", "Change", "95% interval", "gatejax predicts"]
    print_table(columns, against_truths(model, split))
    columns = ["`sequel2`", "Passes", "Bases", "`rq`", "From ccs", "Between halves", "A base", "Halves predict"]
    print_table(columns, halves(lenient))
    with TemporaryDirectory() as name:
        columns = ["Real", "Molecules", "Reads", "The rest", "Identity: median (lowest)", "Unmapped; clipped"]
        print_table(columns, accounts(model, Path(name)))
    print_table(["Correlation", "`fi`", "`fp`", "`ri`", "`rp`"], kinetics(model))
    print_table(["Simulated", "Reads at Q20", "In both", "Errors", "Predicted"], on_simulated(usual, model, split))
    print_table(["Simulated insert", "CPU-seconds", "Peak of arrays"], growth(usual))


if __name__ == "__main__":
    typer.run(main)
