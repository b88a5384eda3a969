"""Gives a column to each draft base and to each insertion that might be real, with the evidence on it."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int32, Int64, UInt8

from gatejax.consensus.hmm.edits import (
    ADDED,
    COPY_UNIT,
    DELETE_BASE,
    DROP_UNIT,
    INSERT_BASE,
    KINDS,
    REMOVED,
    SUBSTITUTE,
    UNSCORED,
    added_base,
)
from gatejax.consensus.hmm.evidence import Evidence
from gatejax.consensus.hmm.pileup import Pileup
from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled, indices_of, inlined, widen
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


def space(evidence: Evidence, opened: UInt8[np.ndarray, "length"]) -> Columns:
    """Spaces a draft into columns. `opened` asks for insertion columns besides those that the evidence suggests."""
    conflicts = evidence.conflicts
    # Only one of a heteroduplex's two strands differs from the draft, so its odds of being wrong reach 1 at most.
    strand_odds = np.where(conflicts > 0, np.exp(np.minimum(conflicts + _HETERODUPLEX, 0)), np.float32(0))
    return _space(evidence.paths.draft, evidence.rows, evidence.scores, strand_odds, opened)


def supported_insertions(
    pileup: Pileup, coverage: Int64[np.ndarray, "length"], share: float
) -> UInt8[np.ndarray, "length"]:
    """Returns the longest insertion before each base that more than a `share` of the passes reach."""
    opened = np.zeros(len(coverage), np.uint8)
    for length in range(1, _MAX_INSERTION_COLUMNS + 1):
        opened += (pileup.inserted >= length).sum(0, dtype=np.uint8) > share * coverage
    return opened


@inlined
def _offer(columns: Columns, column: int, symbol: int, row: int, score: float) -> None:
    """Gives a column's symbol the score of edit `row`, unless another edit gave it a better one."""
    if columns.edit[column, symbol] == UNSCORED or score > columns.log_odds[column, symbol]:
        columns.log_odds[column, symbol], columns.edit[column, symbol] = min(max(score, UNLIKELY), -UNLIKELY), row


@compiled
def _space(
    draft: Bases,
    rows: Int32[np.ndarray, "length kind"],
    scores: Float32[np.ndarray, "edits"],
    strand_odds: Float32[np.ndarray, "edits"],
    opened: UInt8[np.ndarray, "length"],
) -> Columns:
    first, scored = np.zeros(len(draft) + 1, np.int64), np.zeros(len(draft), np.bool_)
    for position in range(len(draft)):
        insertions = widen(opened[position])
        for kind in range(KINDS):
            if rows[position, kind] != UNSCORED:
                scored[position] = True
                row = rows[position, kind]
                if scores[row] > _PLAUSIBLE or strand_odds[row] > np.exp(_PLAUSIBLE):
                    insertions = max(insertions, ADDED[kind] - REMOVED[kind])
        first[position + 1] = first[position] + insertions + 1
    count = first[-1]
    log_odds, edit = np.full((count, SYMBOLS), UNLIKELY, np.float32), np.full((count, SYMBOLS), UNSCORED, np.int32)
    columns = Columns(first, np.zeros(count, np.uint8), log_odds, edit, np.zeros(count, np.float32))
    odds = np.zeros(count)

    for position in indices_of(scored):
        base_column = first[position + 1] - 1
        for kind in range(KINDS):
            row = rows[position, kind]
            if row == UNSCORED:
                continue
            odds[first[position] if ADDED[kind] > REMOVED[kind] else base_column] += strand_odds[row]
            if kind == DELETE_BASE or DROP_UNIT <= kind < COPY_UNIT:
                for removed in range(REMOVED[kind]):
                    _offer(columns, first[position + removed + 1] - 1, GAP, row, scores[row])
            elif kind < INSERT_BASE:
                _offer(columns, base_column, 1 + kind - SUBSTITUTE, row, scores[row])
            elif base_column - first[position] >= ADDED[kind]:
                for added in range(ADDED[kind]):
                    _offer(
                        columns, first[position] + added, 1 + added_base(draft, position, kind, added), row, scores[row]
                    )

    run_start = 0
    for position, base in enumerate(draft):
        base_column = first[position + 1] - 1
        run_start = run_start if base == draft[run_start] else position
        columns.symbol[base_column], edit[base_column, 1 + base] = 1 + base, rows[run_start, INSERT_BASE + base]
        if position > run_start and edit[base_column, GAP] == UNSCORED:
            edit[base_column, GAP] = rows[run_start, DELETE_BASE]
    for column in range(count):
        for symbol in range(SYMBOLS):
            if log_odds[column, symbol] > UNLIKELY:
                odds[column] += np.exp(log_odds[column, symbol])
        log_odds[column, columns.symbol[column]], columns.error_probability[column] = (
            0,
            odds[column] / (1 + odds[column]),
        )
    return columns
