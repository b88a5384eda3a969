"""Makes the inputs that `experiments.benchmarks.commands` times each command on, once each, in a work folder."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import numpy as np
import pysam

from experiments.common.real_signal import signals_in
from experiments.common.scrappie import write_single_reads
from gatejax.dna.genomes import draw_template, mutate, random_template
from gatejax.dna.sequences import decode
from gatejax.io.read_files import open_text
from gatejax.pacbio.bam.pbi import indexed_bam_path

CHUNKS, POLISHED = 4, 60  # Of the run that is merged, and its ZMWs: too many for a compressor to see the copies.
INSERT, PASSES = 5000, 8  # Of a simulated ZMW.
_SEED = 2027  # Nothing was tuned on it.


def gatejax_command(*arguments: object) -> list[str]:
    """Returns the command that runs gatejax with these arguments."""
    return [sys.executable, "-m", "gatejax", *map(str, arguments)]


def _run(*arguments: object) -> None:
    subprocess.run(gatejax_command(*arguments), check=True, capture_output=True)


def _kept(make: Callable[..., None]) -> Callable[..., Path]:
    """Turns a function that fills a folder into one that takes the work folder, and returns the filled one."""

    @wraps(make)
    def folder_of(work: Path, *arguments: Any) -> Path:
        folder = work / "-".join(map(str, [make.__name__, *arguments]))
        if not (done := folder.with_name(f"{folder.name}.done")).exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            make(folder, *arguments)
            done.touch()
        return folder

    return folder_of


@_kept
def genome(folder: Path, bases: int, contigs: int = 1) -> None:
    """Writes `reference.fasta`, of random contigs. The first million bases of the first do not depend on its size."""
    rng = np.random.default_rng(_SEED)
    start = random_template(10**6, rng)
    rest = np.array_split(rng.integers(4, size=bases - len(start), dtype=np.uint8), contigs)
    with (folder / "reference.fasta").open("w") as file:
        for number, contig in enumerate([np.concatenate([start, rest[0]]), *rest[1:]]):
            text = decode(contig)
            file.writelines([f">contig_{number}\n", *(f"{text[at : at + 80]}\n" for at in range(0, len(text), 80))])


@_kept
def hifi_reads(folder: Path, reads: int, length: int) -> None:
    """Writes Q25 reads from the first million bases of `genome`: `reads.fastq`, `aligned.bam` and `truth.fasta`."""
    source, rng = [random_template(10**6, np.random.default_rng(_SEED))], np.random.default_rng([_SEED, length])
    with (folder / "reads.fastq").open("w") as fastq, (folder / "truth.fasta").open("w") as truth:
        for zmw in range(reads):
            read = decode(mutate(template := draw_template(source, length, rng), 0.003, rng))
            qualities = rng.integers(33 + 15, 33 + 50, len(read), np.uint8).tobytes().decode()
            fastq.write(f"@movie/{zmw}/ccs\n{read}\n+\n{qualities}\n")
            truth.write(f">movie/{zmw}/truth\n{decode(template)}\n")
    files = genome(folder.parent, 10**6) / "reference.fasta", folder / "reads.fastq"
    sam = subprocess.run(["minimap2", "-ax", "map-hifi", *files], check=True, capture_output=True).stdout
    subprocess.run(["samtools", "sort", "-o", folder / "aligned.bam"], input=sam, check=True)


@_kept
def pacbio_run(folder: Path, zmws: int) -> None:
    """Writes the files of `gatejax simulate pacbio`, with the genome that they are drawn from."""
    shutil.copy(genome(folder.parent, 10**6) / "reference.fasta", folder)
    sizes = f"--molecules={zmws}", f"--length={INSERT}", f"--passes={PASSES}"
    _run("simulate", "pacbio", "-o", folder, *sizes, f"--genome={folder}/reference.fasta", f"--seed={_SEED}")


@_kept
def signal_run(folder: Path, reads: int, length: int) -> None:
    """Writes the files of `gatejax simulate nanopore`, and the same reads in `single/`, for scrappie."""
    _run("simulate", "nanopore", "-o", folder, f"--reads={reads}", f"--length={length}", f"--seed={_SEED}")
    write_single_reads(folder / "single", signals_in(folder / "reads.fast5"))


@_kept
def _polished_chunks(folder: Path) -> None:
    subreads = pacbio_run(folder.parent, POLISHED) / "subreads.bam"
    for number in range(1, CHUNKS + 1):
        _run("polish", subreads, "-o", folder / f"{number}.bam", f"--chunk={number}/{CHUNKS}", "--min-quality=0")


@_kept
def chunks(folder: Path, copies: int, suffix: str) -> None:
    """Writes the chunks of a polished run, each with so many copies of its reads, and its summary."""
    for number in range(1, CHUNKS + 1):
        source, target = _polished_chunks(folder.parent) / f"{number}.bam", folder / f"{number}.{suffix}"
        with pysam.AlignmentFile(str(source), check_sq=False) as bam:
            header, records = bam.header, list(bam)
        if suffix == "bam":
            with indexed_bam_path(target) as partial, pysam.AlignmentFile(str(partial), "wb", header=header) as out:
                for record in records * copies:
                    out.write(record)
        else:
            with open_text(target, target) as text:
                text.write(
                    copies * subprocess.run(["samtools", "fastq", source], check=True, capture_output=True).stdout
                )
        summary = json.loads(Path(f"{source}.summary.json").read_text())
        counts = {key: copies * summary[key] for key in ("reads", "bases")}
        Path(f"{target}.summary.json").write_text(json.dumps(summary | counts))


@_kept
def polisher_dataset(folder: Path, zmws: int) -> None:
    """Writes `dataset/`, of simulated ZMWs' windows."""
    sizes = f"--molecules={zmws}", f"--length={INSERT}", f"--passes={PASSES}"
    _run("prepare", "simulated", "-o", folder / "dataset", *sizes, "--preset=small", f"--seed={_SEED}")


@_kept
def basecaller_dataset(folder: Path, reads: int) -> None:
    """Writes `dataset/`, of simulated signal."""
    run = signal_run(folder.parent, reads, 5000)
    labels = f"--reference={run}/reference.fasta", f"--calls={run}/truth.fasta", "--by-region"
    _run("prepare", "nanopore", run / "reads.fast5", "-o", folder / "dataset", *labels)


@_kept
def trained_polisher(folder: Path, zmws: int) -> None:
    """Writes `workdir/`, of `gate-small` after two steps on `polisher_dataset`."""
    data = polisher_dataset(folder.parent, zmws) / "dataset"
    _run("train", f"--data={data}", f"--workdir={folder}/workdir", "--init-from=gate-small", "--steps=2")
