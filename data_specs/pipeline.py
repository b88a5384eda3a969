"""Reads batches from prepared datasets with tf.data, in an order that the seed and the step decide."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, repeat
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from etils import epath
from jaxtyping import Bool

from data_specs.records import parse_batch
from data_specs.segments import parse_segments
from gatejax.errors import GatejaxError
from gatejax.streaming.workers import ordered_map
from gatejax.training.datasets.prepared import MIXED_DATA, SIGNAL, Part
from gatejax.training.datasets.splits import Split
from gatejax.training.requests import Recipe

_FILES_AT_ONCE = 16
_SHUFFLE = 16_384  # Records. Each file was shuffled when it was written.
Examples: TypeAlias = Any  # A tree of arrays, of the kind that the preset reads.
Parse: TypeAlias = Callable[[tf.Tensor], dict[str, tf.Tensor]]  # From a batch of records to its fields.


class Piece(NamedTuple):
    """A run of records in one file."""

    file: str
    skip: int
    length: int


def _between(pieces: Sequence[Piece], start: int, end: int) -> list[Piece]:
    """Returns records `start:end` of the pieces laid end to end."""
    found = []
    for file, skip, length in pieces:
        first, last = max(start, 0), min(end, length)
        if first < last:
            found.append(Piece(file, skip + first, last - first))
        start, end = start - length, end - length
    return found


def size_of(pieces: Sequence[Piece]) -> int:
    """Returns the number of records in the pieces."""
    return sum(piece.length for piece in pieces)


def _files(pieces: Sequence[Piece]) -> tf.data.Dataset:
    files, skips, lengths = zip(*pieces, strict=True)
    return tf.data.Dataset.from_tensor_slices((list(files), np.array(skips), np.array(lengths)))


def _records(file: tf.Tensor, skip: tf.Tensor, length: tf.Tensor) -> tf.data.Dataset:
    records = tf.data.TFRecordDataset(file, buffer_size=1 << 20).skip(skip).take(length)
    return records.apply(tf.data.experimental.assert_cardinality(length))  # A file may end between two records.


def records_of(pieces: Sequence[Piece]) -> tf.data.Dataset:
    """Returns the records of the pieces, in order."""
    return _files(pieces).flat_map(_records)


def _first_damaged(pieces: Sequence[Piece]) -> str | None:
    """Returns the first file that cannot be read. TensorFlow's errors name no file, so each is read alone."""
    for piece in pieces:
        try:
            records_of([piece]).reduce(0, lambda count, _: count + 1)
        except tf.errors.OpError:
            return piece.file
    return None


class Pipeline:
    """Gives this host its part of each global batch, from the folders of prepared datasets.

    Windows fall into streams, by dataset and by number of pass rows, and a global batch comes from one stream. So every
    host has the same shape at every step. Each host reads its own stretch of every stream.
    """

    def __init__(self, datasets: Sequence[Sequence[Part]], preset: Recipe, host: int = 0, hosts: int = 1) -> None:
        self._host, self._hosts = host, hosts
        self._parse, self._examples = parser_of(preset), preset.examples_of
        self._streams: dict[Split, list[list[Piece]]] = {split: [] for split in Split}
        for parts in datasets:
            streams = defaultdict[str, list[Piece]](list)
            if parts[0].is_portable:
                raise GatejaxError(f"{parts[0].folder.parent}: {MIXED_DATA}")
            folders = [part.folder / part.windows_for(preset)["folder"] for part in parts]
            for found in ordered_map(pieces_by_split, folders, _FILES_AT_ONCE):
                for name, pieces in found.items():
                    streams[name] += pieces
            for name, pieces in sorted(streams.items()):
                self._streams[split_of(name)].append(pieces)

    def size(self, split: Split) -> int:
        """Returns the number of examples in a split."""
        return sum(map(size_of, self._streams[split]))

    def _for_host(self, pieces: Sequence[Piece]) -> list[Piece]:
        size = size_of(pieces)
        return _between(pieces, size * self._host // self._hosts, size * (self._host + 1) // self._hosts)

    def batches(self, batch: int, seed: int, steps: int, start_step: int) -> Iterator[Examples]:
        """Yields this host's part of global batches `start_step:steps`. Streams are chosen in proportion to size."""
        # A stream too small to give every host a window is left out.
        streams = [pieces for pieces in self._streams[Split.TRAIN] if size_of(pieces) >= self._hosts]
        if not streams:
            raise GatejaxError(f"{self.size(Split.TRAIN)} training windows are too few for {self._hosts} hosts")
        sizes = np.array([size_of(pieces) for pieces in streams])
        choices = np.random.default_rng(seed).choice(len(streams), steps, p=sizes / sizes.sum())
        host_batch = batch // self._hosts
        used = host_batch * np.bincount(choices[:start_step], minlength=len(streams))
        shuffled = [
            _epochs(self._for_host(stream), seed, int(done)).batch(host_batch)
            for stream, done in zip(streams, used, strict=True)
        ]
        chosen = tf.data.Dataset.choose_from_datasets(
            shuffled, tf.data.Dataset.from_tensor_slices(choices[start_step:])
        )
        return self._read(chosen, [piece for stream in streams for piece in self._for_host(stream)])

    def validation_batches(self, batch: int, limit: int) -> Iterator[tuple[Examples, Bool[np.ndarray, "batch"]]]:
        """Yields this host's part of about `limit` validation windows, which are the same on any number of hosts.

        Every host gets as many batches as the others, of the same shapes, with a mask that is false for padding.
        """
        share, host_batch = min(limit / self.size(Split.TUNE), 1), batch // self._hosts
        for stream in self._streams[Split.TUNE]:
            count = int(np.ceil(share * size_of(stream)))
            pieces = self._for_host(_between(stream, 0, count))
            read = pieces or _between(stream, 0, 1)  # A host with no share pads with any window.
            batches = self._read(records_of(read).batch(host_batch), read)
            first = next(batches)
            for start, examples in zip(
                range(0, -(-count // self._hosts), host_batch), chain([first], batches, repeat(first)), strict=False
            ):
                yield _filled(examples, host_batch), start + np.arange(host_batch) < size_of(pieces)

    def _read(self, records: tf.data.Dataset, pieces: Sequence[Piece]) -> Iterator[Examples]:
        return map(self._examples, read_batches(records, self._parse, pieces))


def read_batches(records: tf.data.Dataset, parse: Parse, pieces: Sequence[Piece]) -> Iterator[dict[str, np.ndarray]]:
    """Yields the fields of each batch of records. If reading fails, the damaged one of `pieces` is named."""
    parsed = records.map(parse, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)
    try:
        yield from parsed.prefetch(4).as_numpy_iterator()
    except tf.errors.OpError as error:
        if damaged := _first_damaged(pieces):
            raise GatejaxError(f"{damaged}: is damaged or unreadable; prepare its chunk again") from error
        raise GatejaxError(f"the dataset could not be read: {error.message}") from error


def parser_of(preset: Recipe) -> Parse:
    """Returns the parser of the records that the preset reads."""
    return parse_segments if preset.windows == SIGNAL else partial(parse_batch, preset.config)


def split_of(name: str) -> Split:
    """Returns the split that a TFDS split, such as `train_8`, belongs to."""
    return Split[name.split("_")[0].upper()]


def _filled(examples: Examples, size: int) -> Examples:
    """Returns a short batch with its examples repeated up to `size`."""
    return jax.tree.map(lambda values: values[np.arange(size) % len(values)], examples)


def _epochs(pieces: Sequence[Piece], seed: int, used: int) -> tf.data.Dataset:
    """Returns the shuffled records of epoch after epoch, from record `used` on.

    Each epoch has its own seed, so a resumed run reads only its last epoch again.
    """
    size = size_of(pieces)

    def epoch(number: tf.Tensor) -> tf.data.Dataset:
        options = {"seed": number * 1_000_003 + seed + 1, "reshuffle_each_iteration": False}
        files = _files(pieces).shuffle(len(pieces), **options)
        return files.interleave(_records, _FILES_AT_ONCE).shuffle(min(size, _SHUFFLE), **options)

    return tf.data.Dataset.range(used // size, 2**40).flat_map(epoch).skip(used % size)


def pieces_by_split(folder: epath.Path) -> dict[str, list[Piece]]:
    """Returns the files of a TFDS dataset, by the names of its splits."""
    try:
        splits = tfds.builder_from_directory(os.fspath(folder)).info.splits
        present = {path.name for path in folder.iterdir()}
    except (OSError, ValueError, tf.errors.OpError) as error:
        raise GatejaxError(f"{folder}: is damaged or unreadable ({error})") from error
    for split in splits.values():
        if missing := set(split.filenames) - present:
            raise GatejaxError(f"{folder}: lacks {min(missing)}")
    return {
        name: [Piece(str(path), 0, length) for path, length in zip(split.filepaths, split.shard_lengths, strict=True)]
        for name, split in splits.items()
    }
