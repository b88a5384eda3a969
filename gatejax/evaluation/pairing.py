"""Pairs each read with the baseline's read of the same molecule and strand."""

import numpy as np
from jaxtyping import Int64

from gatejax.evaluation.placing import Status
from gatejax.evaluation.queries import molecule_key, other_strand_key
from gatejax.evaluation.scores import Scores


def pair(reads: Scores, baseline: Scores) -> tuple[Int64[np.ndarray, "pair"], Int64[np.ndarray, "pair"]]:
    """Returns the rows of the molecules that are scored in both, in the order of `reads`.

    Which strand is `/fwd` is each tool's own choice. So a molecule's labels are exchanged if that pairs more reads that
    lie on one strand of the reference.
    """
    ours, theirs = _rows_by_key(reads), _rows_by_key(baseline)

    def agreement(key: str, other_key: str) -> int:
        """1 for reads on one strand of a contig, -1 for reads on its two strands, and 0 if there is no telling."""
        if key not in ours or other_key not in theirs:
            return 0
        read, other = reads.table[ours[key]], baseline.table[theirs[other_key]]
        return 0 if read["contig"] != other["contig"] else 1 if read["reverse"] == other["reverse"] else -1

    def partner(key: str) -> int:
        if (twin := other_strand_key(key)) == key:
            return theirs.get(key, -1)
        is_exchanged = agreement(key, twin) + agreement(twin, key) > agreement(key, key) + agreement(twin, twin)
        return theirs.get(twin if is_exchanged else key, -1)

    read_rows, partners = (np.fromiter(rows, np.int64, len(ours)) for rows in (ours.values(), map(partner, ours)))
    return read_rows[partners >= 0], partners[partners >= 0]


def _rows_by_key(scores: Scores) -> dict[str, int]:
    """Returns the first scored row of each molecule, or of each of its strands."""
    rows: dict[str, int] = {}
    for row in np.flatnonzero(scores.has(Status.SCORED)).tolist():
        rows.setdefault(molecule_key(scores.names[row]), row)
    return rows
