"""Streams the signal of many files, past any that is damaged, and stops at any that the model is not for."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from gatejax.errors import GatejaxError
from gatejax.nanopore.chemistry import UNKNOWN_PORE, Chemistry
from gatejax.nanopore.outcomes import ReadOutcome
from gatejax.nanopore.readers.files import DamagedFileError, read_signals
from gatejax.nanopore.signals import RunInfo, Signal
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.seen import first_visits

_SURVEYED = 100  # Files that are looked into before any work.


@dataclass
class SignalInputs:
    files: Sequence[Path]
    chemistries: Sequence[Chemistry]  # The model's.
    model: str
    chunk: Chunk
    notice: Callable[[str], None]
    runs: dict[RunInfo, None] = field(default_factory=dict)  # Those met so far, in order.
    damaged: list[str] = field(default_factory=list)  # A message for each file.

    def survey(self) -> None:
        """Checks the first read of some of the files, so that a wrong chemistry is refused at once."""
        for path in self.files[:: -(-len(self.files) // _SURVEYED)]:
            with suppress(DamagedFileError), closing(read_signals(path)) as signals:
                for signal in islice(signals, 1):
                    self._check(signal.run, path)

    def signals(self) -> Generator[tuple[Signal, ReadOutcome | None], None, None]:
        """Yields each signal with the reason to skip it, if any. An archive often holds a read in two formats."""
        with first_visits() as first_visit:
            for path in self.files:
                try:
                    for signal in read_signals(path, self.chunk.holds):
                        self._check(signal.run, path)
                        yield signal, None if first_visit(signal.name) else ReadOutcome.REPEATED
                except DamagedFileError as error:
                    if len(self.files) == 1 and not self.runs:
                        raise
                    self.damaged.append(str(error))
                    self.notice(f"{error}; going on without what could not be read")
        if len(self.damaged) == len(self.files) and not self.runs:
            raise GatejaxError(f"none of the {len(self.files):,} files could be read; the first: {self.damaged[0]}")

    def _check(self, run: RunInfo, path: Path) -> None:
        if run in self.runs:
            return
        known = " or ".join(map(str, self.chemistries))
        if not run.chemistry.fits(self.chemistries):
            found = str(run.chemistry).replace(f"{UNKNOWN_PORE} ", "")
            raise GatejaxError(f"{path}: is {found}, but {self.model} is for {known}, and its calls would be nonsense")
        if run.chemistry.pore == UNKNOWN_PORE and all(other.chemistry != run.chemistry for other in self.runs):
            self.notice(f"{path}: does not name its pore. Its sample rate fits, so it is taken for {known}")
        self.runs[run] = None
