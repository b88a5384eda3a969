"""Gives a column to each draft base and to each insertion that might be real, with the evidence on it."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, Int32, Int64, UInt8

from gatejax.consensus.hmm.edits import (
    ADDED,
    DELETE_BASE,
    INSERT_BASE,
    KINDS,
    REMOVED,
    UNSCORED,
    added_base,
)
from gatejax.consensus.hmm.evidence import Evidence
from gatejax.consensus.hmm.pileup import Pileup
from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled, widen
from gatejax.nn.gate.windows import GAP, SYMBOLS, UNLIKELY

_PLAUSIBLE = -11.0  # An insertion with better log-odds gets a column.
_MAX_INSERTION_COLUMNS = 5
# The log-odds, before any pass is seen, that one strand has a given edit and that the read should have had it too.
_HETERODUPLEX = -12.0


class Columns(NamedTuple):
    """A draft spaced out into columns, with the log-odds of gap, A, C, G and T in each.

    Draft base `j` owns columns `first[j] : first[j + 1]`: the insertions before it, then its own.
    """

    first: Int64[np.ndarray, "length+1"]
    symbol: UInt8[np.ndarray, "column"]  # The draft's base plus 1, or GAP in an insertion column.
    log_odds: Float32[np.ndarray, "column 5"]
    edit: Int32[np.ndarray, "column 5"]  # The edit whose scores to show for each symbol, or UNSCORED.
    error_probability: Float32[np.ndarray, "column"]  # The probability, by the evidence, that `symbol` is wrong.
    base_errors: Float32[np.ndarray, "length"]  # The sum of that over each base's columns.
    strand_errors: Float32[np.ndarray, "length"]  # The odds that the strands differ at each base, which are part of it.


def space(evidence: Evidence, pileup: Pileup, coverage: Int64[np.ndarray, "length"], share: float) -> Columns:
    """Spaces a draft into columns.

    An insertion gets columns if the evidence finds it plausible, or if more than a `share` of the passes show it.
    """
    draft, rows, scores, conflicts = evidence.paths.draft, evidence.rows, evidence.scores, evidence.conflicts
    first, scored = np.zeros(len(draft) + 1, np.int64), np.zeros(len(draft), bool)
    opened = np.zeros(len(draft), np.uint8)
    _supported_insertions(pileup.inserted, coverage, float(share), opened)
    _count_columns(rows, scores, conflicts, opened, first, scored)
    count = int(first[-1])
    columns = Columns(
        first,
        symbol=np.zeros(count, np.uint8),
        log_odds=np.full((count, SYMBOLS), UNLIKELY, np.float32),
        edit=np.full((count, SYMBOLS), UNSCORED, np.int32),
        error_probability=np.zeros(count, np.float32),
        base_errors=np.zeros(len(draft), np.float32),
        strand_errors=np.zeros(len(draft), np.float32),
    )
    _fill_columns(draft, rows, scores, conflicts, scored, *columns)
    return columns


@compiled
def _supported_insertions(
    inserted: UInt8[np.ndarray, "passes length"],
    coverage: Int64[np.ndarray, "length"],
    share: float,
    opened: UInt8[np.ndarray, "length"],
) -> None:
    """Gives `opened` the longest insertion before each base that more than a `share` of the passes reach."""
    for row in range(len(inserted)):
        for position in range(len(opened)):
            opened[position] += inserted[row, position] > 0
    for position in range(len(opened)):
        length, reaching = 0, widen(opened[position])
        while length < _MAX_INSERTION_COLUMNS and reaching > share * coverage[position]:
            length, reaching = length + 1, 0
            for row in range(len(inserted)):
                reaching += inserted[row, position] > length
        opened[position] = length


@compiled
def _count_columns(
    rows: Int32[np.ndarray, "length kind"],
    scores: Float32[np.ndarray, "edits"],
    conflicts: Float32[np.ndarray, "edits"],
    opened: UInt8[np.ndarray, "length"],
    first: Int64[np.ndarray, "length+1"],
    scored: Bool[np.ndarray, "length"],
) -> None:
    """Fills in each base's `first` column, and whether any edit at it is `scored`."""
    for position in range(len(rows)):
        insertions, edits = widen(opened[position]), 0
        for kind in range(KINDS):
            edits += rows[position, kind] != UNSCORED
        scored[position] = edits > 0
        for kind in range(KINDS if edits else 0):
            row, growth = rows[position, kind], ADDED[kind] - REMOVED[kind]
            if growth > insertions and row != UNSCORED:  # noqa: SIM102
                if scores[row] > _PLAUSIBLE or conflicts[row] + _HETERODUPLEX > _PLAUSIBLE:
                    insertions = growth
        first[position + 1] = first[position] + insertions + 1


@compiled
def _fill_columns(
    draft: Bases,
    rows: Int32[np.ndarray, "length kind"],
    scores: Float32[np.ndarray, "edits"],
    conflicts: Float32[np.ndarray, "edits"],
    scored: Bool[np.ndarray, "length"],
    first: Int64[np.ndarray, "length+1"],
    symbols: UInt8[np.ndarray, "column"],
    log_odds: Float32[np.ndarray, "column 5"],
    edit: Int32[np.ndarray, "column 5"],
    errors: Float32[np.ndarray, "column"],
    base_errors: Float32[np.ndarray, "length"],
    strand_errors: Float32[np.ndarray, "length"],
) -> None:
    """Fills in the fields of `Columns`. Until a column is done, `errors` holds its odds of being a heteroduplex's."""
    run_start = 0
    for position in range(len(draft)):
        base, base_column = draft[position], first[position + 1] - 1
        for kind in range(KINDS if scored[position] else 0):
            row = rows[position, kind]
            if row == UNSCORED:
                continue
            if conflicts[row] > 0:
                # Only one of a heteroduplex's two strands differs from the draft, so its odds reach 1 at most.
                odds = np.exp(min(conflicts[row] + _HETERODUPLEX, 0.0))
                errors[first[position] if ADDED[kind] > REMOVED[kind] else base_column] += odds
                strand_errors[position] += odds
            if ADDED[kind] - REMOVED[kind] > base_column - first[position]:
                continue
            for index in range(max(ADDED[kind], REMOVED[kind])):
                column = first[position + index + 1] - 1 if REMOVED[kind] else first[position] + index
                symbol = 1 + added_base(draft, position, kind, index) if ADDED[kind] else GAP
                if edit[column, symbol] == UNSCORED or scores[row] > log_odds[column, symbol]:
                    log_odds[column, symbol], edit[column, symbol] = min(max(scores[row], UNLIKELY), -UNLIKELY), row

        run_start = run_start if base == draft[run_start] else position
        symbols[base_column], edit[base_column, 1 + base] = 1 + base, rows[run_start, INSERT_BASE + base]
        if position > run_start and edit[base_column, GAP] == UNSCORED:
            edit[base_column, GAP] = rows[run_start, DELETE_BASE]
        for column in range(first[position], base_column + 1):
            for symbol in range(SYMBOLS):
                if log_odds[column, symbol] > UNLIKELY:
                    errors[column] += np.exp(log_odds[column, symbol])
            log_odds[column, symbols[column]] = 0
            errors[column] /= 1 + errors[column]
            base_errors[position] += errors[column]
