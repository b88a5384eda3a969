"""All that is done to one input molecule: drafting, polishing and filtering."""

from dataclasses import dataclass, replace
from typing import TypeAlias

from gatejax.errors import GatejaxError
from gatejax.frozen.format import FrozenModel
from gatejax.pacbio.caller import Caller
from gatejax.pacbio.drafting import MIN_PASSES, Drafter
from gatejax.pacbio.inputs import Item
from gatejax.pacbio.model import thaw
from gatejax.pacbio.molecule import Molecule, Undrafted
from gatejax.pacbio.outcomes import Fate, Outcome
from gatejax.pacbio.qualities import MAX_QUALITY
from gatejax.pacbio.reads import MODIFICATION_TAGS, Read, finish
from gatejax.pacbio.tracks import MAX_PASSES

Result: TypeAlias = tuple[Fate, Read | None]


@dataclass(frozen=True)
class Settings:
    """As `gatejax.polish` describes them."""

    min_quality: float
    min_length: int
    min_passes: int | None
    by_strand: bool
    hifi_kinetics: bool
    evidence_only: bool
    max_base_quality: int = MAX_QUALITY

    def __post_init__(self) -> None:
        if not self.min_quality >= 0 or 0 < self.min_quality < 1:
            raise GatejaxError(f"the minimum quality is a Phred score (20 is 99% accuracy), not {self.min_quality}")
        if self.max_base_quality < 1:
            raise GatejaxError(f"the highest base quality must be at least 1, not {self.max_base_quality}")
        if self.min_passes is not None and not 0 <= self.min_passes <= MAX_PASSES:
            raise GatejaxError(
                f"the minimum passes must be from 0 to {MAX_PASSES}, the most that are used, not {self.min_passes}"
            )


class Polisher:
    """Safe to share between threads."""

    def __init__(self, model: FrozenModel, settings: Settings) -> None:
        self.settings, self._caller = settings, Caller(thaw(model), settings.evidence_only)
        least = MIN_PASSES if settings.min_passes is None else settings.min_passes
        self._drafter = Drafter(self._caller.model.prior, least, settings.by_strand)

    def __call__(self, item: Item) -> list[Result]:
        """One result or, by strand, two."""
        if isinstance(item, Fate):
            return [(item, None)]
        if isinstance(item, Undrafted):
            subreads, drafted = len(item.subreads), self._drafter(item)
        else:
            subreads, drafted = len(item.passes) + len(item.unaligned), self._drafter.split(item)
        results = ((one, None) if isinstance(one, Fate) else self._polish(one) for one in drafted)
        return [(replace(fate, subreads=subreads), read) for fate, read in results]

    def _polish(self, molecule: Molecule) -> Result:
        settings = self.settings
        outcome, read = finish(molecule, self._caller, settings.hifi_kinetics)
        fate = Fate(read.name, outcome, passes=read.passes, length=len(read.sequence), rq=read.rq)
        if read.passes < (settings.min_passes or 0):
            return replace(fate, outcome=Outcome.FEW_PASSES), None
        if len(read.sequence) < max(settings.min_length, 1):
            return replace(fate, outcome=Outcome.TOO_SHORT), None
        if 0 <= read.rq < 1 - 10 ** (-settings.min_quality / 10):
            return replace(fate, outcome=Outcome.LOW_QUALITY), None
        lost = outcome == Outcome.POLISHED and any(tag[0] in MODIFICATION_TAGS for tag in molecule.draft.tags)
        bare = settings.hifi_kinetics and not any(len(tag[1]) for tag in read.tags if tag[0] in ("fi", "ri", "ip"))
        read = replace(read, qualities=read.qualities.clip(max=min(settings.max_base_quality, MAX_QUALITY)))
        return replace(fate, written=True, lost_modifications=lost, without_kinetics=bare), read
