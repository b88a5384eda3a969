"""The command `gatejax evaluate`, which scores reads against a reference."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import gatejax
from gatejax.cli.options import Threads
from gatejax.streaming.progress import progress_bar


def evaluate(
    reads: Annotated[Path, Argument(help="FASTQ, FASTA, or BAM, aligned or not.", readable=False)],
    reference: Annotated[Path, Option(help="A FASTA file: best, an assembly of the same sample.", readable=False)],
    output: Annotated[
        Path, Option("--output", "-o", help="A folder for report.html, summary.json and reads.tsv.", readable=False)
    ],
    baseline: Annotated[
        Path | None, Option(help="Other reads of the same molecules, to compare with.", readable=False)
    ] = None,
    regions: Annotated[Path | None, Option(help="A BED file. Only its regions are scored.", readable=False)] = None,
    variants: Annotated[
        Path | None, Option(help="A VCF file of the sample's own variants, to mask.", readable=False)
    ] = None,
    preset: Annotated[
        str | None,
        Option(help="minimap2's preset: map-hifi, map-ont, map-pb or lr:hq.", show_default="by the reads' names"),
    ] = None,
    realign: Annotated[bool, Option("--realign", help="Map the reads of an aligned BAM again.")] = False,
    by_name: Annotated[
        bool, Option("--by-name", help="Align each read end to end to the sequence named for its ZMW.")
    ] = False,
    threads: Threads = None,
    title: Annotated[str, Option(help="The report's heading.")] = "Read accuracy",
    label: Annotated[str | None, Option(help="What to call the reads.", show_default="the file's name")] = None,
    baseline_label: Annotated[
        str | None, Option(help="What to call the baseline.", show_default="the file's name")
    ] = None,
) -> None:
    """Score reads against a reference, and write a report."""
    with progress_bar("Scoring reads") as progress:
        evaluation = gatejax.evaluate(
            reads,
            reference,
            output,
            baseline=baseline,
            regions=regions,
            variants=variants,
            preset=preset,
            realign=realign,
            by_name=by_name,
            threads=threads,
            title=title,
            label=label,
            baseline_label=baseline_label,
            progress=progress,
        )
    print(evaluation)
    print(f"\nWrote report.html, summary.json and reads.tsv to {output}", file=sys.stderr)
