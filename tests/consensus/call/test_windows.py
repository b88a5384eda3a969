from dataclasses import replace

import numpy as np
import pytest

from gatejax.consensus.align.subreads import align_all
from gatejax.consensus.call.caller import Caller
from gatejax.consensus.call.qualities import Source
from gatejax.consensus.call.stitch import stitch
from gatejax.consensus.call.windows import (
    NO_SKIPPING,
    Skipping,
    cannot_reach,
    cut_windows,
    place_windows,
    space_molecule,
)
from gatejax.consensus.molecule import Subread
from gatejax.consensus.train.labelled import labelled_whole
from gatejax.consensus.train.labels import label_molecule
from gatejax.consensus.train.objective import window_errors
from gatejax.consensus.train.presets import TRAINING_PRESETS
from gatejax.dna.sequences import decode, encode, reverse_complement
from gatejax.evaluation.concordance import count_errors
from gatejax.nn.gate.windows import ABSENT, REVERSE
from gatejax.pacbio.reads import finish
from gatejax.training.datasets.splits import Split


@pytest.fixture(params=range(3))
def one(request, simulate):
    return simulate(request.param, length=3000, passes=5)


@pytest.fixture
def spaced(one, model):
    return space_molecule(encode(one.molecule.draft.sequence), one.molecule.passes, model.prior, model.settings, 60)


def test_windows_are_disjoint_and_hold_all_the_doubt_but_not_all_the_draft(spaced, model):
    columns, depth = spaced.columns, np.zeros(len(spaced.columns.error_probability), int)
    for start, end in columns.first[place_windows(spaced, model.config, model.settings)]:
        assert 0 < end - start <= model.config.columns
        depth[start:end] += 1
    assert (depth.min(), depth.max()) == (0, 1)
    assert columns.error_probability[depth == 0].max() <= model.settings.skip_below


def test_labels_stitch_to_the_truth(one, spaced, model):
    config, settings = replace(model.config, padding=10), replace(model.settings, skip_below=-1)
    preset = replace(TRAINING_PRESETS["small"], config=config, settings=settings)
    windows, labels = label_molecule(labelled_whole(one.molecule, one.truth, Split.TRAIN), preset, model.prior).examples
    perfect = np.eye(5, dtype=np.float32)[labels]
    assert decode(stitch(spaced, place_windows(spaced, config, settings), perfect, Source.SKIPPED).bases) == one.truth
    assert (
        window_errors(windows.draft, labels).sum() == count_errors(decode(spaced.evidence.paths.draft), one.truth) > 0
    )


def test_the_doubt_of_a_dropped_column_goes_to_the_next_base(spaced):
    probabilities = np.float32([[[0, 1, 0, 0, 0], [0.7, 0, 0.3, 0, 0], [0, 0, 0, 0.9, 0.1]]])
    calls = stitch(spaced, np.array([[0, 2]]), probabilities, Source.SKIPPED)
    assert decode(calls.bases[:2]) == "AG"
    assert 10 ** (calls.raw[:2] / -10) == pytest.approx([0, 0.4], abs=1e-5)
    assert calls.source[:3].tolist() == [Source.NETWORK, Source.NETWORK, Source.SKIPPED]


def test_every_base_in_a_window_has_its_own_kinetics_on_both_strands(model):
    draft = np.random.default_rng(0).integers(4, size=200).astype(np.uint8)
    subreads = [Subread(bases, 10 + bases, 20 + bases) for bases in (draft, reverse_complement(draft))]
    spaced = space_molecule(draft, align_all(draft, subreads), None, model.settings, 60)
    windows = cut_windows(spaced, np.array([[50, 80]]), (0, 0, 0, 0), 30, rows=4)
    assert (windows.bases[0, :2] == 1 + draft[50:80]).all()
    assert (windows.bases[0, 2:] == ABSENT).all() and windows.bases.shape == (1, 4, 30)
    as_read = np.where(windows.strand[0, :2, None] == REVERSE, 3 - draft[50:80], draft[50:80])
    assert (windows.pw[0, :2] == 10 + as_read).all()
    assert (windows.ip[0, :2] == 20 + as_read).all()


def test_skipping_spares_minor_doubt_but_no_likely_error_and_no_strong_conflict_of_strands(spaced, model):
    def covered(skipping):
        mask = np.zeros(len(spaced.coverage), bool)
        for start, end in place_windows(spaced, model.config, model.settings, skipping):
            mask[start:end] = True
        return mask

    some, columns = covered(Skipping(1000.0, 0.05, 0.25)), spaced.columns
    assert some.sum() < 0.7 * covered(NO_SKIPPING).sum() and some.sum() < covered(Skipping(0.5, 0.05, 0.25)).sum()
    assert 0.02 < columns.base_errors[~some].max() <= 0.05
    assert columns.strand_errors[~some].max() <= 0.005


@pytest.mark.parametrize(("length", "passes"), [(3000, 3), (12_000, 4), (3000, 12), (150, 4)])
def test_no_read_is_given_up_that_reaches_its_rq(simulate, model, length, passes):
    molecule, caller = simulate(length=length, passes=passes).molecule, Caller(model)
    spaced, rq = caller.space(encode(molecule.draft.sequence), molecule.passes), finish(molecule, caller).read.rq
    assert not cannot_reach(spaced, rq)
    assert cannot_reach(spaced, 1 - (1 - rq) / 10) == (length > 150 and passes < 12)


def test_a_read_that_cannot_pass_costs_no_call_of_the_network(simulate, model):
    molecule, asked = simulate(length=3000, passes=3).molecule, []
    read = finish(molecule, Caller(model, network=asked.append, min_rq=0.999)).read
    assert not asked and 0.9 < read.rq < 0.999
