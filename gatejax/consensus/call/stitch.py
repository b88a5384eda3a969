"""Joins the network's windows and the columns between them into one read."""

import numpy as np
from jaxtyping import Float32, Int64, UInt8

from gatejax.consensus.call.columns import Columns
from gatejax.consensus.call.qualities import MAX_QUALITY, PATCHED, Calls, Source, read_quality
from gatejax.consensus.call.windows import Spaced
from gatejax.consensus.hmm.patches import charge
from gatejax.consensus.molecule import END, START
from gatejax.dna.sequences import UNKNOWN, Bases, decode
from gatejax.evaluation.calibration import quality_of
from gatejax.evaluation.concordance import compare
from gatejax.kernels.compiled import compiled, widen
from gatejax.nn.gate.windows import GAP, SYMBOLS

_UNSEEN_ERROR = 0.1  # For a base that no pass covers: a single pass's error rate.
_NETWORK = int(Source.NETWORK)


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
    room = len(columns.symbol) + probabilities.shape[0] * probabilities.shape[1]
    by_base = [np.empty(room, kind) for kind in (np.uint8, np.float32, np.uint8, np.int64, np.int64)]
    count = _stitch(columns, spaced.coverage, ranges, probabilities, int(between), *by_base)
    bases, errors, sources, coverage, places = (values[:count] for values in by_base)
    ambiguity = np.zeros(count)
    for start, end, expected, difference in spaced.evidence.uncertainties:
        first, last = np.searchsorted(places, [start, end])
        if difference:  # Any place in a repeat would do for the site, so both of its ends are marked.
            for position in (first, last):
                charge(ambiguity, position, expected / 2)
        else:
            ambiguity[first:last] += expected / max(last - first, 1)
    differences = [stretch.difference for stretch in spaced.evidence.uncertainties]
    differences += [patch.difference for patch in spaced.evidence.patches]
    calls = Calls(bases, quality_of(errors), sources, coverage, ambiguity, max(differences, default=0))
    return _patched(calls, places, spaced) if spaced.evidence.patches else calls


def _patched(calls: Calls, places: Int64[np.ndarray, "length"], spaced: Spaced) -> Calls:
    """Puts each patch in place of the bases that came from its stretch of the draft."""
    parts, done = [], 0
    by_base = calls.bases, calls.raw, calls.source, calls.coverage, calls.ambiguity
    for patch in spaced.evidence.patches:
        first, last = np.searchsorted(places, [patch.start, patch.end])
        size, coverage = len(patch.bases), spaced.coverage[patch.start : patch.end].min()
        ambiguity = patch.ambiguity + calls.ambiguity[first:last].sum() / max(size, 1)
        patched = [
            patch.bases,
            quality_of(patch.errors).astype(np.float32),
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
    columns: Columns,
    draft_coverage: Int64[np.ndarray, "length"],
    ranges: Int64[np.ndarray, "windows 2"],
    probabilities: Float32[np.ndarray, "windows column 5"],
    between: int,
    bases: UInt8[np.ndarray, "room"],
    errors: Float32[np.ndarray, "room"],
    sources: UInt8[np.ndarray, "room"],
    coverage: Int64[np.ndarray, "room"],
    places: Int64[np.ndarray, "room"],
) -> int:
    """Fills in each base, its error probability, source, coverage and place in the draft. Returns their number.

    The error probability of a column that is called a gap goes to the next base, or deletions would cost no quality.
    """
    first, symbols, column_errors = columns.first, columns.symbol, columns.error_probability
    count = position = window = 0
    carried = 0.0
    while position < len(draft_coverage):
        in_window = window < len(ranges) and position == ranges[window, START]
        origin, end = first[position], ranges[window, END] if in_window else position + 1
        for offset in range(probabilities.shape[1] if in_window else first[end] - origin):
            if in_window:
                position += position + 1 < end and origin + offset == first[position + 1]
                symbol = GAP
                for other in range(1, SYMBOLS):
                    if probabilities[window, offset, other] > probabilities[window, offset, symbol]:
                        symbol = other
                carried += 1.0 - probabilities[window, offset, symbol]
            else:
                symbol = widen(symbols[origin + offset])
                carried += column_errors[origin + offset] if draft_coverage[position] else _UNSEEN_ERROR
            if symbol != GAP:
                bases[count], errors[count] = symbol - 1, min(carried, 1.0)
                sources[count], coverage[count] = _NETWORK if in_window else between, draft_coverage[position]
                places[count], count, carried = position, count + 1, 0.0
        position, window = end, window + in_window
    if count:
        errors[count - 1] = min(errors[count - 1] + carried, 1.0)
    return count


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
