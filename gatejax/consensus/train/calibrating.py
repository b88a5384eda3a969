"""Fits a polishing model's quality curves on the validation split."""

from collections.abc import Callable, Iterable
from itertools import starmap

import numpy as np
from jaxtyping import Float

from gatejax.consensus.call.caller import Caller
from gatejax.consensus.call.model import PolishingModel
from gatejax.consensus.call.qualities import Calls, curve_numbers, uncalibrated
from gatejax.consensus.train.labelled import Labelled
from gatejax.dna.sequences import decode, encode
from gatejax.evaluation.calibration import KNOTS, error_of, fit_curve
from gatejax.streaming.workers import ordered_map
from gatejax.training.datasets.splits import Split

_THIN_EVERY = 40  # Few molecules have only one or two passes, so some are also called from that many.
_NO_AMBIGUITY = 1e-5
_USUAL = 0.995  # The share of reads whose errors count in full.
_SPARE_ERRORS = 3  # Added to those that a read expects, so that one error in a clean read is no great excess.
Scored = Float[np.ndarray, "3 bases"]  # Each base's curve, its raw quality, and the errors charged to it.


def fit_curves(
    model: PolishingModel,
    molecules: Iterable[Labelled],
    fallback: Float[np.ndarray, "source class knot"] | None,
    threads: int,
    each: Callable[[int], None],
) -> Float[np.ndarray, "source class knot"]:
    """Polishes labelled molecules, and returns the curves that map raw qualities to the error rates observed.

    Where the molecules hold too few errors to tell, a curve follows `fallback`. `each` is called with the length of
    every molecule's truth.
    """
    callers = [Caller(model), Caller(model, evidence_only=True)]

    def score(numbered: tuple[int, Labelled]) -> tuple[Labelled, list[Scored]]:
        number, labelled = numbered
        draft, passes = encode(labelled.molecule.draft.sequence), labelled.molecule.passes
        subsets = [passes, passes[1:2], passes[1:3]] if number % _THIN_EVERY == 0 and len(passes) > 3 else [passes]
        calls = [(caller(draft, some, labelled.molecule.sn), labelled) for caller in callers for some in subsets]
        return labelled, list(starmap(_score, calls))

    scored = [np.empty((3, 0), np.float32)]
    for molecule, more in ordered_map(score, enumerate(molecules), threads):
        scored += more
        each(len(molecule.truth.sequence))
    numbers, raw, errors = np.concatenate(without_excess(scored), axis=1)
    curves = uncalibrated()
    for number, curve in enumerate(curves.reshape(-1, len(KNOTS))):
        fallback_curve = None if fallback is None else fallback.reshape(-1, len(KNOTS))[number]
        curve[:] = fit_curve(raw[numbers == number], errors[numbers == number], fallback_curve)
    return curves


def without_excess(reads: list[Scored]) -> list[Scored]:
    """Scales down the errors of the few reads that have most for their raw qualities, to the level of the next worst.

    One miscounted repeat can hold more errors than all the other reads of its class, and would lower their qualities.
    """
    excess = np.array([read[2].sum() / (error_of(read[1]).sum() + _SPARE_ERRORS) for read in reads])
    most = np.quantile(excess, _USUAL, method="higher")
    weights = np.divide(most, excess, out=np.ones_like(excess), where=excess > most)
    return [read * np.array([[1], [1], [weight]], np.float32) for read, weight in zip(reads, weights, strict=True)]


def _score(calls: Calls, labelled: Labelled) -> Scored:
    """Returns the curve, the raw quality and the errors of each called base that lies in the validation split."""
    if not (placed := labelled.place(decode(calls.bases))):
        return np.empty((3, 0), np.float32)
    start, concordance = placed
    offsets = concordance.truth_offsets()[:-1]
    errors, inside = (
        np.bincount(concordance.error_positions(), minlength=len(offsets)),
        slice(start, start + len(offsets)),
    )
    columns = np.stack([curve_numbers(calls)[inside], calls.raw[inside], errors], dtype=np.float32)
    # An error in a repeat's length is foreseen by the ambiguity, which is added to what the curves give.
    return columns[:, (labelled.splits_at(offsets) == Split.TUNE) & (calls.ambiguity[inside] < _NO_AMBIGUITY)]
