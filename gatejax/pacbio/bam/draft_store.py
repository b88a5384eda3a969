"""Finds the drafts of a ZMW, whatever their order in the file, in memory that does not grow with their number."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from gatejax.consensus.molecule import Draft
from gatejax.errors import GatejaxError
from gatejax.io.name_index import NameIndex
from gatejax.pacbio.bam.headers import GroupKey, group_key
from gatejax.pacbio.bam.pbi import stale_index
from gatejax.pacbio.bam.records import zmw_name
from gatejax.pacbio.bam.zmw_reader import changed_while_read


class DraftStore:
    """Hands out the drafts of a `--ccs` file by ZMW.

    It reads the file in step with the subreads, and sets aside the drafts that come before their turn. It must know
    which ZMWs have drafts, so a file with no index is first read for its names. The names and the drafts that are set
    aside are kept on disk.
    """

    def __init__(
        self,
        path: Path,
        drafts: Callable[[], Generator[Draft, None, None]],
        indexed: Iterable[tuple[str, int]] | None,
        cleanup: ExitStack,
    ) -> None:
        """`drafts` yields the wanted drafts, from the start each time. `indexed` is the index's ZMWs and counts."""
        self.path, self.count = path, 0
        self.groups: set[GroupKey] = set()  # The read groups that drafts without an RG tag are known to belong to.
        self._mismatch = changed_while_read if indexed is None else stale_index
        # For each ZMW: the numbers of its drafts in the file.
        self._numbers = cleanup.enter_context(NameIndex[list[int]]("the names of the drafts"))
        self._set_aside = cleanup.enter_context(NameIndex[Draft]("the drafts"))
        self._first_to_read = 0
        for zmw, count in self._surveyed(drafts()) if indexed is None else indexed:
            numbers = list(range(self.count, self.count + count))
            if not self._numbers.add(zmw, numbers):
                self._numbers.add(zmw, [*(self._numbers.pop(zmw) or []), *numbers])
            self.count += count
        self._unread = self._checked(cleanup.enter_context(closing(drafts())))

    def take(self, zmw: str) -> list[Draft]:
        """Returns the ZMW's drafts: usually one, and two if it was called by strand. Each can be taken once."""
        drafts = [self._take(number) for number in self._numbers.get(zmw) or []]
        if any(zmw_name(draft.name) != zmw for draft in drafts):
            raise self._mismatch(self.path)
        return drafts

    def untaken(self) -> Iterator[Draft]:
        """Yields the drafts that were never taken, in the file's order."""
        yield from self._set_aside.values()
        for draft in self._unread:
            yield self._in_its_place(draft)
        if self._first_to_read != self.count:
            raise self._mismatch(self.path)

    def _take(self, wanted: int) -> Draft:
        if wanted < self._first_to_read and (stored := self._set_aside.pop(str(wanted))) is not None:
            return stored
        for draft in self._unread:
            if (number := self._first_to_read) == wanted:
                self._first_to_read += 1
                return draft
            self._set_aside.add(str(number), self._in_its_place(draft))
        raise self._mismatch(self.path)

    def _in_its_place(self, draft: Draft) -> Draft:
        """Counts and returns a draft that no ZMW has asked for, and refuses one that should be another ZMW's."""
        if self._first_to_read not in (self._numbers.get(zmw_name(draft.name)) or []):
            raise self._mismatch(self.path)
        self._first_to_read += 1
        return draft

    def _surveyed(self, drafts: Iterator[Draft]) -> Iterator[tuple[str, int]]:
        """Yields the ZMW of each draft, and notes its read group."""
        for draft in self._checked(drafts):
            if draft.tag("RG") is None:
                self.groups.add(group_key(draft.name))
            yield zmw_name(draft.name), 1

    def _checked(self, drafts: Iterator[Draft]) -> Iterator[Draft]:
        """Yields the drafts, and refuses a name that comes twice."""
        with NameIndex[None]("the names of the drafts", names_only=True) as names:
            for draft in drafts:
                if not names.add(draft.name):
                    raise GatejaxError(f"{self.path}: two drafts are named {draft.name}")
                yield draft
