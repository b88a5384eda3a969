from dataclasses import replace

import numpy as np
import pytest

from gatejax.consensus.train.labelled import Labelled, Sampling, Truth, labelled_whole
from gatejax.consensus.train.labels import label_molecule
from gatejax.consensus.train.objective import window_errors
from gatejax.consensus.train.presets import TRAINING_PRESETS
from gatejax.dna.sequences import decode
from gatejax.evaluation.concordance import compare
from gatejax.training.datasets.splits import Split

SMALL, PAPER = TRAINING_PRESETS["small"], TRAINING_PRESETS["paper"]


@pytest.fixture(scope="module")
def one(simulate):
    return simulate(1, length=3000, passes=5)


def texts(labels):
    return [decode(label[label > 0] - 1) for label in labels]


@pytest.mark.parametrize("preset", [SMALL, PAPER])
def test_a_window_lies_within_the_truth_and_within_one_split(preset, one, model):
    start, end = compare(one.truth, one.molecule.draft.sequence).truth_offsets()[[1000, 2500]]
    truth = Truth(one.truth[1000:2500], start, end, np.repeat(np.uint8([Split.TRAIN, Split.TUNE]), [700, 800]))
    windows = label_molecule(Labelled(one.molecule, truth), preset, model.prior)
    assert set(windows.splits) == {Split.TRAIN, Split.TUNE}
    for text, split in zip(texts(windows.examples.labels), windows.splits, strict=True):
        assert text in (one.truth[1000:1700], one.truth[1700:2500])[split]
    assert windows.dropped["outside the truth's alignment"] > 10
    labels = windows.examples.labels
    assert window_errors(windows.examples.windows.draft, labels).sum() < 0.05 * np.count_nonzero(labels)  # Not shifted.


@pytest.mark.parametrize(
    ("inserted", "reason"), [("N", "unknown base in the truth"), ("ACGT" * 15, "a third of it differs from the truth")]
)
def test_a_window_with_a_bad_truth_is_dropped_and_counted(inserted, reason, one, model):
    truth = one.truth[:1540] + inserted + one.truth[1540:]
    assert label_molecule(labelled_whole(one.molecule, truth, Split.TRAIN), PAPER, model.prior).dropped == {reason: 1}


def test_sampling_changes_which_windows_are_kept(one, model):
    whole = labelled_whole(one.molecule, one.truth, Split.TRAIN)
    polished, thinned, fragment = (
        set(label_molecule(replace(whole, sampling=sampling), SMALL, model.prior).positions)
        for sampling in (Sampling.POLISHED, Sampling.THINNED, Sampling.FRAGMENT)
    )
    assert set() == fragment < thinned < polished
