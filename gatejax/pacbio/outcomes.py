"""What became of each molecule."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum


class Outcome(StrEnum):
    POLISHED = "polished"
    NO_SUBREADS = "passed through: no subreads"
    MISSING_SUBREADS = "passed through: subreads missing"
    LOW_QUALITY = "filtered: low quality"
    TOO_SHORT = "filtered: too short"
    LOW_SNR = "skipped: low signal-to-noise"
    FEW_PASSES = "skipped: too few passes"
    NO_CONSENSUS = "skipped: passes disagree"
    HETERODUPLEX = "skipped: strands differ"
    NO_DRAFT = "skipped: no draft"
    TOO_LONG = "skipped: too long"
    MALFORMED = "skipped: malformed"


@dataclass(frozen=True)
class Skipped:
    """A molecule, or one strand of it, that is not polished."""

    name: str
    outcome: Outcome
    reason: str = ""
    passes: int | None = None  # Full ones, if it came as far as counting them.


@dataclass
class Summary:
    """Each molecule is counted under one outcome. The strands of a by-strand molecule count as two."""

    outcomes: Counter[Outcome] = field(default_factory=Counter)
    reads: int = 0
    bases: int = 0
    lost_modifications: int = 0  # Polished reads whose draft had MM or ML tags.
    first_malformed: str = ""

    @property
    def molecules(self) -> int:
        return self.outcomes.total()

    def __str__(self) -> str:
        lines = [f"{self.molecules:>12,}  molecules"]
        lines += [f"{self.outcomes[outcome]:>12,}    {outcome}" for outcome in Outcome if self.outcomes[outcome]]
        lines.append(f"{self.reads:>12,}  reads written, {self.bases:,} bases")
        if self.lost_modifications:
            lines.append(
                f"MM and ML tags describe the old bases, and were dropped from {self.lost_modifications:,} reads."
            )
        if self.first_malformed:
            lines.append(f"The first malformed molecule: {self.first_malformed}")
        return "\n".join(lines)
