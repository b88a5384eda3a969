"""Freezes the best checkpoint of a polisher's run, with qualities calibrated on the validation split."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from itertools import chain

from etils import epath

from gatejax.consensus.call.model import from_frozen, to_frozen
from gatejax.consensus.call.windows import FeatureSettings, Skipping
from gatejax.consensus.train.calibrating import fit_curves
from gatejax.consensus.train.labelled import Labelled
from gatejax.consensus.train.validation_molecules import KEPT_BASES, read_validation_molecules
from gatejax.frozen.format import FrozenModel, load_model, save_model
from gatejax.streaming.workers import available_cores
from gatejax.training.exporting import Best, reserve_model

# This spares about half of the windows. `experiments.accuracy.skipping` measures what it does to errors and qualities.
SKIPPING = Skipping(scale=8.0, ceiling=0.05, margin=1 / 3)
_STACKED_BASES = 1_000_000  # The paper's network is slow on a CPU.


def export(
    workdir: str | os.PathLike[str],
    output: str | os.PathLike[str],
    data: Sequence[str | os.PathLike[str]] = (),
    *,
    bases: int | None = None,
    shipped_fallback: bool = True,
    threads: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> FrozenModel:
    """Writes a run's best checkpoint to `output` as a calibrated model, and returns that model.

    It calibrates on up to `bases` of the validation molecules in `data`, or else in the data that the run trained on.
    With `shipped_fallback`, qualities at which those hold too few errors keep the shipped model's calibration.
    """
    folder, best = reserve_model(output), Best.of(workdir)
    settings, details = best.settings, best.details
    shipped, names = load_model(), ["version", *(field.name for field in fields(FeatureSettings))]
    model = from_frozen(
        FrozenModel(
            settings["task"], settings["architecture"], {name: settings["features"][name] for name in names},
            details["error_model"], shipped.calibration, [], {}, best.tree("params"), str(best.folder),
        )
    )  # fmt: skip
    model = replace(model, skipping=SKIPPING)
    files = best.validation_files(data)
    limit, done = bases or (KEPT_BASES if model.config.pass_width else _STACKED_BASES), []

    def count(molecule_bases: int) -> None:
        done.append(molecule_bases)
        progress(min(sum(done), limit), limit)

    fallback = model.curves if shipped_fallback else None
    curves = fit_curves(model, _molecules(files, limit), fallback, threads or available_cores(), count)
    provenance = best.provenance() | {"calibration_molecules": len(done)}
    frozen = to_frozen(replace(model, curves=curves), details["chemistries"], provenance)
    save_model(frozen, folder)
    return frozen


def _molecules(files: Sequence[epath.Path], bases: int) -> Iterator[Labelled]:
    """Yields the validation molecules of the files until their truths add up to `bases`."""
    for labelled in chain.from_iterable(map(read_validation_molecules, files)):
        yield labelled
        if (bases := bases - len(labelled.truth.sequence)) <= 0:
            return
