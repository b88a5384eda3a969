"""Keeps a copy of some of the validation split, which `export` can read without TensorFlow."""

import gzip
import zlib
from collections.abc import Sequence

import numpy as np
from etils import epath
from safetensors import SafetensorError
from safetensors.numpy import load, save

from gatejax.errors import GatejaxError
from gatejax.io.storage import naming, write_whole
from gatejax.nanopore.train.labels import Segments
from gatejax.training.datasets.portable_file import read_split

KEPT_SEGMENTS = 2000  # In a dataset.
_FILE = "tuning_segments.safetensors.gz"


def write_validation_segments(folder: epath.Path, segments: Sequence[Segments]) -> list[str]:
    """Writes the copy into a chunk's folder, and returns the names of the files written."""
    if not segments:
        return []
    arrays = {name: np.concatenate([getattr(part, name) for part in segments]) for name in Segments._fields}
    write_whole(folder / _FILE, gzip.compress(save(arrays), 1, mtime=0))
    return [_FILE]


def read_validation_segments(path: epath.Path) -> Segments:
    """Reads a dataset's copy, or the validation split of a portable file."""
    if path.name != _FILE:
        return Segments(**read_split(path, "tune"))
    try:
        with naming(path, "read"):
            return Segments(**load(gzip.decompress(path.read_bytes())))
    except (EOFError, TypeError, zlib.error, SafetensorError) as error:
        raise GatejaxError(f"{path}: is damaged, or not a basecaller's ({error})") from error
