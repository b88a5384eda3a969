"""Packs examples into a portable file, whole or thinned to a size."""

import math
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int64

from gatejax.errors import GatejaxError
from gatejax.io.atomic import atomic_path
from gatejax.training.datasets.portable_file import Columns, Writer
from gatejax.training.datasets.prepared import SIGNAL, Manifest
from gatejax.training.datasets.splits import Split

BLOCK = 1024  # Examples.
_LEAST_VALIDATION = 0.1  # For each training example, if thinning has as many to keep.
_AIM, _FULL = 0.98, 0.94  # Of the size limit.
_TRIES_TO_FILL = 4


class Stream(NamedTuple):
    """The examples of one split and one shape, to be read on demand."""

    split: Split
    size: int
    read: Callable[[Int64[np.ndarray, "rows"]], Iterable[Columns]]  # Gives these rows, which ascend, in blocks.


class Unpacked(NamedTuple):
    """A part of a dataset, ready to be packed."""

    manifest: Manifest  # With one kind of windows.
    streams: list[Stream]
    source: str = ""  # The folder that holds its validation molecules.


def pack_arrays(
    path: str | os.PathLike[str],
    train: Columns,
    validation: Columns | None = None,
    *,
    features: dict[str, Any],
    chemistries: Sequence[str],
    windows: str = SIGNAL,
    megabytes: float | None = None,
    compact: bool = True,
) -> list[Manifest]:
    """Writes a portable file from arrays, such as `segments._asdict()`. Without `compact` it is larger and faster."""
    splits = {Split.TRAIN: train} | ({Split.TUNE: validation} if validation else {})
    if (
        len({tuple(sorted((name, array.shape[1:]) for name, array in columns.items())) for columns in splits.values()})
        > 1
    ):
        raise GatejaxError(f"{path}: the training and validation examples differ in their fields or shapes")
    streams = []
    for split, columns in splits.items():
        if len(sizes := {len(array) for array in columns.values()}) != 1:
            raise GatejaxError(f"{path}: every field needs a row for each example, but they have {sorted(sizes)} rows")
        streams.append(Stream(split, sizes.pop(), partial(_blocks_of, columns)))
    described = {windows: {"features": features, "dropped": {}}}
    manifest = Manifest("arrays", "as it was given", sorted(chemistries), {}, described, [], [], {})
    return write_portable(path, [Unpacked(manifest, streams)], megabytes, compact)


def write_portable(
    path: str | os.PathLike[str], parts: Sequence[Unpacked], megabytes: float | None = None, compact: bool = True
) -> list[Manifest]:
    """Writes the training and validation splits, thinned evenly if `megabytes` asks it. Returns the parts' manifests.

    Only writing tells how well examples compress, so a limit takes a small trial and then one or two whole ones.
    """
    if "://" in os.fspath(path):
        raise GatejaxError(f"{path}: a portable file is written to a local disk")
    if megabytes is not None and not 0 < megabytes < math.inf:
        raise GatejaxError(f"--megabytes must be above 0, not {megabytes}")
    sizes = Counter[Split]()
    for stream in (stream for part in parts for stream in part.streams):
        sizes[stream.split] += stream.size
    if not (total := sizes[Split.TRAIN] + sizes[Split.TUNE]):
        raise GatejaxError(f"{path}: there are no training or validation examples to pack")
    limit, fraction = (megabytes * 1e6, min(2 * BLOCK / total, 1)) if megabytes else (math.inf, 1)
    favour = max(_LEAST_VALIDATION * sizes[Split.TRAIN] / max(sizes[Split.TUNE], 1), 1)
    with atomic_path(Path(path)) as partial_file:
        for trial in count():
            manifests = _write(partial_file, parts, {Split.TRAIN: fraction, Split.TUNE: favour * fraction}, compact)
            used, is_late = partial_file.stat().st_size / limit, trial >= _TRIES_TO_FILL
            if used <= 1 and (fraction == 1 or used >= _FULL or is_late):
                break
            if used > 1 and fraction * total < 1:
                raise GatejaxError(f"{path}: needs at least {used * limit / 1e6:.2g} MB; raise --megabytes")
            fraction = min(fraction * (0.5 if is_late else _AIM) / used, 1)
    return manifests


def evenly_spaced(size: int, fraction: float) -> Int64[np.ndarray, "rows"]:
    """Returns evenly spaced indices of a `fraction` of `size` rows. Their number is rounded up."""
    kept = min(math.ceil(size * fraction), size)
    return np.arange(kept) * size // max(kept, 1)


def _write(path: Path, parts: Sequence[Unpacked], fractions: dict[Split, float], compact: bool) -> list[Manifest]:
    with zipfile.ZipFile(path, "w") as archive:
        writer = Writer(archive, compact)
        manifests = [_write_part(writer, part, fractions) for part in parts]
        pairs = zip(manifests, parts, strict=True)
        writer.finish([{"manifest": asdict(manifest), "source": part.source} for manifest, part in pairs])
    return manifests


def _write_part(writer: Writer, part: Unpacked, fractions: dict[Split, float]) -> Manifest:
    """Writes a part's blocks, and returns its manifest with the counts and the checksum of what was written."""
    kept, checksums = Counter({split.name.lower(): 0 for split in fractions}), []
    for stream in part.streams:
        if len(rows := evenly_spaced(stream.size, fractions.get(stream.split, 0))):
            kept[split := stream.split.name.lower()] += len(rows)
            checksums += [writer.add(split, columns) for columns in stream.read(rows)]
    ((name, windows),) = part.manifest.windows.items()
    written = {"features": windows["features"], "checksum": zlib.crc32(str(checksums).encode()), "kept": dict(kept)}
    return replace(part.manifest, windows={name: written | {"dropped": windows["dropped"]}})


def _blocks_of(columns: Columns, rows: Int64[np.ndarray, "rows"]) -> Iterator[Columns]:
    for start in range(0, len(rows), BLOCK):
        yield {name: array[rows[start : start + BLOCK]] for name, array in columns.items()}
