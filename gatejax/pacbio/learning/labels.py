"""Training examples: windows, each with the bases that it should have been."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import UInt8

from gatejax.evaluation.concordance import compare
from gatejax.nn.config import GateConfig
from gatejax.nn.windows import Windows
from gatejax.pacbio.sequences import UNKNOWN, decode, encode
from gatejax.pacbio.windows import FeatureSettings, Spaced, cut_windows, place_windows


class Examples(NamedTuple):
    windows: Windows
    labels: UInt8[np.ndarray, "batch padded_column"]  # Symbols 1 to 4, then zeros.


def label_molecule(
    spaced: Spaced, sn: tuple[float, ...], truth: str, config: GateConfig, settings: FeatureSettings
) -> Examples:
    """The windows that polishing would give the network, labelled from a truth in the draft's orientation.

    A window is left out if its label does not fit in it, holds an unknown base, or differs from the draft in a
    third of its bases: there the truth is more likely misplaced than the draft wrong.
    """
    ranges = place_windows(spaced, config, settings)
    concordance = compare(decode(spaced.evidence.tracks.draft), truth)
    errors = np.diff(np.searchsorted(concordance.error_positions(), ranges))[:, 0]
    bases, room = encode(truth), config.columns + config.padding
    labels, usable = np.zeros((len(ranges), room), np.uint8), errors < config.columns / 3
    for index, (start, end) in enumerate(concordance.truth_offsets()[ranges]):
        usable[index] &= end - start <= room and UNKNOWN not in bases[start:end]
        if usable[index]:
            labels[index, : end - start] = 1 + bases[start:end]
    return Examples(cut_windows(spaced, ranges[usable], sn, config.columns), labels[usable])


def take(examples: Examples, indices: np.ndarray | slice) -> Examples:
    return jax.tree.map(lambda values: values[indices], examples)
