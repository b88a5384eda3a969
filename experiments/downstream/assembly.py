"""Assembles reads into one sequence for each chromosome, and assesses the result."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import gatejax
from experiments.common.tables import as_reads
from experiments.downstream.genome import MARGIN, Genome, Variant
from experiments.downstream.variants import KINDS, compare_variants, run
from gatejax.dna.mapping import Mapper
from gatejax.dna.sequences import decode
from gatejax.evaluation.tables import between, shown
from gatejax.io.fastx import read_fastx
from gatejax.streaming.workers import available_cores

COLUMNS = ["Contigs", "NG50", "Breaks", "Unaligned bases", "Errors", "Q", "95% interval", "Complete", "Duplicated"]
COLUMNS += ["False SNPs", "Missed SNPs", "False indels", "Missed indels"]
GENE, _LEAST_SHARE = 2000, 0.99  # Single-copy regions stand in for genes; the share is asmgene's.
_PIECE = 10_000
_TARGET_START, _TAGS = 7, 12  # Columns of PAF.


def assembler() -> str:
    """Returns the name of the assembler to use: hifiasm if it is installed, and otherwise flye."""
    return "hifiasm" if shutil.which("hifiasm") else "flye"


def assemble(reads: Path) -> Path:
    """Assembles the reads, unless that was done, and returns the FASTA file of contigs."""
    folder = reads.with_suffix(f".{assembler()}")
    if not (fasta := folder / "assembly.fasta").exists():
        folder.mkdir(exist_ok=True)
        if assembler() == "flye":  # Threads would make it differ from run to run.
            run(*_flye(folder), "--pacbio-hifi", reads, "--out-dir", folder, "--threads", 1)
        else:  # -f0 does without a 16 GB Bloom filter.
            run("hifiasm", "-f0", "-t", available_cores(), "-o", folder / "out", reads)
            lines = (line.split("\t") for line in (folder / "out.bp.p_ctg.gfa").read_text().splitlines())
            fasta.write_text("".join(f">{line[1]}\n{line[2]}\n" for line in lines if line[0] == "S"))
    return fasta


def _flye(folder: Path) -> list[object]:
    """Returns the command that starts flye.

    Debian 12's flye calls a samtools that it lacks, and gives minimap2 a later option, for which -Y can stand.
    """
    if shutil.which("flye") != "/usr/bin/flye" or not run("minimap2", "--version").startswith(b"2.24"):
        return ["flye"]
    (shim := folder.absolute() / "minimap2").write_text('#!/bin/bash\nexec minimap2 "${@/#--secondary-seq/-Y}"\n')
    shim.chmod(0o755)
    start = (
        "import sys, flye.main, flye.polishing.alignment, flye.utils.sam_parser;"
        "flye.polishing.alignment.MINIMAP_BIN, flye.utils.sam_parser.SAMTOOLS_BIN = sys.argv.pop(1), 'samtools';"
        "sys.exit(flye.main.main())"
    )
    return ["/usr/bin/python3", "-c", start, shim]


def ng50(lengths: list[int], genome_length: int) -> int:
    """Returns the length such that contigs at least that long cover half of the genome, or 0."""
    longest = sorted(lengths, reverse=True)
    return next(
        (length for length, total in zip(longest, np.cumsum(longest), strict=True) if 2 * total >= genome_length), 0
    )


def gene_copies(fasta: Path, genome: Genome) -> list[int]:
    """Returns how often the assembly holds each single-copy region whole."""
    mapper, copies = Mapper(fasta, "map-hifi"), []
    for start in range(MARGIN, len(genome.bases) - MARGIN - GENE + 1, GENE):
        if not genome.repeated[start : start + GENE].any():
            hits = mapper.hits(decode(genome.bases[start : start + GENE]), secondary=True)
            copies.append(sum(hit.matches >= _LEAST_SHARE * GENE for hit in hits))
    return copies


def alignments_of(fasta: Path, genome: Genome) -> list[list[str]]:
    """Returns the contigs' alignments to the genome, as rows of PAF."""
    paf = run("minimap2", "-c", "--cs", "-x", "asm5", "--secondary=no", genome.fasta, fasta)
    return [line.split("\t") for line in paf.decode().splitlines()]


def assembly_variants(rows: list[list[str]], genome: Genome) -> list[Variant]:
    """Returns each difference in the alignments as a homozygous call."""
    reference, tags = (
        decode(genome.bases),
        (next(tag for tag in row[_TAGS:] if tag.startswith("cs:Z:")) for row in rows),
    )
    return sorted(
        {
            variant
            for row, cs in zip(rows, tags, strict=True)
            for variant in _differences(reference, int(row[_TARGET_START]), cs[5:])
        }
    )


def _differences(reference: str, position: int, cs: str) -> Iterator[Variant]:
    """Yields the variants in one alignment's `cs` tag."""
    for operation, text in re.findall(r"([:*+-])(\w+)", cs.upper()):
        before = reference[position - 1]
        if operation == "*":
            yield Variant(position, text[0], text[1], "1|1")
        elif operation == "-":
            yield Variant(position - 1, before + text, before, "1|1")
        elif operation == "+":
            yield Variant(position - 1, before, before + text, "1|1")
        position += int(text) if operation == ":" else {"*": 1, "+": 0, "-": len(text)}[operation]


def assess(fasta: Path, genome: Genome) -> list[object]:
    """Returns an assembly's row of COLUMNS. The contigs are scored in pieces, so that a misjoin clips little."""
    contigs = {contig.name: contig.sequence for contig in read_fastx(fasta, has_qualities=False)}
    pieces = {
        f"{name}:{at}": sequence[at : at + _PIECE]
        for name, sequence in contigs.items()
        for at in range(0, len(sequence), _PIECE)
    }
    summary = gatejax.evaluate(
        as_reads(pieces), genome.fasta, regions=genome.bed, variants=genome.vcf, preset="map-hifi"
    ).summary["reads"]
    accuracy, copies = summary["accuracy"], np.array(gene_copies(fasta, genome))
    rows, aligned = (
        alignments_of(fasta, genome),
        {name: np.zeros(len(sequence), bool) for name, sequence in contigs.items()},
    )
    for name, _, start, end, *_ in rows:
        aligned[name][int(start) : int(end)] = True
    counts = compare_variants(
        genome.write_vcf(fasta.with_suffix(".vcf"), assembly_variants(rows, genome)), genome, True
    )
    return [
        len(contigs), ng50(list(map(len, contigs.values())), len(genome.bases)),
        len(rows) - len({name for name, *_ in rows}), sum(int((~mask).sum()) for mask in aligned.values()),
        summary["errors"]["errors"],
        shown(accuracy["q"], ".1f"), between(accuracy["q_interval"], lambda q: f"{q:.1f}"),
        f"{(copies > 0).mean():.1%}", f"{(copies > 1).mean():.1%}",
        *(counts[kind, outcome] for kind in KINDS for outcome in ("false", "missed")),
    ]  # fmt: skip
