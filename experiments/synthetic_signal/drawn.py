"""Reads whose signal is drawn from the pore's model, each with the pace, noise and run of a real segment."""

from collections.abc import Iterator
from functools import partial

import jax
import numpy as np
from jaxtyping import Float32, Integer, PyTree, UInt8

from experiments.synthetic_signal.compositions import Composition, draw_bases
from experiments.synthetic_signal.placed import AFTER, BEFORE, MEASURED, TRAIT_GAIN
from experiments.synthetic_signal.pore import Pore
from experiments.synthetic_signal.reads import SEGMENTS_A_READ, training_read
from gatejax.nanopore.learning.labels import SEGMENT, LabelledRead
from gatejax.sequences import Bases

_READS_AT_ONCE = 50
_TEMPLATE = BEFORE + SEGMENT // 5 + AFTER  # More bases than a segment has room for.
_JITTER = 0.075 * TRAIT_GAIN  # Of the measured traits.
_draw = jax.jit(partial(Pore().apply, method="draw"))


def marks_of(bases: Bases, owners: Integer[np.ndarray, "sample"]) -> UInt8[np.ndarray, "sample"]:
    """As `Segments.bases`."""
    seen, starts, dwells = np.unique(owners, return_index=True, return_counts=True)
    marks = np.zeros(len(owners), np.uint8)
    marks[starts + dwells // 2] = bases[seen] + 1
    return marks


def drawn_reads(
    params: PyTree,
    traits: Float32[np.ndarray, "segment trait"],
    chemistry: str,
    composition: Composition,
    count: int,
    rng: np.random.Generator,
) -> Iterator[LabelledRead]:
    """A read's segments are drawn independently, but share their traits and their scaling."""
    rows = _READS_AT_ONCE * SEGMENTS_A_READ
    for done in range(0, count, _READS_AT_ONCE):
        own, bases = rng.choice(traits, _READS_AT_ONCE), draw_bases(composition, rows, _TEMPLATE, rng)
        own[:, :MEASURED] += rng.normal(0, _JITTER, (_READS_AT_ONCE, MEASURED))
        uniform = rng.uniform(1e-6, 1 - 1e-6, (SEGMENT, 3, rows)).astype(np.float32)
        signal, owners = jax.device_get(_draw({"params": params}, bases, own.repeat(SEGMENTS_A_READ, 0), uniform))
        marks = np.stack(list(map(marks_of, bases, owners))).reshape(_READS_AT_ONCE, -1)
        for values, labels in zip(signal.reshape(marks.shape)[: count - done], marks, strict=False):
            yield training_read(f"drawn-{rng.bytes(8).hex()}", chemistry, values, labels, rng)
