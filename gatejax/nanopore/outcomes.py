"""The outcomes that a nanopore signal can have, and the summary that counts them."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from gatejax.streaming.accounts import Account


class ReadOutcome(StrEnum):
    """What happened to one read's signal, as the summary and the sequencing summary name it."""

    CALLED = "called"
    LOW_QUALITY = "filtered: low quality"
    NO_BASES = "filtered: no bases"
    NO_SIGNAL = "skipped: too little signal"
    CONSTANT = "skipped: constant signal"
    TOO_LONG = "skipped: too long"
    REPEATED = "skipped: read seen before"
    OTHER_CHEMISTRY = "skipped: other chemistry"
    OTHER_SAMPLE_RATE = "skipped: other sample rate"
    DAMAGED = "skipped: damaged read"


@dataclass
class BasecallSummary(Account):
    """The summary of a run of `basecall`: its signals by outcome, its reads and bases, and any damaged files."""

    INPUTS = "signals"
    OUTCOMES = ReadOutcome

    damaged: list[str] = field(default_factory=list)  # A message for each file that could not be read to its end.

    def remarks(self) -> list[str]:
        """Returns a line on the damaged files, if there were any."""
        return [f"{len(self.damaged):>12,}  damaged files; the first: {self.damaged[0]}"] if self.damaged else []

    def details(self) -> dict[str, Any]:
        """Returns the messages on damaged files, for the JSON summary."""
        return {"damaged_files": self.damaged}

    def absorb(self, stored: dict[str, Any]) -> None:
        """Adds a stored JSON summary to this one. A damaged file counts once, though every chunk opens it."""
        super().absorb(stored)
        self.damaged[:] = dict.fromkeys([*self.damaged, *stored.get("damaged_files", [])])
