"""Computes the mean kinetics of each strand at each base of a polished read, which methylation callers use."""

from array import array
from collections.abc import Sequence

import numpy as np
from jaxtyping import UInt8

from gatejax.consensus.align.subreads import align_all
from gatejax.consensus.hmm.error_model import ErrorModel, strand_contexts
from gatejax.consensus.hmm.evidence import refit
from gatejax.consensus.hmm.forward_backward import weights_of
from gatejax.consensus.hmm.paths import Paths, best_passes, lay_out
from gatejax.consensus.hmm.tracing import retrace
from gatejax.consensus.molecule import END_SLACK, FULL_PASS, Levels, Pass, subreads_of
from gatejax.dna.sequences import Bases, reverse_complement
from gatejax.io.tags import Tag
from gatejax.pacbio.bam.kinetics import FRAMES_OF_CODE, codes_of_frames


def kinetics_tags(read: Bases, passes: Sequence[Pass], prior: ErrorModel, single_strand: bool) -> list[Tag]:
    """Returns ccs's kinetics tags: `fi`, `fp`, `fn`, `ri`, `rp` and `rn`, or `ip` and `pw` for a single strand.

    Each strand's arrays run in the direction in which it was read. A strand with no full pass gets empty arrays.
    """
    aligned = [pass_ for pass_ in align_all(read, subreads_of(passes)) if not (single_strand and pass_.reverse)]
    paths = lay_out(read, best_passes(aligned))[0] if aligned else None
    if paths is not None:
        # The HMM knows from their kinetics which bases of a run were the inserted ones.
        weights, whole = weights_of(refit(paths, prior)), np.array([[0, len(read)]])
        retrace(paths, strand_contexts(paths.draft), weights, whole)
    if single_strand:
        ip, pw, _ = _strand(paths, False)
        return [("ip", ip, None), ("pw", pw, None)]
    (fi, fp, fn), (ri, rp, rn) = _strand(paths, False), _strand(paths, True)
    return [("fi", fi, None), ("fp", fp, None), ("fn", fn, "i"), ("ri", ri, None), ("rp", rp, None), ("rn", rn, "i")]


def _strand(paths: Paths | None, reverse: bool) -> tuple[array, array, int]:
    """Returns one strand's mean `ip` and `pw` codes, and its number of full passes."""
    if paths is not None:
        rows = np.flatnonzero(paths.reverse == reverse)
        if full := int((np.diff(paths.span[rows]) >= FULL_PASS * len(paths.draft)).sum()):
            ip, pw = (
                array("B", _mean_codes(paths, rows.tolist(), levels).tobytes()) for levels in (paths.ip, paths.pw)
            )
            return ip, pw, full if ip or pw else 0
    return array("B"), array("B"), 0


def _mean_codes(paths: Paths, rows: list[int], levels: Levels) -> UInt8[np.ndarray, "length"]:
    """Returns the code of the mean at each base over one strand's passes, or nothing if nothing was measured.

    The mean is taken in frames.

    To PacBio's tools 0 means an end that no pass covers: they trim it, and discard a strand with a pulse width of 0
    elsewhere. So a base that every pass lacks gets the strand's mean for that letter, and no mean is under one frame.
    """
    total, count = np.zeros((2, len(paths.draft)))
    for row in rows:
        start, end = paths.span[row]
        matched = levels[paths.entry[row, start + 1 : end + 1] - 1]
        shown = (matched > 0) & (paths.deleted[row, start:end] == 0)
        total[start:end] += np.where(shown, FRAMES_OF_CODE[matched - np.uint8(1)], 0)
        count[start:end] += shown
    if not (measured := count > 0).any():
        return np.empty(0, np.uint8)
    means = total / np.maximum(count, 1)
    letters = reverse_complement(paths.draft) if paths.reverse[rows[0]] else paths.draft
    sums, counts = (np.bincount(letters, weights) for weights in (means, measured))
    usual = np.where(counts > 0, sums / np.maximum(counts, 1), means[measured].mean())
    frames = np.rint(np.where(measured, means, usual[letters])).astype(int).clip(min=1)
    first, last = paths.span[rows, 0].min(), paths.span[rows, 1].max()
    if first > END_SLACK:
        frames[:first] = 0
    if last < len(frames) - END_SLACK:
        frames[last:] = 0
    return codes_of_frames(frames)
