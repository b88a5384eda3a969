"""All that is done to one input molecule: drafting, polishing and filtering."""

from dataclasses import replace
from typing import TypeAlias

from gatejax.frozen.format import FrozenModel
from gatejax.pacbio.caller import Caller
from gatejax.pacbio.consensus import usual_length
from gatejax.pacbio.drafting import MIN_PASSES, Drafter
from gatejax.pacbio.inputs import Item
from gatejax.pacbio.model import thaw
from gatejax.pacbio.molecule import Molecule, Undrafted
from gatejax.pacbio.outcomes import Fate, Outcome
from gatejax.pacbio.qualities import MAX_QUALITY
from gatejax.pacbio.reads import MODIFICATION_TAGS, Read, finish
from gatejax.pacbio.settings import Settings

Result: TypeAlias = tuple[Fate, Read | None]
_SUBREAD_EXCESS = 1.25  # Insertions make a subread longer than its insert, but by less than this.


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
        longest = self.settings.longest_draft
        if isinstance(item, Undrafted):
            subreads, too_long = len(item.subreads), usual_length(item.subreads) > _SUBREAD_EXCESS * longest
            drafted = [Fate(f"{item.name}/ccs", Outcome.TOO_LONG)] if too_long else self._drafter(item)
        else:
            subreads, too_long = len(item.passes) + len(item.unaligned), len(item.draft.sequence) > longest
            drafted = [Fate(item.draft.name, Outcome.TOO_LONG)] if too_long else self._drafter.split(item)
        results = ((one, None) if isinstance(one, Fate) else self._polish(one) for one in drafted)
        return [(replace(fate, subreads=subreads), read) for fate, read in results]

    def _polish(self, molecule: Molecule) -> Result:
        settings = self.settings
        if len(molecule.draft.sequence) > settings.longest_draft:
            return Fate(molecule.draft.name, Outcome.TOO_LONG), None
        outcome, read = finish(molecule, self._caller, settings.hifi_kinetics)
        fate = Fate(read.name, outcome, passes=read.passes, length=len(read.sequence), rq=read.rq)
        if read.passes < (settings.min_passes or 0):
            return replace(fate, outcome=Outcome.FEW_PASSES), None
        if len(read.sequence) < max(settings.min_length, 1):
            return replace(fate, outcome=Outcome.TOO_SHORT), None
        if 0 <= read.rq < settings.min_rq:
            return replace(fate, outcome=Outcome.LOW_QUALITY), None
        had, has = (any(tag[0] in MODIFICATION_TAGS for tag in tags) for tags in (molecule.draft.tags, read.tags))
        bare = settings.hifi_kinetics and not any(len(tag[1]) for tag in read.tags if tag[0] in ("fi", "ri", "ip"))
        read = replace(read, qualities=read.qualities.clip(max=min(settings.max_base_quality, MAX_QUALITY)))
        return replace(fate, written=True, lost_modifications=had and not has, without_kinetics=bare), read
