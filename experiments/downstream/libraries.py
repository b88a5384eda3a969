"""Simulates sequencing runs of a genome, as FASTQ. Each is made once, and kept in the genome's folder."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

import gatejax
from experiments.accuracy.polishing import Q20
from experiments.downstream.genome import Genome
from gatejax.consensus.call.caller import Caller
from gatejax.consensus.call.model import from_frozen
from gatejax.dna.genomes import draw_template
from gatejax.dna.sequences import encode
from gatejax.io.fastx import read_fastx
from gatejax.io.read_files import Record, reserve_reads
from gatejax.nanopore.signal.simulation import write_signal_run
from gatejax.pacbio.drafting import MIN_PASSES
from gatejax.pacbio.reads import Read, finish
from gatejax.pacbio.simulation.chemistry import measured_chemistries
from gatejax.pacbio.simulation.molecules import simulate_molecule
from gatejax.streaming.workers import available_cores, ordered_map

POLYMERASE, _POLYMERASE_SPREAD = 150_000, 0.45  # The median bases that one reads, whatever the insert.
GENOME_A_MOLECULE = 620  # About 22-fold with 15 kb inserts.
DRAFT_QUALITY = 23  # For every base of a draft, which has none of its own: about their observed Q.
NANOPORE_LENGTH, NANOPORE_DEPTH = 8000, 22


def write_fastq(path: Path, records: Iterable[Record]) -> Path:
    """Writes records to a FASTQ file, and returns its path."""
    with reserve_reads(path) as open_reads, open_reads(str) as write:
        for record in records:
            write(record)
    return path


def pacbio_library(genome: Genome, insert: int) -> dict[str, Path]:
    """Returns the files of the drafts and of the polished reads of the molecules that `gatejax polish` keeps."""
    paths = {stage: genome.folder / f"{insert}.{stage.lower()}.fastq" for stage in ("Draft", "Polished")}
    if all(path.exists() for path in paths.values()):
        return paths
    haplotypes, chemistries = [encode(genome.haplotype(number)) for number in (0, 1)], measured_chemistries()
    caller = Caller(from_frozen(gatejax.load_model()))

    def sequence(zmw: int) -> tuple[str, Read] | None:
        rng = np.random.default_rng([len(genome.bases), zmw])  # A ZMW's polymerase is the same for every insert.
        bases, length = rng.lognormal(np.log(POLYMERASE), _POLYMERASE_SPREAD), int(insert * rng.normal(1, 0.1))
        if (passes := round(bases / length) - 1) < MIN_PASSES:  # The two partial ones come to about one more.
            return None
        simulated = simulate_molecule(f"movie/{zmw}", draw_template(haplotypes, length, rng), passes, chemistries, rng)
        read = finish(simulated.molecule, caller)[1]
        return (simulated.molecule.draft.sequence, read) if read.rq >= Q20 else None

    zmws = range(len(genome.bases) // GENOME_A_MOLECULE)
    kept = [pair for pair in ordered_map(sequence, zmws, available_cores()) if pair]
    polished = [Record(read.name, read.sequence, read.qualities, f"np:i:{read.passes}", []) for _, read in kept]
    drafts = (
        record._replace(sequence=draft, qualities=np.full(len(draft), DRAFT_QUALITY, np.uint8))
        for record, (draft, _) in zip(polished, kept, strict=True)
    )
    return {"Draft": write_fastq(paths["Draft"], drafts), "Polished": write_fastq(paths["Polished"], polished)}


def nanopore_library(genome: Genome) -> Path:
    """Returns the file of reads that were basecalled from simulated signal."""
    signal, path = genome.folder / "signal" / "reads.fast5", genome.folder / "basecalled.fastq"
    if not signal.exists():
        haplotypes = [encode(genome.haplotype(number)) for number in (0, 1)]
        write_signal_run(
            signal.parent, NANOPORE_DEPTH * len(genome.bases) // NANOPORE_LENGTH, NANOPORE_LENGTH, haplotypes, 0
        )
    if not path.exists():
        gatejax.basecall(signal, path)
    return path


def at_depth(reads: Path, genome: Genome, depth: int) -> Path:
    """Writes the first reads that cover the genome `depth` times, and returns their file."""
    records = [
        Record(read.name, read.sequence, read.qualities, "", [])
        for read in read_fastx(reads, True)
        if read.qualities is not None
    ]
    count = int(np.searchsorted(np.cumsum([len(record.sequence) for record in records]), depth * len(genome.bases))) + 1
    if count > len(records):
        raise SystemExit(f"{reads} does not reach a depth of {depth}")
    return write_fastq(reads.with_suffix(f".{depth}x.fastq"), records[:count])
