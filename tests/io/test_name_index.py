"""The on-disk index from names to values."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from gatejax.io.atomic import WriteError
from gatejax.io.name_index import NameIndex


def test_the_first_value_of_a_name_is_kept():
    with NameIndex("the calls") as index:
        assert [index.add("a", "ACGT"), index.add("b", ""), index.add("a", "TT")] == [True, True, False]
        assert (index.get("a"), index.get("b"), index.get("c"), len(index)) == ("ACGT", "", None, 2)


def test_values_come_in_the_order_of_adding_without_those_that_were_popped():
    with NameIndex("the drafts") as index:
        for number, name in enumerate("zmab"):
            index.add(name, number)
        assert [index.pop("z"), index.pop("b"), index.pop("z")] == [0, 3, None]
        index.add("c", 4)
        assert list(index.values()) == [1, 2, 4]


def test_each_name_is_new_to_exactly_one_thread():
    with NameIndex("the names", names_only=True) as index, ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(index.add, [str(number // 4) for number in range(400)])) == 100


def test_a_full_temporary_folder_is_named(monkeypatch):
    def connect(*arguments, real=sqlite3.connect, **options):
        (database := real(*arguments, **options)).execute("PRAGMA max_page_count = 4")
        return database

    monkeypatch.setattr(sqlite3, "connect", connect)
    with NameIndex("the drafts") as index, pytest.raises(WriteError, match=r"the drafts in the temporary .* TMPDIR"):
        index.add("a", "A" * 100_000)
