import re

import numpy as np
import pytest

import gatejax
from gatejax.evaluation.intervals import change_interval
from tests.evaluation.planting import plant, read


@pytest.mark.parametrize("reads", [1, 2, 30, 1000])
def test_few_errors_in_the_baseline_give_no_upper_end_rather_than_a_huge_one(reads):
    rng = np.random.default_rng(reads)
    for now, before in [(0, 1), (1, 1), (3, 1), (40, 1), (2, 2), (10, 3), (4, 4)]:
        interval = change_interval(*(rng.multinomial(count, [1 / reads] * reads) for count in (now, before)))
        assert interval is None or interval[1] is None or interval[1] <= 900
        assert not now or interval[0] < 100 * (now / before - 1)


def test_errors_that_are_all_in_one_read_give_no_upper_end():
    assert change_interval(np.full(20, 3), np.array([60] + [0] * 19))[1] is None


@pytest.mark.parametrize(("now", "low", "high"), [(5, -58, -41), (500, 4500, 5400)])
def test_enough_errors_give_both_ends_however_large_the_change(now, low, high):
    assert change_interval(np.full(40, now), np.full(40, 10)) == pytest.approx([low, high], rel=0.05)


def test_the_table_shows_an_interval_with_no_upper_end(genome):
    reads, baseline = ([read("one", plant(genome[:3000], mismatches=count))] for count in (3, 1))
    result = gatejax.evaluate(reads, {"chr1": genome}, baseline=baseline)
    assert re.search(r"Mismatches +1.00 +3.00 +\+200.0% +over -\d\d%\n", str(result))
