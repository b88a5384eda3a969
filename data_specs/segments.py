"""The TFDS builders of labelled nanopore signal, their records, and the preparing of one chunk of a dataset."""

import os
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from etils import epath

from data_specs.shards import Shards
from data_specs.writing import LABELLED, Tally, write_chunk
from gatejax.nanopore.train.labels import SEGMENT, Dropped, LabelledRead, Segments, SignalSource
from gatejax.nanopore.train.presets import segment_features
from gatejax.nanopore.train.validation_segments import KEPT_SEGMENTS, write_validation_segments
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.workers import available_cores, ordered_map
from gatejax.training.datasets.prepared import SIGNAL, Manifest
from gatejax.training.datasets.splits import Split

_FIELDS = {
    "signal": (np.float16, "Scaled as the features in prepared.json say."),
    "bases": (np.uint8, "A, C, G, T as 1 to 4, each at its middle sample; 0 elsewhere."),
}


class NanoporeSegments(tfds.core.dataset_builder.FileReaderBuilder):
    """Segments of nanopore signal, labelled from a reference."""

    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES: ClassVar = {"1.0.0": "Segments of scaled signal, and their bases."}
    BUILDER_CONFIGS: ClassVar = [tfds.core.BuilderConfig(name=SIGNAL, description="What every preset reads.")]

    def __init__(self, *, source: SignalSource, **options: Any) -> None:
        self.source, self.kept = source, Counter({split.name.lower(): 0 for split in Split})
        super().__init__(file_format="tfrecord", config=SIGNAL, **options)

    def _info(self) -> tfds.core.DatasetInfo:
        features = {
            "read": tfds.features.Text(doc="The read's ID."),
            "position": tfds.features.Scalar(np.int64, doc="Where the segment starts, in the read without its stalls."),
            **{
                name: tfds.features.Tensor(shape=(SEGMENT,), dtype=kind, encoding="bytes", doc=doc)
                for name, (kind, doc) in _FIELDS.items()
            },
        }
        description = f"{self.__doc__} Split {self.source.split}."
        return tfds.core.DatasetInfo(
            builder=self, description=description, features=tfds.features.FeaturesDict(features)
        )

    def _download_and_prepare(self, dl_manager: Any, download_config: Any = None) -> None:
        self.build(available_cores(), lambda _: None)

    def build(self, threads: int, each: Callable[[LabelledRead | Dropped], None]) -> int:
        """Writes every split in one pass. Returns the records' checksum."""
        writer = Shards(self)
        with closing(ordered_map(lambda task: task(), self.source.tasks, threads)) as results:
            for read in results:
                each(read)
                for index, split in enumerate([] if isinstance(read, Dropped) else read.splits):
                    self.kept[name := Split(split).name.lower()] += 1
                    writer.add(name, _serialise(read, index))
        writer.close()
        return writer.checksum


def _serialise(read: Any, index: int) -> bytes:
    example = tf.train.Example()
    features = example.features.feature
    features["read"].bytes_list.value.append(read.name.encode())
    features["position"].int64_list.value.append(read.starts[index])
    for name in _FIELDS:
        features[name].bytes_list.value.append(getattr(read.segments, name)[index].tobytes())
    return example.SerializeToString(deterministic=True)


def parse_segments(records: tf.Tensor) -> dict[str, tf.Tensor]:
    """Decodes a batch of records into their signal and their bases."""
    parsed = tf.io.parse_example(records, dict.fromkeys(_FIELDS, tf.io.FixedLenFeature([], tf.string)))
    return {name: tf.io.decode_raw(parsed[name], kind) for name, (kind, _) in _FIELDS.items()}


def prepare_signal(
    source: SignalSource,
    output: str | os.PathLike[str],
    chunk: Chunk = Chunk(),  # noqa: B008
    *,
    threads: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Manifest:
    """Writes one chunk of a dataset of labelled signal, and returns its manifest. `source` gives that chunk's reads."""

    def write(folder: epath.Path) -> Manifest:
        tally, chemistries, validation = Tally(source.origin, source.total, progress), set[str](), list[Segments]()
        unused = 0

        def count(read: LabelledRead | Dropped) -> None:
            nonlocal unused
            if isinstance(read, Dropped):
                return tally.add(f"dropped: {read}")
            tally.add(LABELLED, read.name)
            chemistries.add(read.chemistry)
            unused += read.unused
            for index in np.flatnonzero(np.equal(read.splits, Split.TUNE)):
                if len(validation) < max(KEPT_SEGMENTS // chunk.count, 1):
                    validation.append(Segments(*(column[[index]] for column in read.segments)))

        builder = NanoporeSegments(source=source, data_dir=folder)
        checksum = builder.build(threads or available_cores(), count)
        tally.check(chunk)
        builder.info.write_to_directory(builder.data_dir)
        segments = {
            "features": segment_features(source.scaling),
            "folder": "/".join(builder.data_path.parts[-3:]),
            "checksum": checksum,
            "kept": dict(builder.kept),
            "dropped": {"unmapped, or far from their levels": unused},
        }
        files = write_validation_segments(folder, validation)
        return Manifest(
            source.origin,
            source.split,
            sorted(chemistries),
            dict(tally.outcomes),
            {SIGNAL: segments},
            files,
            tally.sample,
            {},
        )

    return write_chunk(output, chunk, source.origin, source.split, write)
