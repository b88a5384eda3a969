"""Defines the record of one window, and the quick ways to write one and to read a batch."""

import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

from gatejax.consensus.call.windows import blank_windows
from gatejax.consensus.train.examples import Examples
from gatejax.consensus.train.labels import LabelledWindows
from gatejax.nn import GateConfig


class Field(NamedTuple):
    """How one array of a window is stored."""

    shape: tuple[int | None, ...]  # None is the number of pass rows.
    dtype: Any
    compressed: bool
    doc: str


def fields_of(config: GateConfig) -> dict[str, Field]:
    """Returns the fields of a window's record, by name, for one network.

    A network that stacks its passes has a fixed number of rows, and reads no more than the paper's features.
    """
    rows, columns = None if config.pass_width else config.passes, config.columns
    cells = rows, columns
    fields = {
        "bases": Field(cells, np.uint8, True, "Gap 0, A 1, C 2, G 3, T 4, along the draft; 5 where a pass is absent."),
        "pw": Field(cells, np.uint8, True, "Pulse widths: the CodecV1 code plus one, or 0 for none."),
        "ip": Field(cells, np.uint8, True, "Interpulse durations, coded as `pw` is."),
        "strand": Field((rows,), np.uint8, False, "No pass 0, forward 1, reverse 2."),
        "draft": Field((columns,), np.uint8, False, "The draft, after any edits by the evidence, coded as `bases`."),
        "sn": Field((4,), np.float32, False, "Signal to noise for A, C, G and T; zeros if unknown."),
        "labels": Field((columns + config.padding,), np.uint8, False, "The true bases, 1 to 4, then zeros."),
    }
    if config.pass_width:
        fields["hidden"] = Field(cells, np.uint8, True, "Bases inserted before a column that got no column.")
        fields["habits"] = Field((rows, 4), np.float32, False, "Insertion and deletion rates; mean log pw and ip.")
    if config.evidence:
        fields["evidence"] = Field((columns, 5), np.float32, True, "Each symbol's log-odds against the draft's.")
        fields["votes"] = Field((*cells, 5), np.int8, True, "Each pass's share of `evidence`, in twentieths of a nat.")
    return fields


def features_of(config: GateConfig) -> tfds.features.FeaturesDict:
    """Returns the TFDS description of a window's record."""
    tensors = {
        name: tfds.features.Tensor(shape=shape, dtype=dtype, encoding="zlib" if compressed else "bytes", doc=doc)
        for name, (shape, dtype, compressed, doc) in fields_of(config).items()
    }
    return tfds.features.FeaturesDict(
        {
            "molecule": tfds.features.Text(doc="The draft's name."),
            "position": tfds.features.Scalar(np.int64, doc="Where the window starts in the draft, after any edits."),
            **tensors,
        }
    )


def rows_of(config: GateConfig, examples: Examples) -> int:
    """Returns the number of pass rows in the records of these examples."""
    return np.shape(examples.windows.strand)[1] if config.pass_width else config.passes


def serialise(config: GateConfig, molecule: str, labelled: LabelledWindows) -> Iterator[bytes]:
    """Yields the record of each window, as TFDS would write it.

    TFDS's own encoder holds the GIL for as long as labelling a window takes.
    """
    arrays, fields = labelled.examples.windows._asdict() | {"labels": labelled.examples.labels}, fields_of(config)
    if not config.pass_width:
        blank = blank_windows(len(labelled.positions), config.passes, config.columns)._asdict()
        for name in ("bases", "pw", "ip", "strand"):
            arrays[name] = np.concatenate([arrays[name], blank[name]], axis=1)[:, : config.passes]
    for index, position in enumerate(labelled.positions):
        example = tf.train.Example()
        features = example.features.feature
        features["molecule"].bytes_list.value.append(molecule.encode())
        features["position"].int64_list.value.append(position)
        for name, field in fields.items():
            content = arrays[name][index].tobytes()
            features[name].bytes_list.value.append(zlib.compress(content, 1) if field.compressed else content)
        yield example.SerializeToString(deterministic=True)


def parse_batch(config: GateConfig, records: tf.Tensor) -> dict[str, tf.Tensor]:
    """Decodes a batch of records that have one number of rows. TFDS would decode them one at a time."""
    fields = fields_of(config)
    parsed = tf.io.parse_example(records, dict.fromkeys(fields, tf.io.FixedLenFeature([], tf.string)))
    for name, field in fields.items():
        content = tf.io.decode_compressed(parsed[name], "ZLIB") if field.compressed else parsed[name]
        shape = [tf.size(records), *(size or -1 for size in field.shape)]
        parsed[name] = tf.reshape(tf.io.decode_raw(content, field.dtype), shape)
    return parsed
