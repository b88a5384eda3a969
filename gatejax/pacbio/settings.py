"""The settings of `polish` that decide its reads."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from gatejax.consensus.call.qualities import MAX_QUALITY
from gatejax.consensus.hmm.paths import MAX_PASSES
from gatejax.consensus.molecule import MAX_DRAFT_LENGTH
from gatejax.errors import GatejaxError

DEFAULT_MIN_QUALITY = 20
_LEAST_ERROR = 1e-10  # Keeps the Phred score of an accuracy of 1 finite. No read reaches it.


@dataclass(frozen=True)
class Settings:
    """The settings as `gatejax.polish` describes them. `min_quality` is None if the user gave no threshold."""

    min_quality: float | None
    min_length: int
    min_passes: int | None
    by_strand: bool
    hifi_kinetics: bool
    evidence_only: bool
    max_base_quality: int = MAX_QUALITY
    max_length: int = MAX_DRAFT_LENGTH
    hd_finder: bool = False

    def __post_init__(self) -> None:
        if self.max_base_quality < 1:
            raise GatejaxError(f"the highest base quality must be at least 1, not {self.max_base_quality}")
        if self.min_passes is not None and not 0 <= self.min_passes <= MAX_PASSES:
            raise GatejaxError(
                f"the minimum passes must be from 0 to {MAX_PASSES}, the most that are used, not {self.min_passes}"
            )
        if not 0 <= self.max_length <= MAX_DRAFT_LENGTH:
            raise GatejaxError(
                f"the maximum length must be from 0 to {MAX_DRAFT_LENGTH:,}, the longest draft that gatejax polishes, "
                f"not {self.max_length:,}"
            )
        if 0 < self.max_length < min(self.min_length, MAX_DRAFT_LENGTH):
            raise GatejaxError(f"the maximum length, {self.max_length:,}, is below the minimum, {self.min_length:,}")
        if self.hd_finder and self.by_strand:
            raise GatejaxError("give --hd-finder or --by-strand, not both: --by-strand already splits every ZMW")

    def recorded(self) -> dict[str, Any]:
        """Returns the settings as a summary and a journal record them, with a number for the default threshold too."""
        return asdict(self) | {"min_quality": self.threshold, "threshold_given": self.min_quality is not None}

    @property
    def threshold(self) -> float:
        """The lowest predicted quality of a read that is kept."""
        return DEFAULT_MIN_QUALITY if self.min_quality is None else self.min_quality

    @property
    def min_rq(self) -> float:
        """The lowest predicted accuracy of a read that is kept."""
        return 1 - 10 ** (-self.threshold / 10)

    @property
    def longest_draft(self) -> int:
        """The most bases of a draft that is polished. A `max_length` of 0 lifts the user's limit, as in ccs."""
        return self.max_length or MAX_DRAFT_LENGTH


def quality_threshold(min_quality: float | None, min_rq: float | None) -> float | None:
    """Returns the user's threshold as a Phred score, from either spelling, or None if there is none."""
    if min_rq is None:
        if min_quality is not None and (not min_quality >= 0 or 0 < min_quality < 1):
            raise GatejaxError(
                f"the minimum quality is a Phred score (20 is 99% accuracy), not {min_quality}; "
                "--min-rq takes an accuracy"
            )
        return min_quality
    if min_quality is not None:
        raise GatejaxError("give --min-quality or --min-rq, not both: they set the same threshold")
    if not (0 <= min_rq <= 1 or min_rq == -1):  # PacBio's instruments give ccs -1 to keep every read.
        raise GatejaxError(
            f"the minimum rq is an accuracy from 0 to 1 (0.99 is Q20), not {min_rq}; --min-quality takes a Phred score"
        )
    # Rounded, so that 0.99 and Q20 are one run to --resume and to merge.
    return round(-10 * math.log10(max(1 - min_rq, _LEAST_ERROR)), 9) if min_rq > 0 else 0.0
