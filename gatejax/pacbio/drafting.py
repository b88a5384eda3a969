"""Decides whether a molecule gets a draft, or one for each strand, and says why if it does not."""

from collections.abc import Sequence
from dataclasses import dataclass

from gatejax.pacbio.artefacts import strands_differ
from gatejax.pacbio.consensus import Consensus, one_strand, refine, rough_consensus, usual_length
from gatejax.pacbio.error_model import ErrorModel
from gatejax.pacbio.molecule import (
    FULL_PASS,
    MAX_DRAFT_LENGTH,
    Draft,
    Molecule,
    Pass,
    Subread,
    Tag,
    Undrafted,
    subreads_of,
)
from gatejax.pacbio.outcomes import Outcome, Skipped
from gatejax.pacbio.sequences import decode, reverse_complement
from gatejax.pacbio.tracks import MAX_PASSES

# The defaults of ccs.
MIN_PASSES, MIN_SNR, MIN_INSERT = 3, 2.5, 10
_END_SLACK = 20  # Bases that a pass may lack, and still reach from one adapter to the other.


@dataclass(frozen=True)
class Drafter:
    prior: ErrorModel
    min_passes: int = MIN_PASSES
    by_strand: bool = False

    def __call__(self, molecule: Undrafted) -> list[Molecule | Skipped]:
        """One result, or by strand two: `fwd` is the strand of the first full pass."""
        name, subreads = f"{molecule.name}/ccs", molecule.subreads
        names = [f"{name}/fwd", f"{name}/rev"] if self.by_strand else [name]
        usual = usual_length(subreads)
        if refusal := self._refusal(molecule, usual):
            return [Skipped(own, refusal) for own in names]
        nearest = sorted(range(len(subreads)), key=lambda index: abs(len(subreads[index].bases) - usual))
        chosen = [subreads[index] for index in sorted(nearest[: MAX_PASSES * len(names)])]
        rough = rough_consensus(chosen)
        ordinary = sum(usual / 2 <= len(one.bases) <= 2 * usual for one in chosen)
        if 2 * len(subreads_of(rough.passes)) <= ordinary:  # As in ccs, most must align.
            return [Skipped(own, Outcome.NO_CONSENSUS) for own in names]
        first = next(iter(_full_passes(rough, molecule)), rough.passes[0])
        rough = _flipped(rough) if first.reverse else rough
        if self.by_strand:
            return self.strands(rough, molecule, name)
        if strands_differ(rough.draft, rough.passes):
            return [Skipped(name, Outcome.HETERODUPLEX)]
        return [self._drafted(name, rough, molecule)]

    def strands(self, both: Consensus, molecule: Undrafted, name: str) -> list[Molecule | Skipped]:
        """Each strand's draft, in the direction in which that strand is read."""
        sides = {"fwd": both, "rev": _flipped(both)}
        return [self._drafted(f"{name}/{label}", one_strand(side), molecule) for label, side in sides.items()]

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

    def _drafted(self, name: str, rough: Consensus, molecule: Undrafted) -> Molecule | Skipped:
        if not rough.passes:
            return Skipped(name, Outcome.FEW_PASSES, passes=0)
        draft, passes, _ = refined = refine(rough, self.prior)
        if len(draft) < MIN_INSERT:
            return Skipped(name, Outcome.TOO_SHORT)
        full = _full_passes(refined, molecule)[:MAX_PASSES]
        if len(full) < self.min_passes or not passes:
            return Skipped(name, Outcome.FEW_PASSES, passes=len(full))
        tags: list[Tag] = [*molecule.tags, ("np", len(full), "i"), ("rq", -1.0, "f")]  # As ccs marks a mere draft.
        return Molecule(Draft(name, decode(draft), None, tags), passes, sn=molecule.sn)


def _flipped(one: Consensus) -> Consensus:
    return Consensus(reverse_complement(one.draft), [own.flipped() for own in one.passes], one.subreads)


def _full_passes(consensus: Consensus, molecule: Undrafted) -> list[Pass]:
    """The first subread and the last must reach both ends, or they could be partial passes that stop near one."""
    length, subreads = len(consensus.draft), molecule.subreads
    edges: Sequence[Subread] = [subreads[at] for at, closed in zip((0, -1), molecule.closed, strict=True) if not closed]

    def is_full(one: Pass) -> bool:
        if not any(one.subread is edge for edge in edges):
            return one.span >= FULL_PASS * length
        return len(subreads) > 1 and one.span >= max(length - _END_SLACK, FULL_PASS * length)

    return list(filter(is_full, consensus.passes))
