from contextlib import closing
from itertools import count
from threading import Event

import pytest

from gatejax.streaming.workers import ordered_map


def test_results_keep_their_order_when_the_first_finishes_last():
    last_done = Event()

    def work(item):
        assert last_done.wait(30) if item == 0 else True
        if item == 3:
            last_done.set()
        return item

    assert list(ordered_map(work, range(4), 2)) == [0, 1, 2, 3]


def test_only_a_few_items_are_read_ahead():
    items = count()
    with closing(ordered_map(str, items, 2)) as results:
        assert next(results) == "0"
    assert next(items) <= 8


def test_a_worker_s_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(ordered_map(lambda item: 1 / item, [1, 0, 2], 2))
