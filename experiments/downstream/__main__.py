"""Runs four studies on a simulated diploid genome, and prints Markdown tables.

    python -m experiments.downstream variants | assembly | inserts | snvs

They need Debian's minimap2, samtools, bcftools and flye, and take hifiasm for flye if it is installed. On two cores
each takes up to ten minutes. They share the reads and assemblies that they keep in WORK: delete it if a model changes.
"""

from collections import Counter
from pathlib import Path

import typer

import gatejax
from experiments.common.tables import print_table
from experiments.downstream.assembly import COLUMNS, assemble, assembler, assess
from experiments.downstream.genome import Genome, make_genome
from experiments.downstream.libraries import at_depth, nanopore_library, pacbio_library
from experiments.downstream.variants import KINDS, SNP, call_variants, compare_variants
from gatejax.evaluation.summary import Figures

app = typer.Typer(add_completion=False, no_args_is_help=True)
WORK, INSERT = Path("runs/downstream"), 15_000
_OUTCOMES = {"false": "False {}s", "missed": "Missed {}s", "genotype": "Wrong {} genotypes"}
_CALL_COLUMNS = [*(title.format(kind) for kind in KINDS for title in _OUTCOMES.values()), "All"]


def _genome(work: Path, length: int, seed: int) -> Genome:
    return make_genome(work / f"{length}-{seed}", length, seed)


def _call_errors(counts: Counter[tuple[str, str]]) -> list[int]:
    errors = [counts[kind, outcome] for kind in KINDS for outcome in _OUTCOMES]
    return [*errors, sum(errors)]


def _reads(path: Path, genome: Genome) -> Figures:
    return gatejax.evaluate(path, genome.fasta, variants=genome.vcf).summary["reads"]


@app.command()
def variants(work: Path = WORK, length: int = 400_000, seed: int = 0) -> None:
    """Compare variant calls from drafts and from polished reads, by depth."""
    genome = _genome(work, length, seed)
    library = pacbio_library(genome, INSERT)
    counts = {
        (depth, stage): compare_variants(call_variants(at_depth(reads, genome, depth), genome), genome)
        for depth in (5, 10, 15, 20)
        for stage, reads in library.items()
    }
    print_table(["Depth", "Reads", *_CALL_COLUMNS], ([*key, *_call_errors(found)] for key, found in counts.items()))
    print("True variants:", ", ".join(f"{counts[5, 'Draft'][kind, 'true']} {kind}s" for kind in KINDS))
    print("Q:", ", ".join(f"{stage} {_reads(reads, genome)['accuracy']['q']:.1f}" for stage, reads in library.items()))


@app.command()
def assembly(work: Path = WORK, length: int = 400_000, seed: int = 0) -> None:
    """Compare assemblies of drafts and of polished reads, by depth."""
    genome = _genome(work, length, seed)
    library = pacbio_library(genome, INSERT)
    rows = (
        [depth, stage, *assess(assemble(at_depth(reads, genome, depth)), genome)]
        for depth in (10, 20)
        for stage, reads in library.items()
    )
    print_table(["Depth", f"Reads, to {assembler()}", *COLUMNS], rows)


@app.command()
def inserts(work: Path = WORK, length: int = 400_000, seed: int = 0) -> None:
    """Compare 15 kb with 24 kb inserts, from as many ZMWs with the same polymerases."""
    genome, rows = _genome(work, length, seed), []
    for insert in (INSERT, 24_000):
        reads = pacbio_library(genome, insert)["Polished"]
        figures, calls = _reads(reads, genome), compare_variants(call_variants(reads, genome), genome)
        depth, q = f"{figures['bases']['total'] / length:.1f}", f"{figures['accuracy']['q']:.1f}"
        rows.append([figures["reads"]["total"], depth, q, _call_errors(calls)[-1], *assess(assemble(reads), genome)])
    names = [
        "Reads",
        "Depth",
        "Q of the reads",
        "Errors in their variant calls",
        *(f"Assembly: {column}" for column in COLUMNS),
    ]
    print_table(["Polished", "15 kb", "24 kb"], zip(names, *rows, strict=True))


@app.command()
def snvs(work: Path = WORK, length: int = 150_000, seed: int = 0) -> None:
    """Score the SNVs called from basecalled reads of simulated signal, by depth."""
    genome, rows = _genome(work, length, seed), []
    reads = nanopore_library(genome)
    for depth in (6, 10, 15, 20):
        counts = compare_variants(call_variants(at_depth(reads, genome, depth), genome, nanopore=True), genome)
        true, missed, false = (counts[SNP, outcome] for outcome in ("true", "missed", "false"))
        found = true - missed
        rows.append([depth, true, found, false, f"{found / true:.0%}", f"{found / max(found + false, 1):.0%}"])
    print_table(["Depth", "True SNVs", "Found", "False", "Recall", "Precision"], rows)
    print(f"Median identity: {_reads(reads, genome)['accuracy']['median_identity']:.1%}")


if __name__ == "__main__":
    app()
