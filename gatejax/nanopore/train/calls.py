"""Reads another basecaller's calls."""

from collections.abc import Iterator
from pathlib import Path

from gatejax.evaluation.queries import molecule_key, open_queries


def read_calls(path: Path) -> Iterator[tuple[str, str]]:
    """Yields each call's name and sequence, from FASTA or FASTQ, plain or gzipped, or from BAM or SAM."""
    with open_queries(path, "calls") as calls:
        yield from ((molecule_key(call.name), call.sequence) for call in calls.reads)
