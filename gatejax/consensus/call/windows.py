"""Cuts the parts of a draft that may be wrong into the windows that GATE reads, for polishing and for training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float32, Int64

from gatejax.consensus.call.columns import Columns, space, supported_insertions
from gatejax.consensus.draft.refining import gather_evidence
from gatejax.consensus.hmm.edits import UNSCORED
from gatejax.consensus.hmm.error_model import ErrorModel
from gatejax.consensus.hmm.evidence import Evidence, no_evidence
from gatejax.consensus.hmm.paths import Paths, best_passes, coverage_of, lay_out
from gatejax.consensus.hmm.pileup import Pileup, base_at, index_of, pile_up
from gatejax.consensus.molecule import END, START, Pass
from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled, indices_of, widen
from gatejax.nn.gate.config import GateConfig
from gatejax.nn.gate.windows import ABSENT, FORWARD, GAP, NO_PASS, REVERSE, SYMBOLS, UNLIKELY, VOTE_UNIT, Windows

# Raise this when a change alters what a trained network reads. Models and datasets record it, and newer ones are
# refused. Version 2 adds strand conflict, which the network computes from what version 1 already stored.
FEATURES_VERSION = 2
# Fewer passes than this cannot overrule a draft, so they get no windows.
LEAST_COVERAGE = 3


@dataclass(frozen=True)
class FeatureSettings:
    """The settings that decide which columns and windows a model sees. They are stored with it."""

    insertion_share: float  # An insertion that more than this share of the passes show gets a column.
    skip_below: float  # Bases with an error probability up to this need no window. Without evidence, all need one.


@dataclass(frozen=True)
class Spaced:
    """A refined draft and its passes, spaced into columns and ready to be cut into windows."""

    evidence: Evidence
    coverage: Int64[np.ndarray, "length"]
    pileup: Pileup
    columns: Columns


def space_molecule(
    draft: Bases,
    passes: Sequence[Pass],
    prior: ErrorModel | None,
    settings: FeatureSettings,
    max_passes: int,
    is_polished: bool = False,
) -> Spaced:
    """Refines a draft by the evidence of its passes, and spaces it into columns.

    With no `prior`, there is no evidence, and the passes are spaced against the draft as it came.
    """
    passes = best_passes(passes, max_passes)
    if prior is None:
        evidence = no_evidence(lay_out(draft, passes)[0])
    else:
        evidence = gather_evidence(draft, passes, prior, is_polished=is_polished)
    pileup, coverage = pile_up(evidence.paths), coverage_of(evidence.paths)
    opened = supported_insertions(pileup, coverage, settings.insertion_share)
    return Spaced(evidence, coverage, pileup, space(evidence, opened))


def place_windows(spaced: Spaced, config: GateConfig, settings: FeatureSettings) -> Int64[np.ndarray, "windows 2"]:
    """Returns disjoint ranges of the draft, in order, that hold each unsure base outside the patches."""
    errors = np.add.reduceat(spaced.columns.error_probability, spaced.columns.first[:-1])
    needed = (spaced.coverage >= LEAST_COVERAGE) & ((errors > settings.skip_below) | (not config.evidence))
    patched = np.zeros(len(errors), bool)
    for patch in spaced.evidence.patches:
        patched[patch.start : patch.end] = True
    return _place(spaced.evidence.paths.draft, spaced.columns.first, errors, needed & ~patched, patched, config.columns)


@compiled
def _place(
    draft: Bases,
    first: Int64[np.ndarray, "length+1"],
    errors: Float32[np.ndarray, "length"],
    needed: Bool[np.ndarray, "length"],
    patched: Bool[np.ndarray, "length"],
    width: int,
) -> Int64[np.ndarray, "windows 2"]:
    """Covers the `needed` positions with ranges of at most `width` columns, none of which enters a patch."""
    ranges, count, end = np.empty((len(draft), 2), np.int64), 0, 0
    for position in indices_of(needed):
        if position < end:
            continue
        start = position
        while start > end and not patched[start - 1] and first[position + 1] - first[start - 1] <= width // 3:
            start -= 1
        end = position + 1
        while end < len(draft) and not patched[end] and first[end + 1] - first[start] <= width:
            end += 1
        # A cut hides each side from the other, so it steps back from likely errors and out of homopolymers.
        least, longest, is_last = np.inf, end, end == len(draft) or patched[end]
        for cut in range(longest, longest if is_last else max(position, longest - width // 3), -1):
            cost = 0.002 * (longest - cut) + 0.03 * (draft[cut - 1] == draft[cut])
            for near in range(max(cut - 5, 0), min(cut + 4, len(draft))):
                cost += np.sqrt(errors[near]) / (1 + abs(near + 1 - cut))
            if cost < least:
                least, end = cost, cut
        ranges[count] = start, end
        count += 1
    return ranges[:count].copy()


def blank_windows(count: int, passes: int, width: int) -> Windows:
    """Returns `count` windows of `passes` rows and `width` columns that hold only padding."""
    rows = count, passes, width
    evidence = np.full((count, width, SYMBOLS), UNLIKELY, np.float32)
    evidence[..., GAP] = 0
    return Windows(
        bases=np.full(rows, ABSENT, np.uint8),
        pw=np.zeros(rows, np.uint8),
        ip=np.zeros(rows, np.uint8),
        strand=np.full((count, passes), NO_PASS, np.uint8),
        draft=np.full((count, width), ABSENT, np.uint8),
        sn=np.zeros((count, 4), np.float32),
        hidden=np.zeros(rows, np.uint8),
        habits=np.zeros((count, passes, 4), np.float32),
        evidence=evidence,
        votes=np.zeros((*rows, SYMBOLS), np.int8),
    )


def cut_windows(
    spaced: Spaced, ranges: Int64[np.ndarray, "windows 2"], sn: Sequence[float], width: int, rows: int = 0
) -> Windows:
    """Returns a window of `width` columns for each range of the draft, with a row for each pass, or with `rows`."""
    paths = spaced.evidence.paths
    windows = blank_windows(len(ranges), rows or len(paths.reverse), width)
    windows.sn[:] = sn
    _cut(paths, spaced.evidence.llrs, spaced.pileup, spaced.columns, ranges, windows)
    return windows


@compiled
def _cut(
    paths: Paths,
    llrs: Float32[np.ndarray, "passes edits"],
    pileup: Pileup,
    columns: Columns,
    ranges: Int64[np.ndarray, "windows 2"],
    out: Windows,
) -> None:
    """Copies the passes and the evidence over each range into the blank windows `out`."""
    first, observations = columns.first, paths.observations
    for window, (start, end) in enumerate(ranges):
        origin, size = first[start], first[end] - first[start]
        out.draft[window, :size] = columns.symbol[origin : origin + size]
        out.evidence[window, :size] = columns.log_odds[origin : origin + size]
        for row, reverse in enumerate(paths.reverse):
            covered = range(max(start, pileup.spans[row, START]), min(end, pileup.spans[row, END]))
            if len(covered):
                out.strand[window, row], out.habits[window, row] = REVERSE if reverse else FORWARD, pileup.habits[row]
            for position in covered:
                inserted, opened = widen(pileup.inserted[row, position]), first[position + 1] - first[position] - 1
                for slot in range(opened + 1):
                    column = first[position] + slot
                    at = window, row, column - origin
                    shown = not pileup.missing[row, position] if slot == opened else slot < inserted
                    cursor = pileup.cursor[row, position] + (0 if slot == opened else slot - inserted)
                    out.bases[at] = 1 + base_at(observations, cursor, reverse) if shown else GAP
                    if shown:
                        out.pw[at], out.ip[at] = (
                            paths.pw[index_of(cursor, reverse)],
                            paths.ip[index_of(cursor, reverse)],
                        )
                    out.hidden[at] = max(inserted - opened, 0) if slot == opened else 0
                    for symbol in range(SYMBOLS):
                        if columns.edit[column, symbol] != UNSCORED:
                            out.votes[(*at, symbol)] = np.rint(llrs[row, columns.edit[column, symbol]] / VOTE_UNIT)
