"""Joins the network's windows and the columns between them into one read."""

import numpy as np
from jaxtyping import Float32, Int64, UInt8

from gatejax.consensus.call.qualities import MAX_QUALITY, PATCHED, Calls, Source, read_quality
from gatejax.consensus.call.windows import Spaced
from gatejax.consensus.hmm.patches import charge
from gatejax.consensus.molecule import END, START
from gatejax.dna.sequences import UNKNOWN, Bases, decode
from gatejax.evaluation.calibration import quality_of
from gatejax.evaluation.concordance import compare
from gatejax.kernels.compiled import compiled, widen

_UNSEEN_ERROR = 0.1  # For a base that no pass covers: a single pass's error rate.


def stitch(
    spaced: Spaced,
    ranges: Int64[np.ndarray, "windows 2"],
    probabilities: Float32[np.ndarray, "windows column 5"],
    between: Source,
) -> Calls:
    """Joins the network's `probabilities` over the `ranges`, the other columns and the patches into a read.

    `between` is the source that columns outside the windows are put down to.
    """
    columns = spaced.columns
    coverage = np.repeat(spaced.coverage, np.diff(columns.first))
    column_errors = np.where(coverage > 0, columns.error_probability, np.float32(_UNSEEN_ERROR))
    bases, errors, from_network, places = _stitch(columns.symbol, column_errors, columns.first[ranges], probabilities)
    sources, ambiguity = np.where(from_network, Source.NETWORK, between).astype(np.uint8), np.zeros(len(bases))
    for start, end, expected, difference in spaced.evidence.uncertainties:
        first, last = np.searchsorted(places, columns.first[[start, end]])
        if difference:  # Any place in a repeat would do for the site, so both of its ends are marked.
            for position in (first, last):
                charge(ambiguity, position, expected / 2)
        else:
            ambiguity[first:last] += expected / max(last - first, 1)
    differences = [stretch.difference for stretch in spaced.evidence.uncertainties]
    differences += [patch.difference for patch in spaced.evidence.patches]
    calls = Calls(bases, quality_of(errors), sources, coverage[places], ambiguity, max(differences, default=0))
    return _patched(calls, places, spaced) if spaced.evidence.patches else calls


def _patched(calls: Calls, places: Int64[np.ndarray, "length"], spaced: Spaced) -> Calls:
    """Puts each patch in place of the bases that came from its columns."""
    parts, done = [], 0
    by_base = calls.bases, calls.raw, calls.source, calls.coverage, calls.ambiguity
    for patch in spaced.evidence.patches:
        first, last = np.searchsorted(places, spaced.columns.first[[patch.start, patch.end]])
        size, coverage = len(patch.bases), spaced.coverage[patch.start : patch.end].min()
        ambiguity = patch.ambiguity + calls.ambiguity[first:last].sum() / max(size, 1)
        patched = [
            patch.bases,
            quality_of(patch.errors),
            np.full(size, PATCHED, np.uint8),
            np.full(size, coverage),
            ambiguity,
        ]
        parts += [[values[done:first] for values in by_base], patched]
        done = last
    parts.append([values[done:] for values in by_base])
    bases, raw, sources, coverage, ambiguity = map(np.concatenate, zip(*parts, strict=True))
    return Calls(bases, raw, sources, coverage, ambiguity, calls.strand_difference)


@compiled
def _stitch(
    symbols: UInt8[np.ndarray, "column"],
    column_errors: Float32[np.ndarray, "column"],
    ranges: Int64[np.ndarray, "windows 2"],
    probabilities: Float32[np.ndarray, "windows window_column 5"],
) -> tuple[Bases, Float32[np.ndarray, "length"], UInt8[np.ndarray, "length"], Int64[np.ndarray, "length"]]:
    """Returns the bases, their error probabilities, whether the network called each, and the column of each.

    The error probability of a column that is called a gap goes to the next base, or deletions would cost no quality.
    """
    room = len(symbols) + probabilities.shape[0] * probabilities.shape[1]
    bases, errors = np.empty(room, np.uint8), np.empty(room, np.float32)
    from_network, places = np.empty(room, np.uint8), np.empty(room, np.int64)
    count = column = window = 0
    carried = 0.0
    while column < len(symbols):
        in_window = window < len(ranges) and column == ranges[window, START]
        end = ranges[window, END] if in_window else column + 1
        for offset in range(probabilities.shape[1] if in_window else 1):
            symbol, error = widen(symbols[column]), np.float64(column_errors[column])
            if in_window:
                symbol = probabilities[window, offset].argmax()
                error = 1.0 - probabilities[window, offset, symbol]
            carried += error
            if symbol:
                bases[count], errors[count], from_network[count] = symbol - 1, min(carried, 1.0), in_window
                places[count], count, carried = min(column + offset, end - 1), count + 1, 0.0
        column, window = end, window + in_window
    if count:
        errors[count - 1] = min(errors[count - 1] + carried, 1.0)
    return bases[:count], errors[:count], from_network[:count], places[:count]


def restore_draft(
    calls: Calls,
    qualities: UInt8[np.ndarray, "length"],
    draft: Bases,
    draft_qualities: UInt8[np.ndarray, "draft_length"] | None,
    least_coverage: int,
) -> tuple[Bases, UInt8[np.ndarray, "new_length"]]:
    """Puts the draft back wherever fewer passes than `least_coverage` reach.

    Those stretches get the draft's qualities or, if it has none, the mean of ours. An unknown base stays unknown
    only where no pass shows it.
    """
    thin = calls.coverage < least_coverage
    if not thin.any():
        return calls.bases, qualities
    offsets = compare(decode(calls.bases), decode(draft)).truth_offsets()
    edges = [0, *(np.flatnonzero(np.diff(thin)) + 1), len(thin)]
    pieces = []
    for start, end in zip(edges[:-1], edges[1:], strict=True):  # noqa: RUF007
        if not thin[start]:
            pieces.append(np.stack([calls.bases[start:end], qualities[start:end]]))
            continue
        old = slice(offsets[start], offsets[end])
        old_qualities = (
            np.uint8(read_quality(qualities[start:end])) if draft_qualities is None else draft_qualities[old]
        )
        piece = np.stack(np.broadcast_arrays(draft[old], np.minimum(old_qualities, MAX_QUALITY)))
        for at in np.flatnonzero(draft[old] == UNKNOWN):
            called = min(np.searchsorted(offsets, old.start + at, side="right") - 1, end - 1)
            piece[:, at] = (calls.bases[called], qualities[called]) if calls.coverage[called] else (UNKNOWN, 0)
        pieces.append(piece)
    bases, restored = np.concatenate(pieces, axis=1)
    return bases, restored
