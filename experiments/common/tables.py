"""Prints Markdown tables, and scores molecules that each have their own truth."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import gatejax
from gatejax.evaluation.queries import Query


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table, with commas in its integers."""
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row) + " |", flush=True)
    print()


def as_reads(sequences: Mapping[str, str]) -> list[Query]:
    """Returns sequences by name as reads that `gatejax.evaluate` takes."""
    return [Query(name, sequence) for name, sequence in sequences.items()]


def end_to_end(reads: Any, truths: Any, baseline: Any = None) -> gatejax.Evaluation:
    """Scores each read end to end against its molecule's truth.

    It exits unless every read is scored, or a stage could gain by losing its worst.
    """
    evaluation = gatejax.evaluate(reads, truths, baseline=baseline, by_name=True)
    if (counts := evaluation.summary["reads"]["reads"])["scored"] < counts["total"]:
        raise SystemExit(f"Not every read was scored: {counts}")
    return evaluation


def errors_in(reads: Any, truths: Any) -> int:
    """Returns the total errors of the reads against their molecules' truths."""
    return end_to_end(reads, truths).summary["reads"]["errors"]["errors"]
