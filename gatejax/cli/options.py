"""Options that several subcommands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

Threads = Annotated[int | None, Option("--threads", "-j", min=1, help="Molecules at once.", show_default="all cores")]
Drafts = Annotated[
    Path | None, Option(help="Drafts, as BAM, FASTA or FASTQ.", show_default="made from the subreads", readable=False)
]
