"""Finds the base of each sample in real segments, and draws the batches that the pore's model learns from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from gatejax.nanopore.signal.levels import shipped_levels
from gatejax.nanopore.signal.pore_model import AFTER, BEFORE, Placed
from gatejax.nanopore.signal.resquiggle import resquiggle
from gatejax.nanopore.train.labels import MOST_BASES, SEGMENT, Segments

_USUAL = np.array([9, 0.24, 0.28])  # Samples a base, the mean step between samples, and their spread about the levels.
TRAIT_GAIN = 4  # On their logs, which then spread about as widely as the other inputs.
MEASURED = len(_USUAL)  # The traits after these name the run.
_SAMPLES, _BASES = 400, 72  # Of an example.
_ROOM = MOST_BASES + _BASES + AFTER  # For a segment's bases, and an example at their end.


class Examples(NamedTuple):
    """A batch for the pore's model, with a mask of the samples that count in its loss."""

    placed: Placed  # Each starts with the first sample of base BEFORE.
    counted: Bool[np.ndarray, "row sample"]


def place(runs: Sequence[Segments]) -> Placed:
    """Returns the runs' segments on the scale of the levels, with each sample's base and each segment's traits."""
    table, rows = shipped_levels(), []
    for run, segments in zip(np.eye(len(runs)), runs, strict=True):
        for signal, marks in zip(segments.signal.astype(np.float32), segments.bases, strict=True):
            levels = table.means[table.kmers(bases := marks[marks > 0] - 1)]
            edges = resquiggle(signal.repeat(2), levels).edges // 2  # It takes samples in pairs.
            owners = edges[1:-1].searchsorted(np.arange(SEGMENT), "right").astype(np.int32)
            slope, intercept = np.polyfit(levels[owners], signal, 1)
            signal = ((signal - intercept) / slope).astype(np.float32)
            measures = [SEGMENT / len(bases), np.abs(np.diff(signal)).mean(), (signal - levels[owners]).std()]
            traits = np.append(TRAIT_GAIN * np.log(measures / _USUAL), run).astype(np.float32)
            rows.append((signal, np.pad(bases, (0, _ROOM - len(bases))), owners, traits))
    return Placed(*map(np.stack, zip(*rows, strict=True)))


def draw_examples(placed: Placed, count: int, rng: np.random.Generator) -> Examples:
    """Draws a batch of short stretches from placed segments."""
    rows = rng.integers(len(placed.signal), size=(count, 1))
    owners = placed.owners[rows[:, 0]]
    last = owners[:, -1:] - AFTER  # The first base whose neighbours are not all known.
    first = np.maximum(placed.owners[rows, rng.integers(SEGMENT - _SAMPLES, size=(count, 1))], BEFORE)
    samples = (owners < first).sum(1, keepdims=True) + np.arange(_SAMPLES)
    counted, samples = samples < SEGMENT, np.minimum(samples, SEGMENT - 1)
    counted &= (owners := placed.owners[rows, samples]) < np.minimum(last, first + _BASES - 1)
    bases = placed.bases[rows, first + np.arange(-BEFORE, _BASES + AFTER)]
    owners = (BEFORE + np.clip(owners - first, 0, _BASES - 1)).astype(np.int32)
    return Examples(Placed(placed.signal[rows, samples], bases, owners, placed.traits[rows[:, 0]]), counted)
