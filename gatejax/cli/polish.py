"""`gatejax polish`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import gatejax
from gatejax.cli.compilation_cache import keep_compiled_networks
from gatejax.cli.options import Threads
from gatejax.streaming.progress import progress_bar


def polish(
    subreads: Annotated[
        Path, Argument(help="A BAM of subreads, aligned to the drafts (by actc) or unaligned.", readable=False)
    ],
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            help="A .bam, .fastq, .fq or .fasta file, text also as .gz; - for FASTQ on standard output.",
            readable=False,
        ),
    ],
    ccs: Annotated[Path | None, Option(help="Required. The drafts, as BAM, FASTA or FASTQ.", readable=False)] = None,
    model: Annotated[str, Option(help="A shipped model's name, or a model's folder.")] = "gate-small",
    threads: Threads = None,
    min_quality: Annotated[float, Option(min=0, help="Filter reads of a lower predicted quality (Phred).")] = 20,
    min_length: Annotated[int, Option(min=0, help="Filter shorter reads.")] = 0,
    evidence_only: Annotated[
        bool, Option("--evidence-only", help="Leave the network out, to measure what it adds.")
    ] = False,
) -> None:
    """Polish PacBio ccs reads with their subreads."""
    keep_compiled_networks()
    with progress_bar("Polishing") as progress:
        summary = gatejax.polish(
            subreads,
            ccs,
            output,
            model,
            threads=threads,
            min_quality=min_quality,
            min_length=min_length,
            evidence_only=evidence_only,
            progress=progress,
            command=shlex.join(["gatejax", *sys.argv[1:]]),
        )
    print(summary, file=sys.stderr)
