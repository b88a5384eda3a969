"""Moves a read's base modification calls (SAM's `MM`, `ML` and `MN` tags) to a new version of its sequence."""

import re
from array import array
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int64, UInt8

from gatejax.consensus.molecule import Draft
from gatejax.dna.sequences import Bases, decode, encode, reverse_complement
from gatejax.evaluation.concordance import DELETION, INSERTION, SAME, compare
from gatejax.io.tags import Tag

MODIFICATION_TAGS = frozenset(["MM", "ML", "MN", "Mm", "Ml"])
_ENTRY = re.compile(r"([ACGTUN])([-+])([A-Za-z]+|[0-9]+)([.?]?)((?:,[0-9]{1,9})*)")
_COMPLEMENT = str.maketrans("ACGTU+-", "TGCAA-+")
_C, _G = encode("CG")


class _Calls(NamedTuple):
    """One entry of `MM`, with its part of `ML`."""

    base: str  # On the read's own strand. N stands for any.
    strand: str  # "-" if it is the base opposite that is modified.
    codes: str  # One letter for each modification, or one ChEBI number.
    mode: str  # "?" if a base that is not listed is unknown. Otherwise it is unmodified.
    positions: Int64[np.ndarray, "calls"]
    probabilities: UInt8[np.ndarray, "calls codes"] | None  # `ML` is optional.


def modification_tags(draft: Draft, sequence: str, reverse: bool = False) -> list[Tag]:
    """Returns the draft's `MM`, `ML` and `MN` for the bases that `sequence` keeps.

    It returns no tags if the draft has none, or none that fit its bases.

    `reverse` says that `sequence` is a version of the draft's other strand.
    """
    if not (sequence and draft.sequence) or (parsed := _parse(draft)) is None:
        return []
    old, new = encode(draft.sequence), encode(sequence)
    if reverse:
        old, parsed = reverse_complement(old), [_flipped(calls, len(old)) for calls in parsed]
    origins = {strand: _origins(old, new, strand) for strand in {calls.strand for calls in parsed}}
    moved = [_moved(calls, old, new, origins[calls.strand]) for calls in parsed]
    tags: list[Tag] = [("MM", "".join(_entry(calls, new) for calls in moved), "Z")]
    if draft.tag("ML", draft.tag("Ml")) is not None:
        scaled = b"".join(calls.probabilities.tobytes() for calls in moved if calls.probabilities is not None)
        tags.append(("ML", array("B", scaled), None))
    return [*tags, ("MN", len(new), "i")]


def _parse(draft: Draft) -> list[_Calls] | None:
    """Returns the entries of a draft's tags, or None if they are absent, malformed or made for another sequence."""
    text, scaled = draft.tag("MM", draft.tag("Mm")), draft.tag("ML", draft.tag("Ml"))
    if not isinstance(text, str) or draft.tag("MN", len(draft.sequence)) != len(draft.sequence):
        return None
    if scaled is not None and not (isinstance(scaled, array) and scaled.typecode == "B"):
        return None
    bases, parsed, used = encode(draft.sequence), [], 0
    for entry in text.removesuffix(";").split(";") if text else []:
        if not (found := _ENTRY.fullmatch(entry)):
            return None
        base, strand, codes, mode, skips = found.groups()
        ranks = np.cumsum(np.array(skips.split(",")[1:], np.int64) + 1) - 1
        sites, width = _sites(bases, base), 1 if codes.isdigit() else len(codes)
        first, used = used, used + len(ranks) * width
        if (ranks >= len(sites)).any() or (scaled is not None and used > len(scaled)):
            return None
        probabilities = None if scaled is None else np.array(scaled[first:used], np.uint8).reshape(-1, width)
        parsed.append(_Calls(base, strand, codes, mode, sites[ranks], probabilities))
    return parsed if scaled is None or used == len(scaled) else None


def _sites(bases: Bases, base: str) -> Int64[np.ndarray, "sites"]:
    """Returns the positions that an entry for this base counts."""
    return np.arange(len(bases)) if base == "N" else np.flatnonzero(bases == encode(base.replace("U", "T")))


def _flipped(calls: _Calls, length: int) -> _Calls:
    """Returns the same calls, as the other strand of a read of `length` bases would list them."""
    base, strand = calls.base.translate(_COMPLEMENT), calls.strand.translate(_COMPLEMENT)
    probabilities = None if calls.probabilities is None else calls.probabilities[::-1]
    return _Calls(base, strand, calls.codes, calls.mode, length - 1 - calls.positions[::-1], probabilities)


def _origins(old: Bases, new: Bases, strand: str) -> Int64[np.ndarray, "new_length"]:
    """Returns the old position of each new base, or -1 if it was changed or added.

    Gaps go to the 5' end of a run on the modified strand, so that a run of Cs keeps the one before the G.
    """
    if strand == "-":
        mirrored = _origins(reverse_complement(old), reverse_complement(new), "+")[::-1]
        return np.where(mirrored < 0, -1, len(old) - 1 - mirrored)
    operations = compare(decode(new), decode(old)).operations
    return np.where(operations == SAME, np.cumsum(operations != INSERTION) - 1, -1)[operations != DELETION]


def _in_cpg(bases: Bases) -> Bool[np.ndarray, "length"]:
    """Returns whether each base is the C or the G of a CpG."""
    starts = (bases[:-1] == _C) & (bases[1:] == _G)
    return np.append(starts, False) | np.append(False, starts)


def _moved(calls: _Calls, old: Bases, new: Bases, origins: Int64[np.ndarray, "new_length"]) -> _Calls:
    """Returns the calls that still hold, at their new positions. Nothing is stated or implied of any other base."""
    sites = _sites(new, calls.base)
    known = origins[sites] >= 0
    if calls.base + calls.strand in ("C+", "G-"):  # A cytosine is called in its context.
        known &= _in_cpg(new)[sites] == _in_cpg(old)[origins[sites]]
    sites, row_of = sites[known], np.full(len(old), -1)
    row_of[calls.positions] = np.arange(len(calls.positions))
    rows, mode = row_of[origins[sites]], calls.mode if known.all() else "?"
    if calls.probabilities is None:
        return calls._replace(mode=mode, positions=sites[rows >= 0])
    # Where the mode must become "?", the bases that were implied to be unmodified are listed, at a probability of 0.
    listed = (rows >= 0) | (mode != calls.mode)
    with_zeros = np.pad(calls.probabilities, [(0, 1), (0, 0)])
    return calls._replace(mode=mode, positions=sites[listed], probabilities=with_zeros[rows[listed]])


def _entry(calls: _Calls, bases: Bases) -> str:
    """Returns the entry of `MM` for these calls on these bases."""
    skips = np.diff(np.searchsorted(_sites(bases, calls.base), calls.positions), prepend=-1) - 1
    return ",".join([calls.base + calls.strand + calls.codes + calls.mode, *map(str, skips.tolist())]) + ";"
