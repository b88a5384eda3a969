"""Decides whether a molecule gets a draft, or one for each strand, and says why if it does not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gatejax.consensus.align.subreads import aligned_passes, forward_only
from gatejax.consensus.draft.adapters import split_at_adapter, split_at_folds
from gatejax.consensus.draft.artefacts import strands_differ
from gatejax.consensus.draft.backbone import Consensus, one_strand, refine, rough_consensus, usual_length, with_ends
from gatejax.consensus.hmm.error_model import ErrorModel
from gatejax.consensus.hmm.paths import MAX_PASSES
from gatejax.consensus.molecule import (
    END_SLACK,
    FULL_PASS,
    MAX_DRAFT_LENGTH,
    Draft,
    Molecule,
    Pass,
    Subread,
    Undrafted,
    subreads_of,
)
from gatejax.dna.sequences import decode, encode, reverse_complement
from gatejax.pacbio.bam.adapter_tags import adapter_tags
from gatejax.pacbio.bam.headers import group_id, group_key
from gatejax.pacbio.bam.modifications import MODIFICATION_TAGS, modification_tags
from gatejax.pacbio.outcomes import Outcome, ZmwResult

# The defaults of ccs.
MIN_PASSES, MIN_SNR, MIN_INSERT = 3, 2.5, 10
_OF_BOTH_STRANDS = frozenset(["np", "ec", "rq", "ac", "ma"])
_MAX_CUTS = 4  # How many times a ZMW is drafted again, after adapters were cut out of its subreads.


@dataclass(frozen=True)
class Drafter:
    prior: ErrorModel
    min_passes: int = MIN_PASSES
    by_strand: bool = False
    cuts_left: int = _MAX_CUTS

    def __call__(self, molecule: Undrafted) -> list[Molecule | ZmwResult]:
        """One result, or by strand two: `fwd` is the strand of the first full pass."""
        name, subreads = f"{molecule.name}/ccs", molecule.subreads
        names = _strand_names(name) if self.by_strand else [name]
        usual = usual_length(subreads)
        if refusal := self._refusal(molecule, usual):
            if refusal == Outcome.FEW_PASSES and (pieces := split_at_folds(subreads)):
                return self._again(molecule, pieces, names)
            return [ZmwResult(own, refusal) for own in names]
        nearest = sorted(range(len(subreads)), key=lambda index: abs(len(subreads[index].bases) - usual))
        chosen = [subreads[index] for index in sorted(nearest[: MAX_PASSES * len(names)])]
        rough = rough_consensus(chosen)
        if (pieces := split_at_adapter(*rough)) is not None:
            return self._again(molecule, pieces, names)
        ordinary = sum(usual / 2 <= len(one.bases) <= 2 * usual for one in chosen)
        if 2 * len(subreads_of(rough.passes)) <= ordinary:  # As in ccs, most must align.
            return [ZmwResult(own, Outcome.NO_CONSENSUS) for own in names]
        if not self.by_strand and strands_differ(rough.draft, rough.passes):
            return [ZmwResult(name, Outcome.HETERODUPLEX)]
        # Also by strand: only an accurate draft tells a near palindrome's strands apart.
        both = refine(with_ends(rough, self.prior), self.prior)
        if (pieces := split_at_adapter(*both)) is not None:  # The rough draft was too noisy, or too short, to show it.
            return self._again(molecule, pieces, names)
        if any(first.reverse for first in (_full_passes(both, molecule) or both.passes)[:1]):
            both = _flipped(both)
        drafts = self._strands(both) if self.by_strand else [both]
        return [self._drafted(own, one, molecule) for own, one in zip(names, drafts, strict=True)]

    def split(self, molecule: Molecule) -> list[Molecule | ZmwResult]:
        """By strand, a given draft of both strands becomes two. They end where it does: it may have been trimmed."""
        draft = molecule.draft
        if not self.by_strand or molecule.single_strand or not (passes := aligned_passes(molecule)):
            return [molecule]
        tags = [tag for tag in draft.tags if tag[0] not in _OF_BOTH_STRANDS] + molecule.barcodes * (
            draft.tag("bc") is None
        )
        source = Undrafted(draft.name, subreads_of(passes), molecule.sn, tags, closed=(True, True))
        drafts = self._strands(Consensus(encode(draft.sequence), passes, source.subreads))
        lenient = replace(self, min_passes=0)  # As for any given draft.
        return [
            _with_modifications(lenient._drafted(name, one, source), draft, reverse)
            for name, one, reverse in zip(_strand_names(draft.name), drafts, (False, True), strict=True)
        ]

    def _again(self, molecule: Undrafted, pieces: list[Subread], names: list[str]) -> list[Molecule | ZmwResult]:
        """Drafts a ZMW anew, from the pieces that are left of its subreads once adapters are cut out."""
        if not pieces:
            return [ZmwResult(name, Outcome.TOO_SHORT, "an adapter dimer") for name in names]
        if not self.cuts_left:
            return [ZmwResult(name, Outcome.NO_CONSENSUS, "adapters in every draft") for name in names]
        closed = pieces[0].between_adapters, pieces[-1].between_adapters
        return replace(self, cuts_left=self.cuts_left - 1)(replace(molecule, subreads=pieces, closed=closed))

    def _strands(self, both: Consensus) -> list[Consensus]:
        """Each in the direction in which it is read."""
        refined = (refine(one_strand(side), self.prior) for side in (both, _flipped(both)))
        return [one._replace(passes=forward_only(one.passes)) for one in refined]

    def _refusal(self, molecule: Undrafted, usual: int) -> Outcome | None:
        """What can be told before any alignment."""
        if any(molecule.sn) and min(molecule.sn) < MIN_SNR:
            return Outcome.LOW_SNR
        if not usual:
            return Outcome.TOO_SHORT
        # A subread with a missed adapter holds several passes.
        if sum(int(len(one.bases) / usual + 0.25) for one in molecule.subreads) < self.min_passes:
            return Outcome.FEW_PASSES
        return Outcome.TOO_SHORT if usual < MIN_INSERT else Outcome.TOO_LONG if usual > MAX_DRAFT_LENGTH else None

    def _drafted(self, name: str, refined: Consensus, molecule: Undrafted) -> Molecule | ZmwResult:
        draft, passes, _ = refined
        if passes and len(draft) < MIN_INSERT:
            return ZmwResult(name, Outcome.TOO_SHORT)
        full = _full_passes(refined, molecule)[:MAX_PASSES]
        if len(full) < self.min_passes or not passes:
            return ZmwResult(name, Outcome.FEW_PASSES, passes=len(full))
        tags = [
            (key, group_id(group_key(name, value)) if key == "RG" else value, kind)
            for key, value, kind in molecule.tags
        ]
        tags += adapter_tags(passes, len(draft))
        tags += [("np", len(full), "i"), ("rq", -1.0, "f")]  # As ccs marks a draft that is still to be polished.
        return Molecule(Draft(name, decode(draft), None, tags), passes, [], molecule.sn, self.by_strand)


def _with_modifications(strand: Molecule | ZmwResult, both: Draft, reverse: bool) -> Molecule | ZmwResult:
    """One strand of a given draft, with that draft's modification calls moved to its own bases."""
    if isinstance(strand, ZmwResult):
        return strand
    tags = [tag for tag in strand.draft.tags if tag[0] not in MODIFICATION_TAGS]
    if len(tags) < len(strand.draft.tags):
        # `MN` with no `MM` is never written. It lets the summary count the read among those that lost their calls.
        tags += modification_tags(both, strand.draft.sequence, reverse) or [("MN", 0, "i")]
    return replace(strand, draft=replace(strand.draft, tags=tags))


def _strand_names(name: str) -> list[str]:
    """The label follows `movie/hole/ccs`, and comes before a segment's range."""
    parts = name.split("/")
    return ["/".join([*parts[:3], label, *parts[3:]]) for label in ("fwd", "rev")]


def _flipped(one: Consensus) -> Consensus:
    return Consensus(reverse_complement(one.draft), [own.flipped() for own in one.passes], one.subreads)


def _full_passes(consensus: Consensus, molecule: Undrafted) -> list[Pass]:
    """The first subread and the last must reach both ends, or they could be partial passes that stop near one."""
    length, subreads = len(consensus.draft), molecule.subreads
    edges: Sequence[Subread] = [subreads[at] for at, closed in zip((0, -1), molecule.closed, strict=True) if not closed]

    def is_full(one: Pass) -> bool:
        if not any(one.subread is edge for edge in edges):
            return one.span >= FULL_PASS * length
        return len(subreads) > 1 and one.span >= max(length - END_SLACK, FULL_PASS * length)

    return list(filter(is_full, consensus.passes))
