"""Calibrates a basecaller's qualities on whole validation reads, called as a user's would be.

`export` calibrates on segments, which were scaled from their truth and leave out the noisiest stretches of a read.
"""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from experiments.common.real_signal import signals_in, validation_paths
from gatejax.dna.mapping import Mapper
from gatejax.dna.sequences import decode, reverse_complement
from gatejax.evaluation.calibration import KNOTS, fit_curve
from gatejax.evaluation.concordance import compare
from gatejax.frozen.format import FrozenModel
from gatejax.nanopore.call.calling import call_reads
from gatejax.nanopore.call.model import BasecallingModel, from_frozen, to_frozen
from gatejax.streaming.workers import available_cores

_MOST_ERRORS = 10  # Charged to one base. A longer gap is more likely the sample's own difference from the reference.


def calibrated_on_reads(frozen: FrozenModel) -> FrozenModel:
    """Returns the model with a new curve for each decoder."""
    model = from_frozen(frozen)
    uncalibrated = replace(model, curves=dict.fromkeys(model.curves, KNOTS))
    curves = {decoder: _curve(uncalibrated, decoder) for decoder in model.curves}
    return to_frozen(replace(model, curves=curves), frozen.provenance | {"calibrated_on": "whole validation reads"})


def _curve(model: BasecallingModel, decoder: str) -> Float[np.ndarray, "knot"]:
    """Fits a curve to the part of each read that its best alignment covers."""
    path, reference = validation_paths()
    mapper, signals, scored = Mapper(reference, "map-ont"), ((signal, None) for signal in signals_in(path)), []
    for _, _, read in call_reads(signals, model, decoder, model.beam_width, available_cores()):
        if read and (hits := mapper.hits(read.sequence)):
            hit, truth = hits[0], mapper.bases_under(hits[0])
            found = compare(
                read.sequence[hit.first : hit.last], decode(reverse_complement(truth) if hit.reverse else truth)
            )
            errors = np.bincount(found.error_positions(), minlength=hit.last - hit.first).clip(max=_MOST_ERRORS)
            scored.append(np.stack([read.qualities[hit.first : hit.last], errors]))
    raw, errors = np.concatenate(scored, axis=1)
    return fit_curve(raw.astype(float), errors)
