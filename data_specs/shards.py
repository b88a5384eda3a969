"""Writes the records of a TFDS dataset to many splits at once, shuffled, in bounded memory."""

import zlib
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

SHARD_BYTES = 32 << 20


@dataclass
class _Split:
    waiting: list[bytes] = field(default_factory=list)
    waiting_bytes: int = 0
    shard_lengths: list[int] = field(default_factory=list)
    size: int = 0


class Shards:
    """Writes a builder's records to TFRecord files, each shuffled, with a series of files for each split."""

    def __init__(self, builder: tfds.core.DatasetBuilder) -> None:
        self.checksum = 0  # Of every record, in the order given.
        self._builder, self._splits = builder, defaultdict[str, _Split](_Split)
        builder.data_path.mkdir(parents=True, exist_ok=True)

    def add(self, name: str, record: bytes) -> None:
        """Adds a record to the split of that name, and writes a file once enough are waiting."""
        split = self._splits[name]
        split.waiting.append(record)
        split.waiting_bytes += len(record)
        self.checksum = zlib.crc32(record, self.checksum)
        if split.waiting_bytes >= SHARD_BYTES:
            self._write(name, split)

    def close(self) -> None:
        """Writes what is left, and tells the builder its splits."""
        for name, split in self._splits.items():
            if split.waiting:
                self._write(name, split)
        infos = [
            tfds.core.SplitInfo(name, split.shard_lengths, split.size, self._template(name))
            for name, split in sorted(self._splits.items())
        ]
        self._builder.info.set_splits(tfds.core.SplitDict(infos))

    def _template(self, name: str) -> tfds.core.ShardedFileTemplate:
        """Returns the pattern of a split's file names, without the number of files, which is known only at the end."""
        return tfds.core.ShardedFileTemplate(
            self._builder.data_path,
            "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_INDEX}",
            self._builder.name,
            name,
            "tfrecord",
        )

    def _write(self, name: str, split: _Split) -> None:
        number = len(split.shard_lengths)
        with tf.io.TFRecordWriter(
            str(self._template(name).sharded_filepath(shard_index=number, num_shards=None))
        ) as out:
            for index in np.random.default_rng(number).permutation(len(split.waiting)):
                out.write(split.waiting[index])
        split.shard_lengths.append(len(split.waiting))
        split.size += split.waiting_bytes
        split.waiting, split.waiting_bytes = [], 0
