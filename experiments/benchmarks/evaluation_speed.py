"""Measures the time and memory of `gatejax evaluate` on aligned reads, beside `samtools stats`.

    GATEJAX_DATA=... python -m experiments.benchmarks.evaluation_speed

Two cores, three minutes, and 1 GB of temporary disk. The reads are copies of real HiFi reads, under new names.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pysam
import typer

from experiments.common.costs import measure
from experiments.common.real_molecules import data_folder
from experiments.common.tables import print_table


def write_copies(path: Path, bases: int, reach: int) -> int:
    """Writes a BAM of about `bases`, from copies of the real reads that end within `reach`. Returns their number."""
    source = data_folder() / "pacbio" / "chm13_aligned" / "deepconsensus_to_chm13.bam"
    with pysam.AlignmentFile(str(source)) as old, pysam.AlignmentFile(str(path), "wb", old, threads=2) as new:
        records = [record for record in old if not record.is_supplementary and (record.reference_end or 0) <= reach]
        copies = -(-bases // sum(record.query_length for record in records))
        for number, record in enumerate(records):  # Each one's copies together, so that they stay sorted.
            for copy in range(copies):
                record.query_name = f"movie/{number * copies + copy}/ccs"
                new.write(record)
    return copies * len(records)


def main() -> None:
    """Time both programs on BAM files of growing size."""
    reference, cores, rows = data_folder() / "genomes" / "chm13_chr20_200kb.fasta", os.sched_getaffinity(0), []
    with TemporaryDirectory() as name:
        bam, genome = Path(name) / "reads.bam", Path(name) / "reference.fasta"
        genome.write_bytes(reference.read_bytes())  # samtools writes an index beside it.
        ours: list[str | Path] = [
            sys.executable,
            "-m",
            "gatejax",
            "evaluate",
            bam,
            "--reference",
            genome,
            "-o",
            Path(name) / "out",
        ]
        for bases in (10**6, 10**8, 10**9):  # The first fills the caches.
            reads = write_copies(bam, bases, 200_000)
            cost, peer = measure(ours, cores), measure(["samtools", "stats", "-r", genome, bam], cores)
            rows.append(
                [bases, reads, f"{cost.wall:.0f} s", f"{cost.wall / peer.wall:.1f}", f"{cost.gigabytes:.2f} GB"]
            )
    print_table(["Aligned bases", "Reads", "Wall time", "Over that of `samtools stats`", "Peak memory"], rows[1:])


if __name__ == "__main__":
    typer.run(main)
