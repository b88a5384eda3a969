"""Finds and applies edits of several bases at once, which the passes themselves propose.

A draft that lacks one unit of a short repeat can be a local optimum: every single step towards the truth makes it
worse. But some pass reads the place without error, so each pass's own version of a short stretch is scored.
"""

import numpy as np
from jaxtyping import Bool, Int64

from gatejax.consensus.hmm.edit_scores import score_edits
from gatejax.consensus.hmm.edits import Replacements, edited_draft, repeats_round
from gatejax.consensus.hmm.error_model import ErrorModel, strand_contexts
from gatejax.consensus.hmm.forward_backward import MAX_COLUMNS, weights_of
from gatejax.consensus.hmm.paths import MAX_INSERTION, Paths, coverage_of, draft_spans
from gatejax.consensus.hmm.pileup import base_at
from gatejax.consensus.molecule import END, START
from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled, inlined, unsigned, widen

_WIDTH, _STRIDE = 10, 3  # Of the stretches. With a pass's insertions, one must fit in `MAX_ADDED` bases.
_PASSES_A_SUPPORTER = 24  # With fewer passes than this, one is enough to propose an edit.
_HOPELESS = -13.0  # More than two passes can take away.
_LEAST_GAIN = 0.5
_SPACING = 12
# A proposal is packed in one integer, so that equal ones can be counted. Its bases take the lowest bits.
_ADDED_SHIFT, _REMOVED_SHIFT, _POSITION_SHIFT, _LENGTH_MASK = 32, 37, 42, 31


def apply_multi_base_edits(paths: Paths, model: ErrorModel, frozen: Bool[np.ndarray, "length"]) -> tuple[Bases, int]:
    """Returns the draft with the winning proposals applied, and their number.

    No edit starts at a `frozen` base.
    """
    draft = paths.draft
    if not len(proposals := _proposals(paths, draft_spans(paths))):
        return draft, 0
    keys, support = np.unique(proposals, return_counts=True)
    edits = Replacements(
        position=keys >> _POSITION_SHIFT,
        removed=keys >> _REMOVED_SHIFT & _LENGTH_MASK,
        added=keys >> _ADDED_SHIFT & _LENGTH_MASK,
        packed=keys & 2**_ADDED_SHIFT - 1,
    )
    edits = edits.only((support > coverage_of(paths)[edits.position] / _PASSES_A_SUPPORTER) & ~frozen[edits.position])
    llrs = score_edits(paths, strand_contexts(draft), weights_of(model), edits, _HOPELESS)
    gains = llrs.sum(0) + np.log(4) * (edits.removed - edits.added)
    taken, winners, gaining = np.zeros(len(draft), bool), [], np.flatnonzero(gains > _LEAST_GAIN)
    for index in gaining[np.argsort(-gains[gaining], kind="stable")].tolist():
        position, removed = int(edits.position[index]), int(edits.removed[index])
        if not taken[position : position + removed + 1].any():
            start, end = repeats_round(draft, position, position, MAX_COLUMNS)
            taken[max(start - _SPACING - removed, 0) : end + _SPACING + removed] = True
            winners.append(index)
    return edited_draft(draft, edits.only(np.array(sorted(winners), np.int64)))[0], len(winners)


@inlined
def _cursor(paths: Paths, row: int, position: int) -> int:
    """Returns a pass's cursor at a draft position, as `Pileup` has it but with gaps where the path put them."""
    if paths.reverse[row]:
        return -widen(paths.entry[row, unsigned(len(paths.draft) - position)])
    return widen(paths.entry[row, unsigned(position + 1)]) - 1 + paths.deleted[row, unsigned(position)]


@compiled
def _proposals(paths: Paths, spans: Int64[np.ndarray, "passes 2"]) -> Int64[np.ndarray, "proposals"]:
    """Returns what each pass shows in place of each stretch, where that differs by several bases, packed."""
    draft, observations = paths.draft, paths.observations
    keys, count = np.empty(len(paths.reverse) * (len(draft) // _STRIDE + 1), np.int64), 0
    for row in range(len(paths.reverse)):
        reverse, first_of_pass = paths.reverse[row], count
        for start in range(spans[row, START] + 1, spans[row, END] - _WIDTH - 1, _STRIDE):
            end = start + _WIDTH
            first, last = _cursor(paths, row, start), _cursor(paths, row, end)
            if abs(last - first - _WIDTH) > MAX_INSERTION:
                continue
            while start < end and first < last and draft[end - 1] == base_at(observations, last - 1, reverse):
                end, last = end - 1, last - 1
            while start < end and first < last and draft[start] == base_at(observations, first, reverse):
                start, first = start + 1, first + 1
            removed, added, packed = end - start, last - first, 0
            if max(removed, added) < 2:
                continue
            for at in range(added):
                packed |= widen(base_at(observations, first + at, reverse)) << 2 * at
            # An insertion or a deletion moves to the left end of its repeat, so that passes can agree on it.
            while start > 1 and not added and draft[start - 1] == draft[start + removed - 1]:
                start -= 1
            while start > 1 and not removed and draft[start - 1] == packed >> 2 * (added - 1):
                start, packed = start - 1, (packed << 2 | draft[start - 1]) & 4**added - 1
            key = start << _POSITION_SHIFT | removed << _REMOVED_SHIFT | added << _ADDED_SHIFT | packed
            repeated = False
            for earlier in range(max(first_of_pass, count - 4), count):
                repeated |= keys[earlier] == key
            keys[count], count = key, count + (not repeated)
    return keys[:count]
