"""Scores a stream of reads into a table with a row for each."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int64

from gatejax.dna.sequences import UNKNOWN, encode
from gatejax.evaluation.calibration import error_of, quality_of
from gatejax.evaluation.clips import unaligned_bases
from gatejax.evaluation.concordance import operations_of
from gatejax.evaluation.placing import Placement, Placer, Status
from gatejax.evaluation.queries import Queries, Query
from gatejax.evaluation.reference import BASE, Reference, as_dna
from gatejax.evaluation.tally import BASES, CLASSES, COUNTS, LONGEST_RUN, QUALITIES, RUN_CALLS, Tally, tally
from gatejax.streaming.workers import ordered_map

STATUSES = list(Status)
# What is unknown is -1, or NaN.
ROW = np.dtype(
    [
        ("status", "u1"), ("length", "i4"), ("passes", "i4"), ("predicted_q", "f4"), ("predicted_errors", "f4"),
        ("contig", "i4"), ("start", "i8"), ("end", "i8"), ("reverse", "?"), ("clipped", "i4"), ("unaligned", "i4"),
        *((name, "i4") for name in COUNTS),
    ]
)  # fmt: skip
_BATCH_BASES, _BATCH_READS = 200_000, 200
_ERROR_OF_QUALITY = error_of(np.arange(QUALITIES))
_COMPLEMENTS = np.array([code if code & BASE >= UNKNOWN else code ^ 3 for code in range(256)], np.uint8)


@dataclass(repr=False)
class Scores:
    """A table with a row for each read, in input order. `scores["mismatches"]` is one of its columns."""

    names: list[str] = field(default_factory=list)
    table: np.ndarray = field(default_factory=lambda: np.zeros(0, ROW))
    by_quality: Int64[np.ndarray, "quality 2"] = field(default_factory=lambda: np.zeros((QUALITIES, 2), np.int64))
    by_run: Int64[np.ndarray, "length call"] = field(
        default_factory=lambda: np.zeros((LONGEST_RUN + 1, len(RUN_CALLS)), np.int64)
    )

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, column: str) -> Any:
        """Returns a column, stored or derived from others. A read that was not scored has no identity and no Q."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return _DERIVED[column](self) if column in _DERIVED else self.table[column]

    def sum(self, *columns: str) -> Int64[np.ndarray, "read"]:
        """Returns each read's total over some columns."""
        return sum((self[name] for name in columns), np.zeros(len(self), np.int64))

    def has(self, status: Status) -> Bool[np.ndarray, "read"]:
        """Returns whether each read has that status."""
        return self.table["status"] == STATUSES.index(status)

    def rows(self, which: np.ndarray | slice) -> "Scores":
        """Returns only these rows of the table, with no names."""
        return Scores(table=self.table[which])

    def __repr__(self) -> str:
        return f"<Scores of {len(self):,} reads>"


_DERIVED: dict[str, Callable[[Scores], Float[np.ndarray, "read"] | Int64[np.ndarray, "read"]]] = {
    "errors": lambda scores: scores.sum(*CLASSES),
    "insertions": lambda scores: scores.sum("homopolymer_insertions", "other_insertions"),
    "deletions": lambda scores: scores.sum("homopolymer_deletions", "other_deletions"),
    "columns": lambda scores: scores.sum("matches", "errors"),
    "scored_bases": lambda scores: scores.sum("matches", "mismatches", "insertions"),
    "true_bases": lambda scores: scores.sum("matches", "mismatches", "deletions"),
    # A read as a whole is also charged with its unaligned bases.
    "read_errors": lambda scores: scores.sum("errors", "unaligned"),
    "read_columns": lambda scores: scores.sum("columns", "unaligned"),
    "identity": lambda scores: scores["matches"] / scores["read_columns"],
    "q": lambda scores: (
        0 - 10 * np.log10(scores["read_errors"] / scores["read_columns"])
    ),  # Infinite for a perfect read.
}


def score_reads(
    queries: Queries, place: Placer, reference: Reference, threads: int, progress: Callable[[int], None]
) -> Scores:
    """Places every read on the reference and counts its errors, on several threads."""
    numbers = {name: number for number, name in enumerate(reference.contigs)}
    scores, rows = Scores(), bytearray()
    work = partial(_score_batch, queries.name, place, reference, numbers)
    with closing(ordered_map(work, _batches(queries.reads), threads)) as batches:
        for batch in batches:
            scores.names += batch.names
            rows += batch.table.tobytes()
            scores.by_quality += batch.by_quality
            scores.by_run += batch.by_run
            progress(len(scores.names))
    scores.table = np.frombuffer(rows, ROW)
    return scores


def _batches(reads: Iterable[Query]) -> Iterator[list[tuple[Query, bool]]]:
    """Yields batches of reads, each read with whether its name has come before."""
    batch, bases, seen = [], 0, set()
    for read in reads:
        batch.append((read, read.name in seen))
        seen.add(read.name)
        if (bases := bases + len(read.sequence)) >= _BATCH_BASES or len(batch) == _BATCH_READS:
            yield batch
            batch, bases = [], 0
    yield batch


def _score_batch(
    source: str, place: Placer, reference: Reference, numbers: dict[str, int], batch: list[tuple[Query, bool]]
) -> Scores:
    scores, rows = Scores([query.name for query, _ in batch]), []
    for query, repeated in batch:
        # Tools that have no qualities write zeros.
        qualities = query.qualities if query.qualities is not None and query.qualities.any() else None
        query = query._replace(sequence=as_dna(query.sequence, source, query.name), qualities=qualities)
        absent = Status.EMPTY if query.has_primary else Status.NO_PRIMARY
        found = Status.REPEATED if repeated else place(query) if query.sequence else absent
        known = -1 if query.passes is None or not 0 <= query.passes < 2**31 else query.passes, _predicted_q(query)
        if isinstance(found, Status):
            rows.append(
                (STATUSES.index(found), len(query.sequence), *known, np.nan, -1, -1, -1, 0, 0, 0, *[0] * len(COUNTS))
            )
            continue
        counts, by_quality, by_run = _tally(query, found, reference)
        scores.by_run += by_run
        if qualities is not None:
            scores.by_quality += by_quality
        predicted = np.nan if qualities is None else by_quality[:, BASES] @ _ERROR_OF_QUALITY
        status = Status.SCORED if by_quality[:, BASES].any() else Status.EXCLUDED
        length, where = len(query.sequence) + sum(found.hard_clipped), (found.start, found.end, found.reverse)
        is_scored, clipped = status == Status.SCORED, length - (found.last - found.first)
        counts = counts if is_scored else np.zeros_like(counts)
        clips = clipped, unaligned_bases(found, len(query.sequence), reference) if is_scored else 0
        rows.append((STATUSES.index(status), length, *known, predicted, numbers[found.contig], *where, *clips, *counts))
    scores.table = np.array(rows, ROW)
    return scores


def _predicted_q(query: Query) -> float:
    """Returns the Q that a read's base qualities predict, or else its `rq` tag, or else NaN."""
    if query.qualities is not None:
        return float(
            quality_of(np.bincount(query.qualities, minlength=QUALITIES) @ _ERROR_OF_QUALITY / len(query.qualities))
        )
    return float(quality_of(np.array(1 - query.rq))) if query.rq is not None and 0 < query.rq <= 1 else np.nan


def _tally(query: Query, found: Placement, reference: Reference) -> Tally:
    """Counts a read's errors in its own direction, so that the strand of the reference changes nothing."""
    aligned, truth = slice(found.first, found.last), reference.contigs[found.contig][found.start : found.end]
    read, cigar = encode(query.sequence[aligned]), np.ascontiguousarray(found.cigar[:: -1 if found.reverse else 1])
    truth = _COMPLEMENTS[truth[::-1]] if found.reverse else truth
    qualities = np.zeros(len(read), np.uint8) if query.qualities is None else query.qualities[aligned].copy()
    return tally(operations_of(cigar, read, truth & BASE), read, qualities, truth)
