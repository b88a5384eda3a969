"""Finds the drafts of a ZMW, whatever their order in the file, in memory that does not grow with their number."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from itertools import groupby
from pathlib import Path

from gatejax.consensus.molecule import Draft
from gatejax.errors import GatejaxError
from gatejax.io.name_index import NameIndex
from gatejax.pacbio.bam.headers import GroupKey, group_key
from gatejax.pacbio.bam.records import zmw_name


class DraftStore:
    """Hands out the drafts of a `--ccs` file by ZMW.

    It reads the file twice: once for its names, then in step with the subreads. Drafts that are read before their
    turn are set aside. The names and those drafts are kept on disk.
    """

    def __init__(self, path: Path, drafts: Callable[[], Generator[Draft, None, None]], cleanup: ExitStack) -> None:
        """Indexes the wanted drafts of the file, which `drafts` yields from the start each time that it is called."""
        self.path, self.count = path, 0
        self.groups: set[GroupKey] = set()  # The read groups that drafts without an RG tag belong to.
        # For each ZMW: the names of its drafts, and their numbers in the file.
        self._numbers = cleanup.enter_context(NameIndex[dict[str, int]]("the names of the drafts"))
        self._set_aside = cleanup.enter_context(NameIndex[Draft]("the drafts"))
        for zmw, adjacent in groupby(drafts(), lambda draft: zmw_name(draft.name)):
            numbers = self._numbers.pop(zmw) or {}
            for draft in adjacent:
                if draft.name in numbers:
                    raise GatejaxError(f"{path}: two drafts are named {draft.name}")
                numbers[draft.name] = self.count
                self.count += 1
                if draft.tag("RG") is None:
                    self.groups.add(group_key(draft.name))
            self._numbers.add(zmw, numbers)
        self._unread = enumerate(cleanup.enter_context(closing(drafts())))

    def take(self, zmw: str) -> list[Draft]:
        """Returns the ZMW's drafts: usually one, and two if it was called by strand. Each can be taken once."""
        return [self._take(name, number) for name, number in (self._numbers.get(zmw) or {}).items()]

    def _take(self, name: str, wanted: int) -> Draft:
        if (stored := self._set_aside.pop(name)) is not None:
            return stored
        for number, draft in self._unread:
            if number == wanted:
                return draft
            self._set_aside.add(draft.name, draft)
        raise GatejaxError(f"{self.path}: the file changed while it was being read")

    def untaken(self) -> Iterator[Draft]:
        """Yields the drafts that were never taken, in the file's order."""
        yield from self._set_aside.values()
        yield from (draft for _, draft in self._unread)
