"""Finds drafts by molecule, whatever their order, in memory that does not grow with their number."""

import pickle
import sqlite3
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from gatejax.consensus.molecule import Draft
from gatejax.errors import GatejaxError
from gatejax.pacbio.bam.headers import GroupKey, group_key
from gatejax.pacbio.bam.records import molecule_name

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE drafts (number INTEGER PRIMARY KEY, name TEXT UNIQUE, molecule TEXT);
    CREATE INDEX by_molecule ON drafts (molecule);
    CREATE TABLE set_aside (number INTEGER PRIMARY KEY, draft BLOB);
"""


class DraftStore:
    """Reads the file twice: once for its names, then in step with the subreads.

    Drafts that are read before their turn are set aside. The names and those drafts are kept in a private SQLite
    database, which spills to the temporary folder and leaves no file behind.
    """

    def __init__(self, path: Path, drafts: Callable[[], Generator[Draft, None, None]], cleanup: ExitStack) -> None:
        """`drafts` reads those of the file that are wanted."""
        self.path, self.count = path, 0
        self.groups: set[GroupKey] = set()  # The read groups that drafts without an RG tag belong to.
        self._database = cleanup.enter_context(closing(sqlite3.connect("", check_same_thread=False)))
        self._database.executescript(_SCHEMA)
        for draft in drafts():
            try:
                self._database.execute(
                    "INSERT INTO drafts VALUES (?, ?, ?)", (self.count, draft.name, molecule_name(draft.name))
                )
            except sqlite3.IntegrityError as error:
                raise GatejaxError(f"{path}: two drafts are named {draft.name}") from error
            self.count += 1
            if draft.tag("RG") is None:
                self.groups.add(group_key(draft.name))
        self._unread = enumerate(cleanup.enter_context(closing(drafts())))

    def take(self, molecule: str) -> list[Draft]:
        """The molecule's drafts: usually one, and two if it was called by strand. Each can be taken once."""
        numbers = self._database.execute("SELECT number FROM drafts WHERE molecule = ? ORDER BY number", (molecule,))
        return [self._take(number) for (number,) in numbers.fetchall()]

    def _take(self, wanted: int) -> Draft:
        for (stored,) in self._database.execute("SELECT draft FROM set_aside WHERE number = ?", (wanted,)).fetchall():
            self._database.execute("DELETE FROM set_aside WHERE number = ?", (wanted,))
            return pickle.loads(stored)
        for number, draft in self._unread:
            if number == wanted:
                return draft
            self._database.execute("INSERT INTO set_aside VALUES (?, ?)", (number, pickle.dumps(draft)))
        raise GatejaxError(f"{self.path}: the file changed while it was being read")

    def untaken(self) -> Iterator[Draft]:
        for (stored,) in self._database.execute("SELECT draft FROM set_aside ORDER BY number"):
            yield pickle.loads(stored)
        yield from (draft for _, draft in self._unread)
