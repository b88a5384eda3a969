"""Decides whether a ZMW gets a draft, or one for each strand, and says why if it does not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gatejax.consensus.align.subreads import aligned_passes, forward_only
from gatejax.consensus.draft.adapters import hints_at_adapter, split_at_adapter, split_at_folds
from gatejax.consensus.draft.artefacts import strands_differ
from gatejax.consensus.draft.backbone import Consensus, one_strand, refine, rough_consensus, usual_length
from gatejax.consensus.draft.prospects import is_hopeless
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
from gatejax.io.tags import without
from gatejax.pacbio.bam.adapter_tags import adapter_tags
from gatejax.pacbio.bam.headers import group_id, group_key
from gatejax.pacbio.bam.modifications import MODIFICATION_TAGS, modification_tags
from gatejax.pacbio.outcomes import Outcome, ZmwResult

# The defaults of ccs.
MIN_PASSES, MIN_SNR, MIN_INSERT = 3, 2.5, 10
_OF_BOTH_STRANDS = frozenset(["np", "ec", "rq", "ac", "ma"])
_DEEP = 30  # Subreads. A sample of them is enough for a rough draft, if so large a share of it spans that:
_NEARLY_ALL = 0.7
_MAX_CUTS = 4  # How many times a ZMW is drafted again, after adapters were cut out of its subreads.


@dataclass(frozen=True)
class Drafter:
    """Makes the draft of a ZMW from its subreads, with the filters of ccs."""

    prior: ErrorModel
    min_passes: int = MIN_PASSES
    by_strand: bool = False
    min_quality: float = 0.0  # ZMWs that plainly cannot reach it get no draft.
    cuts_left: int = _MAX_CUTS

    def __call__(self, zmw: Undrafted) -> list[Molecule | ZmwResult]:
        """Returns the ZMW with its draft, or the reason that it has none.

        By strand there are two items, and `fwd` is the strand of the first full pass.
        """
        name, subreads = f"{zmw.name}/ccs", zmw.subreads
        names = _strand_names(name) if self.by_strand else [name]
        usual = usual_length(subreads)
        if refusal := self._refusal(zmw, usual):
            if refusal == Outcome.FEW_PASSES and (pieces := split_at_folds(subreads)):
                return self._again(zmw, pieces, names)
            return [ZmwResult(read_name, refusal) for read_name in names]
        nearest = sorted(range(len(subreads)), key=lambda index: abs(len(subreads[index].bases) - usual))
        chosen = [subreads[index] for index in sorted(nearest[: MAX_PASSES * len(names)])]
        for tried in _samples(chosen):
            rough = rough_consensus(tried)
            pieces = split_at_adapter(rough.draft, rough.passes, tried)
            ordinary = sum(usual / 2 <= len(subread.bases) <= 2 * usual for subread in tried)
            if pieces is None and sum(pass_.span > 0.8 * usual for pass_ in rough.passes) > _NEARLY_ALL * ordinary:
                break
        if pieces is not None:
            return self._again(zmw, pieces, names)
        if 2 * len(subreads_of(rough.passes)) <= ordinary:  # As in ccs, most must align.
            return [ZmwResult(read_name, Outcome.NO_CONSENSUS) for read_name in names]
        rough = rough._replace(subreads=chosen)
        if not self.by_strand and strands_differ(rough.draft, rough.passes):
            return [ZmwResult(name, Outcome.HETERODUPLEX)]
        if hopeless := self._early_refusal(rough, zmw):
            if pieces := split_at_folds(subreads):  # An adapter that only a refined draft would have shown.
                return self._again(zmw, pieces, names)
            return [replace(hopeless, name=read_name) for read_name in names]
        # Also by strand: only an accurate draft tells a near palindrome's strands apart.
        both = refine(rough, self.prior, with_ends=True)
        both = refine(both, self.prior) if hints_at_adapter(both.draft) else both
        if (pieces := split_at_adapter(both.draft, both.passes, chosen)) is not None:
            # The rough draft was too noisy, or too short, to show it.
            return self._again(zmw, pieces, names)
        if any(first.reverse for first in (_full_passes(both, zmw) or both.passes)[:1]):
            both = _flipped(both)
        drafts = self._strands(both) if self.by_strand else [both]
        return [self._drafted(read_name, draft, zmw) for read_name, draft in zip(names, drafts, strict=True)]

    def split(self, zmw: Molecule) -> list[Molecule | ZmwResult]:
        """Returns a ZMW whose draft was given: as it is or, by strand, with a draft for each strand.

        Those two drafts end where the given one does, since it may have been trimmed.
        """
        draft = zmw.draft
        if not self.by_strand or zmw.single_strand or not (passes := aligned_passes(zmw)):
            return [zmw]
        tags = without(draft.tags, _OF_BOTH_STRANDS)
        tags += zmw.barcodes if draft.tag("bc") is None else []
        source = Undrafted(draft.name, subreads_of(passes), zmw.sn, tags, closed=(True, True))
        drafts = self._strands(Consensus(encode(draft.sequence), passes, source.subreads))
        lenient = replace(self, min_passes=0)  # As for any given draft.
        return [
            _with_modifications(lenient._drafted(name, strand, source), draft, reverse)
            for name, strand, reverse in zip(_strand_names(draft.name), drafts, (False, True), strict=True)
        ]

    def _again(self, zmw: Undrafted, pieces: list[Subread], names: list[str]) -> list[Molecule | ZmwResult]:
        """Drafts a ZMW anew, from the pieces that are left of its subreads once adapters are cut out."""
        if not pieces:
            return [ZmwResult(name, Outcome.TOO_SHORT, "an adapter dimer") for name in names]
        if not self.cuts_left:
            return [ZmwResult(name, Outcome.NO_CONSENSUS, "adapters in every draft") for name in names]
        closed = pieces[0].between_adapters, pieces[-1].between_adapters
        return replace(self, cuts_left=self.cuts_left - 1)(replace(zmw, subreads=pieces, closed=closed))

    def _strands(self, both: Consensus) -> list[Consensus]:
        """Returns the consensus of each strand's own passes, in the direction in which that strand is read."""
        refined = (refine(one_strand(side), self.prior) for side in (both, _flipped(both)))
        return [strand._replace(passes=forward_only(strand.passes)) for strand in refined]

    def _refusal(self, zmw: Undrafted, usual: int) -> Outcome | None:
        """Returns any reason to skip a ZMW that shows before alignment. `usual` is the length of a typical subread."""
        if any(zmw.sn) and min(zmw.sn) < MIN_SNR:
            return Outcome.LOW_SNR
        if not usual:
            return Outcome.TOO_SHORT
        # A subread with a missed adapter holds several passes.
        if sum(int(len(subread.bases) / usual + 0.25) for subread in zmw.subreads) < self.min_passes:
            return Outcome.FEW_PASSES
        return Outcome.TOO_SHORT if usual < MIN_INSERT else Outcome.TOO_LONG if usual > MAX_DRAFT_LENGTH else None

    def _early_refusal(self, rough: Consensus, zmw: Undrafted) -> ZmwResult | None:
        """Returns any reason to give up on a ZMW that its rough draft already shows."""
        if not is_hopeless(rough, self.min_quality):
            return None
        full = len(_full_passes(rough, zmw))
        if full < self.min_passes:
            return ZmwResult(zmw.name, Outcome.FEW_PASSES, passes=full)
        return ZmwResult(zmw.name, Outcome.LOW_QUALITY, "too few passes for their noise", passes=full)

    def _drafted(self, name: str, refined: Consensus, zmw: Undrafted) -> Molecule | ZmwResult:
        """Returns the ZMW with this consensus as its draft and with ccs's tags, or the reason that it falls short."""
        draft, passes, _, fit = refined
        if passes and len(draft) < MIN_INSERT:
            return ZmwResult(name, Outcome.TOO_SHORT)
        full = _full_passes(refined, zmw)[:MAX_PASSES]
        if len(full) < self.min_passes or not passes:
            return ZmwResult(name, Outcome.FEW_PASSES, passes=len(full))
        tags = [
            (key, group_id(group_key(name, value)) if key == "RG" else value, kind) for key, value, kind in zmw.tags
        ]
        tags += adapter_tags(passes, len(draft))
        tags += [("np", len(full), "i"), ("rq", -1.0, "f")]  # As ccs marks a draft that is still to be polished.
        return Molecule(Draft(name, decode(draft), None, tags), passes, [], zmw.sn, self.by_strand, fit=fit)


def _samples(subreads: list[Subread]) -> list[list[Subread]]:
    """Returns the sets of subreads to try a rough draft on: for a deep ZMW first some pairs of them, and then all."""
    stride = len(subreads) // _DEEP + 1
    pairs = [subread for at, subread in enumerate(subreads) if at // 2 % stride == 0]
    return [pairs, subreads] if stride > 1 else [subreads]


def _with_modifications(strand: Molecule | ZmwResult, both: Draft, reverse: bool) -> Molecule | ZmwResult:
    """Returns one strand of a given draft, with that draft's modification calls moved to the strand's bases."""
    if isinstance(strand, ZmwResult):
        return strand
    tags = without(strand.draft.tags, MODIFICATION_TAGS)
    if len(tags) < len(strand.draft.tags):
        # `MN` with no `MM` is never written. It lets the summary count the read among those that lost their calls.
        tags += modification_tags(both, strand.draft.sequence, reverse) or [("MN", 0, "i")]
    return replace(strand, draft=replace(strand.draft, tags=tags))


def _strand_names(name: str) -> list[str]:
    """Returns the names of a read's two strands. `fwd` or `rev` follows `movie/zmw/ccs`, before a segment's range."""
    parts = name.split("/")
    return ["/".join([*parts[:3], label, *parts[3:]]) for label in ("fwd", "rev")]


def _flipped(consensus: Consensus) -> Consensus:
    """Returns the same consensus as the other strand reads it."""
    passes = [pass_.flipped() for pass_ in consensus.passes]
    return consensus._replace(draft=reverse_complement(consensus.draft), passes=passes)


def _full_passes(consensus: Consensus, zmw: Undrafted) -> list[Pass]:
    """Returns the passes that span the draft, which `np` counts.

    The first subread and the last must reach both ends, or they could be partial passes that stop near one.
    """
    length, subreads = len(consensus.draft), zmw.subreads
    edges: Sequence[Subread] = [subreads[at] for at, closed in zip((0, -1), zmw.closed, strict=True) if not closed]

    def is_full(pass_: Pass) -> bool:
        if not any(pass_.subread is edge for edge in edges):
            return pass_.span >= FULL_PASS * length
        return len(subreads) > 1 and pass_.span >= max(length - END_SLACK, FULL_PASS * length)

    return list(filter(is_full, consensus.passes))
