"""Packs prepared datasets into one portable file, which trains with no TensorFlow."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import tensorflow as tf
from jaxtyping import Int64

from data_specs.pipeline import Parse, Piece, parser_of, pieces_by_split, read_batches, records_of, size_of, split_of
from gatejax.consensus.train.presets import preset_named
from gatejax.errors import GatejaxError
from gatejax.nanopore.train.presets import SIGNAL_PRESETS
from gatejax.training.datasets.packing import BLOCK, Stream, Unpacked, write_portable
from gatejax.training.datasets.portable_file import Columns
from gatejax.training.datasets.prepared import SIGNAL, Manifest, Part, check_disjoint, open_dataset
from gatejax.training.requests import Recipe


def pack(
    data: Sequence[str | os.PathLike[str]],
    output: str | os.PathLike[str],
    preset: str = "small",
    *,
    megabytes: float | None = None,
    each: Callable[[int], None] = lambda examples: None,
) -> list[Manifest]:
    """Packs the training and validation splits, thinned evenly to `megabytes`. Returns the packed parts' manifests.

    `preset` chooses among a PacBio dataset's windows. `each` is told the size of every block that is read.
    """
    parts = [part for path in data for part in open_dataset(path)]
    check_disjoint(parts)
    recipe = SIGNAL_PRESETS["small"] if SIGNAL in parts[0].manifest.windows else preset_named(preset)
    return write_portable(output, [_unpacked(part, recipe, each) for part in parts], megabytes)


def _unpacked(part: Part, preset: Recipe, each: Callable[[int], None]) -> Unpacked:
    """Returns a part's streams. Its features are kept as they are, for the trainer to judge."""
    if part.is_portable:
        raise GatejaxError(f"{part.folder.parent}: is already packed; give the folders that `gatejax prepare` made")
    windows = part.stored_for(preset)
    streams = [
        Stream(split_of(name), size_of(pieces), partial(_read, pieces, parser_of(preset), each))
        for name, pieces in sorted(pieces_by_split(part.folder / windows["folder"]).items())
    ]
    return Unpacked(replace(part.manifest, windows={preset.windows: windows}), streams, str(part.folder))


def _read(
    pieces: Sequence[Piece], parse: Parse, each: Callable[[int], None], rows: Int64[np.ndarray, "rows"]
) -> Iterator[Columns]:
    wanted = np.zeros(size_of(pieces), bool)
    wanted[rows] = True
    marked = tf.data.Dataset.zip(
        records_of(pieces).batch(BLOCK), tf.data.Dataset.from_tensor_slices(wanted).batch(BLOCK)
    )
    for columns in read_batches(marked.map(tf.boolean_mask).rebatch(BLOCK), parse, pieces):
        each(len(next(iter(columns.values()))))
        yield columns
