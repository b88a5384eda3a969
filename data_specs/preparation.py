"""Prepares one chunk of a dataset: its windows for each preset, its tuning molecules and its manifest."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

import tensorflow as tf
from etils import epath

from data_specs.builders import PacbioWindows, SimulatedPacbioWindows, build_together
from gatejax.errors import GatejaxError
from gatejax.frozen.format import load_model
from gatejax.pacbio.error_model import ErrorModel
from gatejax.pacbio.learning.labelled import Dropped, Labelled, Source
from gatejax.pacbio.learning.prepared import MANIFEST, Manifest, check_siblings, chunk_folder, chunks_in, write_manifest
from gatejax.pacbio.learning.presets import preset_named
from gatejax.pacbio.learning.splits import Split
from gatejax.pacbio.learning.tuning_molecules import KEPT_BASES, TuningMolecules
from gatejax.pacbio.model import plain_tables, thaw
from gatejax.pacbio.records import molecule_name
from gatejax.streaming.chunks import Chunk, stable_draw
from gatejax.streaming.storage import held, locate, naming
from gatejax.streaming.workers import available_cores

DEFAULT_PRESETS = ("small", "paper")
_LABELLED = "labelled"
_PATIENCE = 10_000  # With no label after this many molecules, the rest will have none either.
_SAMPLE = 16
_SMALL_CHUNK = 20  # One of fewer molecules may have no label by chance.


def reserve_chunk(output: str | os.PathLike[str], presets: Sequence[str], chunk: Chunk) -> tuple[epath.Path, list[str]]:
    """The chunk's folder, if nothing finished is in its way, and the names of the windows to make."""
    dataset, names = locate(output), [*dict.fromkeys(preset_named(name).windows for name in presets)]
    for folder, other in chunks_in(dataset):
        if other.count != chunk.count:
            raise GatejaxError(f"{dataset}: already holds a dataset in {other.count} chunks; choose another folder")
        if other == chunk and (folder / MANIFEST).exists():
            raise GatejaxError(f"{folder}: is already prepared; remove it to prepare it again")
    return chunk_folder(dataset, chunk), names


def prepare(
    source: Source,
    output: str | os.PathLike[str],
    presets: Sequence[str] = DEFAULT_PRESETS,
    chunk: Chunk = Chunk(),  # noqa: B008
    *,
    prior: ErrorModel | None = None,
    threads: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Manifest:
    """`source` gives this chunk's molecules alone. The evidence starts from `prior`, or the shipped model's."""
    folder, _ = reserve_chunk(output, presets, chunk)
    with held(folder.with_name(f".{folder.name}.lock"), folder):
        _, names = reserve_chunk(output, presets, chunk)  # Another run may have finished it just now.
        with naming(folder.parent, "read"):
            check_siblings(folder.parent, source.origin, source.split)
        try:
            with naming(folder, "write"):
                folder.rmtree(missing_ok=True)  # What an interrupted run left.
                manifest = _write(source, folder, names, chunk, prior or thaw(load_model()).prior, threads, progress)
            write_manifest(folder, manifest)
        except BaseException:
            with suppress(OSError, tf.errors.OpError):
                folder.rmtree(missing_ok=True)
            raise
    return manifest


def _write(
    source: Source,
    folder: epath.Path,
    names: list[str],
    chunk: Chunk,
    prior: ErrorModel,
    threads: int | None,
    progress: Callable[[int, int], None],
) -> Manifest:
    fates, tuning = Counter({_LABELLED: 0}), TuningMolecules(folder, KEPT_BASES // chunk.count)
    sample: list[tuple[int, str]] = []

    def count(one: Labelled | Dropped) -> None:
        fates[f"dropped: {one}" if isinstance(one, Dropped) else _LABELLED] += 1
        progress(fates.total(), max(source.total, fates.total()))
        if isinstance(one, Labelled):
            name = _identity(one, source)
            sample[:] = sorted({*sample, (stable_draw(f"sample {name}", 2**62), name)})[:_SAMPLE]
            if Split.TUNE in one.truth.splits:
                tuning.add(one)
        if not fates[_LABELLED] and fates.total() == _PATIENCE:
            raise _nothing_labelled(source, fates)

    kind = SimulatedPacbioWindows if source.simulated else PacbioWindows
    builders = [kind(source=source, prior=prior, config=name, data_dir=folder) for name in names]
    build_together(builders, threads or available_cores(), count)
    if not fates[_LABELLED] and (chunk.count == 1 or fates.total() >= _SMALL_CHUNK):
        raise _nothing_labelled(source, fates)
    windows = {}
    for name, builder in zip(names, builders, strict=True):
        builder.info.write_to_directory(builder.data_dir)
        windows[name] = {
            "features": builder.preset.features,
            "folder": "/".join(builder.data_path.parts[-3:]),
            "checksum": builder.checksum,
            "kept": dict(builder.kept),
            "dropped": dict(builder.dropped),
        }
    chosen, tables = [name for _, name in sample], plain_tables(prior)
    return Manifest(
        source.origin, source.split, source.chemistries, dict(fates), windows, tuning.flush(), chosen, tables
    )


def _identity(one: Labelled, source: Source) -> str:
    """Every simulated run uses the same names."""
    draft = one.molecule.draft
    return molecule_name(draft.name) + f" (simulated, {stable_draw(draft.sequence, 2**32):08x})" * source.simulated


def _nothing_labelled(source: Source, fates: Counter[str]) -> GatejaxError:
    reasons = ", ".join(f"{count:,} {fate}" for fate, count in fates.most_common() if count) or "there are none"
    hint = "; is the truth from this sample?" if fates[f"dropped: {Dropped.UNMAPPED}"] else ""
    return GatejaxError(f"no molecule of {source.origin} could be labelled: {reasons}{hint}")
