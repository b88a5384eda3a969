"""Streams the signal of many files, past any that is damaged, and marks the reads that the model is not for."""

from collections.abc import Callable, Generator, Hashable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jaxtyping import Int16

from gatejax.errors import GatejaxError
from gatejax.io.name_index import NameIndex
from gatejax.nanopore.outcomes import ReadOutcome
from gatejax.nanopore.readers.damage import DamagedFileError
from gatejax.nanopore.readers.files import read_signals, rules_out
from gatejax.nanopore.signal.chemistry import UNKNOWN_PORE, Chemistry, identify
from gatejax.nanopore.signal.levels import SHIPPED_PORE
from gatejax.nanopore.signal.pore_detection import R10_PORE, PoreTest
from gatejax.nanopore.signal.signals import RunInfo, Signal
from gatejax.streaming.chunks import Chunk

_PATIENCE = 200  # How many reads of other chemistries `survey` passes before it says what it is doing.


@dataclass
class SignalInputs:
    """The files of signal that one run calls, with the runs and the damage that were met in them so far."""

    files: Sequence[Path]
    chemistries: Sequence[Chemistry]  # The model's.
    model: str  # Its name, for messages.
    chunk: Chunk
    notice: Callable[[str], None]
    runs: dict[RunInfo, None] = field(default_factory=dict)  # The runs to call that were met so far, in order.
    damaged: list[str] = field(default_factory=list)  # A message for each file.
    _noticed: set[Hashable] = field(default_factory=set)
    _is_r10: dict[Hashable, bool] = field(default_factory=dict)  # For each run whose signal was tested.

    def survey(self) -> None:
        """Refuses inputs that have reads or damage, but nothing to call. It stops at the first read to call.

        It looks at every chunk's reads, so that a chunk which happens to have none to call can still be merged.
        """
        misfit, damage, misfits = "", "", 0
        with self._pore_test() as test:
            for path in self.files:
                try:
                    with closing(read_signals(path)) as signals:
                        for number, signal in enumerate(signals):
                            if signal.damage:
                                damage = damage or _damage_message(signal, path)
                            elif (chemistry := self._chemistry(signal, path, test)).fits(self.chemistries):
                                self._admit(signal.run, path)
                                return
                            else:
                                misfit = misfit or self._misfit_message(chemistry, signal, path)
                                if (misfits := misfits + 1) == _PATIENCE:
                                    self.notice(f"{misfit}. Looking through the rest for a read that can be called")
                            if misfit and not number and rules_out(path, self._may_fit):
                                break
                except DamagedFileError as error:
                    damage = damage or str(error)
        if misfit:
            raise GatejaxError(f"no read can be called. {misfit}" + (f". Also, {damage}" if damage else ""))
        if damage:
            several = f"none of the {len(self.files):,} files could be read; the first: " if len(self.files) > 1 else ""
            raise GatejaxError(several + damage)

    def signals(self) -> Generator[tuple[Signal, ReadOutcome | None], None, None]:
        """Yields each signal of the chunk with the reason to skip it, if any."""
        with NameIndex[None]("the names of the reads", names_only=True) as seen, self._pore_test() as test:
            for path in self.files:
                try:
                    with closing(read_signals(path, self.chunk.holds)) as signals:
                        for signal in signals:
                            outcome = self._outcome(signal, path, test)
                            # People often keep a read in two formats. A copy that is skipped does not hide the other.
                            yield signal, outcome or (None if seen.add(signal.name) else ReadOutcome.REPEATED)
                except DamagedFileError as error:
                    self.damaged.append(str(error))
                    self.notice(f"{error}; going on without what could not be read")

    def _outcome(self, signal: Signal, path: Path, test: PoreTest) -> ReadOutcome | None:
        """Returns the reason to skip a signal, or None if it is to be called. The user is told of each reason once."""
        if signal.damage:
            self._notice_once(path, f"{_damage_message(signal, path)}; such reads are counted and skipped")
            return ReadOutcome.DAMAGED
        if (chemistry := self._chemistry(signal, path, test)).fits(self.chemistries):
            self._admit(signal.run, path)
            return None
        message = self._misfit_message(chemistry, signal, path)
        self._notice_once(chemistry, f"{message}. Such reads are counted and skipped")
        is_rate = chemistry.fits_but_for_rate(self.chemistries)
        return ReadOutcome.OTHER_SAMPLE_RATE if is_rate else ReadOutcome.OTHER_CHEMISTRY

    def _admit(self, run: RunInfo, path: Path) -> None:
        """Notes a run whose reads are called, for the BAM header, and says so if its pore had to be assumed."""
        self.runs[run] = None
        if run.chemistry.pore == UNKNOWN_PORE:
            message = f"{path}: does not name its pore. Its sample rate fits, so it is taken for {self._known}"
            self._notice_once(run.chemistry, message)

    def _notice_once(self, subject: Hashable, message: str) -> None:
        if subject not in self._noticed:
            self._noticed.add(subject)
            self.notice(message)

    @property
    def _known(self) -> str:
        """The model's chemistries, as a message names them."""
        return " or ".join(map(str, self.chemistries))

    def _misfit_message(self, chemistry: Chemistry, signal: Signal, path: Path) -> str:
        found = str(chemistry).replace(f"{UNKNOWN_PORE} ", "")
        verb = "is" if chemistry == signal.run.chemistry else "does not name its pore, and by its signal is"
        return f"{path}: {verb} {found}, but {self.model} is for {self._known}; {chemistry.advice()}"

    def _may_fit(self, tags: Mapping[str, str]) -> bool:
        """Returns whether a run's reads would fit at some sample rate. Each read may have its own."""
        return identify(tags, 1).fits_but_for_rate(self.chemistries)

    def _chemistry(self, signal: Signal, path: Path, test: PoreTest) -> Chemistry:
        """Returns the chemistry that the file names, or else that the run's signal shows."""
        if (run := self._run_to_test(signal, path)) is None:
            return signal.run.chemistry
        if run not in self._is_r10:
            self._is_r10[run] = test.is_r10(run)
        return signal.run.chemistry._replace(pore=R10_PORE) if self._is_r10[run] else signal.run.chemistry

    def _run_to_test(self, signal: Signal, path: Path) -> Hashable | None:
        """Returns a key for the read's run if only its signal can tell whether it is R9.4.1, and otherwise None.

        Where a run has no ID, each file counts as a run.
        """
        run = signal.run
        if run.chemistry.pore != UNKNOWN_PORE or run.chemistry.molecule != "DNA":
            return None
        if {known.pore for known in self.chemistries if run.chemistry.fits([known])} != {SHIPPED_PORE}:
            return None
        return run if run.run_id else (run, path, signal.file)

    @contextmanager
    def _pore_test(self) -> Iterator[PoreTest]:
        """Yields the test that tells R10 from R9.4.1 by signal. It reads the files anew, whatever the chunk."""

        def every_read() -> Generator[tuple[Hashable | None, Int16[np.ndarray, "samples"]], None, None]:
            for path in self.files:
                with suppress(DamagedFileError), closing(read_signals(path)) as signals:
                    yield from ((self._run_to_test(signal, path), signal.raw) for signal in signals)

        with closing(every_read()) as reads:
            yield PoreTest(reads)


def _damage_message(signal: Signal, path: Path) -> str:
    return f"{path}: is damaged at read {signal.name} ({signal.damage})"
