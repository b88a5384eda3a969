"""An index from names to values that is kept on disk, so that memory does not grow with the number of reads."""

import pickle
import sqlite3
from collections.abc import Iterator
from threading import Lock
from typing import Any, Generic, Self, TypeVar

from gatejax.io.scratch import no_room

Value = TypeVar("Value")


class NameIndex(Generic[Value]):
    """Maps the names of reads or ZMWs to values, in a private SQLite database. Safe to share between threads.

    Use it in a `with` block. The database spills to the temporary folder and leaves no file behind. If that folder
    fills, any method raises a `WriteError` that names `contents`, such as "the drafts".

    An index with `names_only` is a set: it takes half the room, and cannot list its `values`.
    """

    def __init__(self, contents: str, names_only: bool = False) -> None:
        self._contents, self._lock = contents, Lock()
        self._database = sqlite3.connect("", check_same_thread=False)
        self._execute("PRAGMA journal_mode = OFF")
        layout = "WITHOUT ROWID" if names_only else ""  # That layout stores a name once, but is slow for long rows.
        self._execute(f"CREATE TABLE entries (name TEXT PRIMARY KEY, value BLOB) {layout}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._database.close()

    def __len__(self) -> int:
        _, (count,) = self._execute("SELECT COUNT(*) FROM entries")
        return count

    def add(self, name: str, value: Value | None = None) -> bool:
        """Stores the value unless the name is already there, and returns whether the name was new."""
        stored = None if value is None else pickle.dumps(value)
        changed, _ = self._execute("INSERT OR IGNORE INTO entries VALUES (?, ?)", name, stored)
        return changed > 0

    def get(self, name: str) -> Value | None:
        """Returns the name's value, or None if it has none."""
        _, row = self._execute("SELECT value FROM entries WHERE name = ?", name)
        return pickle.loads(row[0]) if row and row[0] else None

    def pop(self, name: str) -> Value | None:
        """Removes and returns the name's value, or returns None if it has none."""
        if (value := self.get(name)) is not None:
            self._execute("DELETE FROM entries WHERE name = ?", name)
        return value

    def values(self) -> Iterator[Value]:
        """Yields the values in the order in which they were added."""
        query, number = "SELECT rowid, value FROM entries WHERE rowid > ? ORDER BY rowid LIMIT 1", 0
        while row := self._execute(query, number)[1]:
            number, stored = row
            yield pickle.loads(stored)

    def _execute(self, statement: str, *parameters: object) -> tuple[int, Any]:
        """Runs a statement, and returns the number of rows that it changed and the first row that it found."""
        try:
            with self._lock:
                cursor = self._database.execute(statement, parameters)
                return cursor.rowcount, cursor.fetchone()
        except sqlite3.OperationalError as error:
            raise no_room(self._contents, error) from error
