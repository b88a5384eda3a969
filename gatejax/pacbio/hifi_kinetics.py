"""Computes the mean kinetics of each strand at each base of a polished read, which methylation callers use."""

from array import array

import numpy as np
from jaxtyping import Int32, Int64, UInt8

from gatejax.consensus.align.subreads import end_to_end
from gatejax.consensus.hmm.paths import Paths, draft_spans
from gatejax.consensus.molecule import DELETE, END, END_SLACK, FULL_PASS, INSERT, START, Subread
from gatejax.dna.sequences import Bases
from gatejax.io.tags import Tag
from gatejax.kernels.compiled import compiled, unsigned, widen
from gatejax.pacbio.bam.kinetics import FRAMES_OF_CODE, codes_of_frames

_FRAMES_OF_LEVEL = np.append(0, FRAMES_OF_CODE[:-1])
_COUNTED = 1 << 20  # A sum of frames, of 60 passes at most, has their number above it.
_SUMMANDS = (_FRAMES_OF_LEVEL + _COUNTED * (np.arange(256) > 0)).astype(np.int32)


def kinetics_tags(read: Bases, paths: Paths, single_strand: bool) -> list[Tag]:
    """Returns ccs's kinetics tags: `fi`, `fp`, `fn`, `ri`, `rp` and `rn`, or `ip` and `pw` for a single strand.

    `paths` are those that the read was polished from. The HMM traced them, and knew from their kinetics which bases of
    a run were the inserted ones.

    Each strand's arrays run in the direction in which it was read. A strand with no full pass gets empty arrays.
    """
    sums, origins, spans = _sums(paths), _origins(read, paths.draft), draft_spans(paths)

    def strand(reverse: bool) -> tuple[array, array, int]:
        own = spans[paths.reverse == reverse]
        if not (full := int((own[:, END] - own[:, START] >= FULL_PASS * len(paths.draft)).sum())):
            return array("B"), array("B"), 0
        reached = np.flatnonzero((own[:, START].min() <= origins) & (origins < own[:, END].max()))
        first, last = (reached[0], reached[-1] + 1) if len(reached) else (0, 0)
        covered = slice(first if first > END_SLACK else 0, last if last < len(read) - END_SLACK else len(read))
        ip, pw = (_codes(by_base, origins, read, covered)[:: -1 if reverse else 1] for by_base in sums[int(reverse)])
        return array("B", ip.tobytes()), array("B", pw.tobytes()), full if len(ip) or len(pw) else 0

    fi, fp, fn = strand(False)
    if single_strand:
        return [("ip", fi, None), ("pw", fp, None)]
    ri, rp, rn = strand(True)
    return [("fi", fi, None), ("fp", fp, None), ("fn", fn, "i"), ("ri", ri, None), ("rp", rp, None), ("rn", rn, "i")]


def _origins(read: Bases, draft: Bases) -> Int64[np.ndarray, "length"]:
    """Returns the position in the draft of each base of the read, or the draft's length for one that it lacks."""
    (aligned,) = end_to_end(draft, Subread(read, read, read), [(0, len(read), False)])  # Its kinetics are not read.
    moves = np.repeat(*aligned.cigar.T)
    is_inserted = moves == INSERT
    return np.where(is_inserted, len(draft), np.cumsum(~is_inserted) - 1)[moves != DELETE]


@compiled
def _sums(paths: Paths) -> Int32[np.ndarray, "strand 2 length+1"]:
    """Returns each strand's sums of `ip` and of `pw` at each draft base, in frames, packed with their counts."""
    length = len(paths.draft)
    sums = np.zeros((2, 2, length + 1), np.int32)
    for row in range(len(paths.reverse)):
        reverse = widen(paths.reverse[row])
        for column in range(paths.span[row, START], paths.span[row, END]):
            position, at = (
                unsigned(length - 1 - column if reverse else column),
                unsigned(paths.entry[row, unsigned(column + 1)] - 1),
            )
            is_shown = 1 - widen(paths.deleted[row, unsigned(column)])
            sums[reverse, 0, position] += _SUMMANDS[paths.ip[at]] * is_shown
            sums[reverse, 1, position] += _SUMMANDS[paths.pw[at]] * is_shown
    return sums


def _codes(
    sums: Int32[np.ndarray, "draft_length+1"], origins: Int64[np.ndarray, "length"], read: Bases, covered: slice
) -> UInt8[np.ndarray, "length"]:
    """Returns the code of the mean at each base of the read, or nothing if nothing was measured.

    To PacBio's tools 0 means an end that no pass covers: they trim it, and discard a strand with a pulse width of 0
    elsewhere. So a base that every pass lacks gets the strand's mean for that letter, and no mean is under one frame.
    """
    codes, frames = np.zeros(len(read), np.uint8), _mean_frames(sums, origins, read)
    if not len(frames):
        return codes[:0]
    codes[covered] = codes_of_frames(frames[covered])
    return codes


@compiled
def _mean_frames(
    sums: Int32[np.ndarray, "draft_length+1"], origins: Int64[np.ndarray, "length"], read: Bases
) -> Int32[np.ndarray, "length"]:
    """Returns the rounded mean at each base of the read, or that of its letter; or nothing if there are no sums."""
    frames, totals, counts = np.empty(len(read), np.int32), np.zeros(6), np.zeros(6)  # By letter, and last for all.
    for at in range(len(read)):
        packed = sums[unsigned(origins[at])]
        mean = packed % _COUNTED / max(packed // _COUNTED, 1)
        frames[at] = max(np.rint(mean), 1) * (packed > 0)
        totals[read[at]] += mean
        counts[read[at]] += packed > 0
    for letter in range(5):
        totals[5], counts[5] = totals[5] + totals[letter], counts[5] + counts[letter]
    for at in range(len(read) if counts[5] else 0):
        if not frames[at]:
            letter = widen(read[at]) if counts[read[at]] else 5
            frames[at] = max(np.rint(totals[letter] / counts[letter]), 1)
    return frames[: len(read) if counts[5] else 0]
