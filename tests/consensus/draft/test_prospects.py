"""ZMWs that cannot reach the quality asked for are given up on before their drafts are refined."""

import numpy as np

from experiments.common.simulated_sets import chemistries
from gatejax import Outcome
from gatejax.consensus.molecule import Undrafted
from gatejax.evaluation.calibration import quality_of
from gatejax.pacbio.simulation.molecules import read_molecule
from tests.consensus.hard import flanked, polisher, zmw


def test_only_zmws_that_would_have_failed_are_given_up_on_and_no_read_depends_on_the_threshold():
    rng, unfiltered, given_up = np.random.default_rng(0), polisher(0), {20: 0, 30: 0}
    polishers = {least: polisher(least) for least in given_up}
    for number in range(40):
        subreads, _ = read_molecule(flanked(rng, flank=750), 3 + number % 3, chemistries(), rng)
        item = Undrafted("movie/1", [subread for subread in subreads if len(subread.bases)])
        ((_, read),) = unfiltered(item)
        for least, polish in polishers.items():
            ((result, kept),) = polish(item)
            assert kept is None or np.array_equal(kept.qualities, read.qualities)
            if result.outcome == Outcome.LOW_QUALITY and result.rq is None:
                given_up[least] += 1
                assert read is None or quality_of(np.array(1 - read.rq)) < least - 1
    assert 0 < given_up[20] < given_up[30]


def test_a_zmw_with_a_tandem_repeat_is_never_given_up_on():
    rng = np.random.default_rng(0)
    results = [polisher(50)(zmw(rng, flanked(rng, *parts, flank=600), passes=4))[0][0] for parts in ([], ["CAG" * 50])]
    assert [(result.outcome, result.rq is None) for result in results] == [
        (Outcome.LOW_QUALITY, True),
        (Outcome.LOW_QUALITY, False),
    ]
