"""What became of each signal."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from gatejax.streaming.accounts import Account


class ReadOutcome(StrEnum):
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
    INPUTS = "signals"
    OUTCOMES = ReadOutcome

    damaged: list[str] = field(default_factory=list)  # A message for each file that could not be read to its end.

    def remarks(self) -> list[str]:
        return [f"{len(self.damaged):>12,}  damaged files; the first: {self.damaged[0]}"] if self.damaged else []

    def details(self) -> dict[str, Any]:
        return {"damaged_files": self.damaged}

    def absorb(self, stored: dict[str, Any]) -> None:
        super().absorb(stored)
        self.damaged[:] = dict.fromkeys(
            [*self.damaged, *stored.get("damaged_files", [])]
        )  # Every chunk opens every file.
