"""Freezes the best checkpoint of a basecaller's run, with qualities calibrated on the validation split."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from gatejax.dna.sequences import decode
from gatejax.evaluation.calibration import KNOTS, fit_curve
from gatejax.evaluation.concordance import compare
from gatejax.frozen.format import FrozenModel, save_model
from gatejax.nanopore.call.decoding import CHUNK, ChunkCaller, batch_size
from gatejax.nanopore.call.model import ATTENTION, CRF, CTC, BasecallingModel, from_frozen, to_frozen
from gatejax.nanopore.train.examples import Chunks, crop
from gatejax.nanopore.train.labels import Segments
from gatejax.nanopore.train.validation_segments import KEPT_SEGMENTS, read_validation_segments
from gatejax.streaming.workers import available_cores, ordered_map
from gatejax.training.exporting import Best, reserve_model

_BASES_A_CHUNK = 330
_EDGE = 20  # Bases at each end of a chunk, which joining leaves out of a read.


def uncalibrated(best: Best) -> FrozenModel:
    """Returns a checkpoint as a model with raw qualities, which offers only the decoders that the run trained."""
    settings = best.settings
    weight = settings.get("ctc_weight", 0)
    has_crf = bool(settings["architecture"].get("crf_k"))
    offered = {CRF: weight < 1 and has_crf, ATTENTION: weight < 1 and settings.get("attention", True), CTC: weight > 0}
    trained = [decoder for decoder, is_trained in offered.items() if is_trained]
    collections = {"params": "params", "statistics": "batch_stats"}
    arrays = {f"{name}/{path}": array for root, name in collections.items() for path, array in best.tree(root).items()}
    return FrozenModel(
        settings["task"], settings["architecture"], settings["features"] | {"beam_width": settings.get("beam_width")},
        {}, dict.fromkeys(trained, KNOTS), best.details["chemistries"], {}, arrays, str(best.folder),
    )  # fmt: skip


def export(
    workdir: str | os.PathLike[str],
    output: str | os.PathLike[str],
    data: Sequence[str | os.PathLike[str]] = (),
    *,
    bases: int | None = None,
    threads: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> FrozenModel:
    """Writes a run's best checkpoint to `output` as a calibrated model, and returns that model.

    It calibrates on about `bases` of the validation split of `data`, or else of the data that the run trained on.
    """
    folder, best = reserve_model(output), Best.of(workdir)
    model = from_frozen(uncalibrated(best))
    segments = Segments.joined(map(read_validation_segments, best.validation_files(data)))
    count = min(len(segments.signal), max(bases // _BASES_A_CHUNK, 1) if bases else KEPT_SEGMENTS)
    chosen = np.linspace(0, len(segments.signal) - 1, count, dtype=int)
    chunks = crop(Segments(*(column[chosen] for column in segments)), CHUNK)
    curves, identities = {}, {}
    for done, decoder in enumerate(model.curves):
        progress(done, len(model.curves))
        curves[decoder], identities[decoder] = _calibrate(model, decoder, chunks, threads or available_cores())
    provenance = best.provenance() | {name: best.settings[name] for name in ("samples", "sampling", "ctc_weight")}
    frozen = to_frozen(
        replace(model, curves=curves), provenance | {"calibration_chunks": count, "accuracy": identities}
    )
    save_model(frozen, folder)
    return frozen


def _calibrate(
    model: BasecallingModel, decoder: str, chunks: Chunks, threads: int
) -> tuple[Float[np.ndarray, "knot"], float]:
    """Returns a decoder's quality curve, and its accuracy as one minus the errors for each true base."""
    caller = ChunkCaller(model, decoder, model.beam_width)
    size = batch_size()
    batches = (list(chunks.signal[start : start + size]) for start in range(0, len(chunks.signal), size))
    calls = (call for batch in ordered_map(caller, batches, threads) for call in batch)
    scored, total = [np.empty((2, 0))], 0
    for call, labels in zip(calls, chunks.labels, strict=True):
        truth = decode(labels[labels > 0] - 1)
        if len(call.bases) and truth:
            errors = np.bincount(compare(decode(call.bases), truth).error_positions(), minlength=len(call.bases))
            scored.append(np.stack([call.raw, errors])[:, _EDGE:-_EDGE])
        total += int(errors.sum()) if len(call.bases) and truth else len(truth) + len(call.bases)
    raw, errors = np.concatenate(scored, axis=1)
    return fit_curve(raw, errors.astype(int)), round(1 - total / max(int(np.count_nonzero(chunks.labels)), 1), 4)
