"""Freezes the best checkpoint of a run, with qualities calibrated on the tuning split."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from itertools import chain, zip_longest
from pathlib import Path

import gatejax
from gatejax.errors import GatejaxError
from gatejax.frozen.format import FrozenModel, load_model, save_model
from gatejax.pacbio.learning.calibrating import fit_curves
from gatejax.pacbio.learning.labelled import Labelled
from gatejax.pacbio.learning.prepared import Part, open_dataset
from gatejax.pacbio.learning.tuning_molecules import KEPT_BASES, read_tuning_molecules
from gatejax.pacbio.model import freeze, thaw
from gatejax.pacbio.windows import FeatureSettings
from gatejax.streaming.workers import available_cores
from gatejax.training.checkpoints import newest
from gatejax.training.messages import say
from gatejax.training.workdir import Workdir

_STACKED_BASES = 1_000_000  # The paper's network is slow on a CPU.
_RECORDED = ("data", "init_from", "optimiser", "learning_rate", "batch", "steps", "seed")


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
    """Calibrates on up to `bases` of the tuning molecules in `data`, or else in the data that the run trained on.

    With `shipped_fallback`, qualities at which those hold too few errors keep the shipped model's calibration.
    """
    folder, run = _reserve(output), Workdir(workdir)
    settings, details = run.read()
    if (best := newest(run.best, say, set_aside=False)) is None:
        raise GatejaxError(f"{run.folder}: has no best checkpoint yet; run its training again")
    shipped, names = load_model(), ["version", *(field.name for field in fields(FeatureSettings))]
    model = thaw(
        FrozenModel(
            settings["task"], settings["architecture"], {name: settings["features"][name] for name in names},
            details["error_model"], shipped.calibration, [], {}, source=str(run.folder),
            params={name[7:].replace(".", "/"): array for name, array in best.items() if name.startswith("params.")},
        )
    )  # fmt: skip
    try:
        parts = [part for path in data or details["data"] for part in open_dataset(path)]
    except GatejaxError as error:
        raise GatejaxError(f"{error}" + "; if the run's data has moved, give it with --data" * (not data)) from error
    if not any(part.manifest.tuning_molecules for part in parts):
        raise GatejaxError(f"{parts[0].folder.parent}: the tuning split is empty, so qualities cannot be calibrated")

    limit, done = bases or (KEPT_BASES if model.config.pass_width else _STACKED_BASES), []

    def count(own_bases: int) -> None:
        done.append(own_bases)
        progress(min(sum(done), limit), limit)

    fallback = model.curves if shipped_fallback else None
    curves = fit_curves(model, _molecules(parts, limit), fallback, threads or available_cores(), count)
    provenance = {
        "gatejax": gatejax.__version__,
        **{name: settings[name] for name in _RECORDED},
        "best_step": int(best["step"]),
        "tuning": {name: round(best[name].item(), 4) for name in best if "." not in name and name != "step"},
        "calibration_molecules": len(done),
    }
    frozen = freeze(replace(model, curves=curves), details["chemistries"], provenance)
    save_model(frozen, folder)
    return frozen


def _reserve(output: str | os.PathLike[str]) -> Path:
    if "://" in os.fspath(output):
        raise GatejaxError(f"{output}: a model is exported to a local folder")
    folder = Path(output)
    if os.path.exists(folder / "model.json"):
        raise GatejaxError(f"{folder}: already holds a model; choose another folder, or remove it")
    parent = next(one for one in [folder.absolute(), *folder.absolute().parents] if os.path.exists(one))
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise GatejaxError(f"{folder}: cannot write: {parent} is not a writable folder")
    return folder


def _molecules(parts: list[Part], bases: int) -> Iterator[Labelled]:
    """A file of each part in turn, so that every dataset has its say."""
    files = zip_longest(*([part.folder / name for name in part.manifest.tuning_molecules] for part in parts))
    for one in chain.from_iterable(map(read_tuning_molecules, filter(None, chain.from_iterable(files)))):
        yield one
        if (bases := bases - len(one.truth.sequence)) <= 0:
            return
