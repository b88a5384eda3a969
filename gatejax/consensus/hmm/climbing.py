"""Improves a stretch of a draft by hill climbing, in the wide band and with a prior that expects repeats."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int64

from gatejax.consensus.align.periodic import Cycles, prefix_costs
from gatejax.consensus.hmm.candidates import IS_PEAK, RUN, edited_costs, single_edits, unit_edits
from gatejax.consensus.hmm.strands import conflict_of
from gatejax.consensus.hmm.wide_band import Guide, WideBand
from gatejax.consensus.hmm.wide_edits import ADDED, POSITION, REMOVED
from gatejax.dna.sequences import Bases

_MAX_ROUNDS = 40
_LEAST_GAIN, _SLIGHT = 0.05, 2.0
_SPACING = 6
# Winning edits also lie this many widths of a pass's posterior apart, if they are of one base or of more. An edit of a
# run's units keeps the others as far off as the run is long.
_OF_SLIP, _UNITS_OF_SLIP = 1, 4
_BASES = np.arange(4, dtype=np.uint8)[:, None]
_ALIKE = 16  # The columns by which the bases of templates that are alike may lie apart.
# The rough score of an edit of one base is off by a few nats, and by more for each pass. So it settles only one that
# wins or loses clearly, and on which the strands do not conflict. If any is not settled, all those near winning are
# scored exactly.
_CLEAR, _NEAR, _FOR_EACH_PASS, _CONFLICT = 2.0, 4.0, 0.2, 6.0
# A tract is expected to hold this many imperfections in this many bases more than it shows, each of one of 7 kinds.
_UNSEEN, _UNSEEN_BASES, _KINDS = 0.3, 100, 7


class Scored(NamedTuple):
    """A template, and the scores of all the edits to it that are not hopeless."""

    template: Bases
    penalty: float  # In nats, for each imperfection.
    log_likelihood: float
    log_posterior: float
    guide: Guide
    edits: Int64[np.ndarray, "edits fields"]  # As `candidates` lists them.
    llrs: Float[np.ndarray, "strand edits"]  # Each strand's log-likelihood ratio.
    gains: Float[np.ndarray, "edits"]  # Posterior log-odds.
    trusted: Bool[np.ndarray, "edits"]  # Whether the score is exact, or else so high that the edit must win.
    doubtful: Int64[np.ndarray, "doubtful"]  # The edits whose rough scores are worth making exact.

    @property
    def position(self) -> Int64[np.ndarray, "edits"]:
        """Where each edit starts."""
        return self.edits[:, POSITION]

    @property
    def size(self) -> Int64[np.ndarray, "edits"]:
        """The number of bases that each edit adds and removes."""
        return self.edits[:, ADDED] + self.edits[:, REMOVED]

    @property
    def run(self) -> Int64[np.ndarray, "edits"]:
        """For an edit that adds or removes whole units, which pure run it is in; else -1."""
        return self.edits[:, RUN]

    def is_in_doubt(self) -> bool:
        """Returns whether exact scores could well change which edits win, or the strands seem to disagree."""
        if not len(self.doubtful):
            return False
        near = self.gains[self.doubtful] > -_CLEAR - _FOR_EACH_PASS * len(self.guide.places)
        return bool(near.any() or (conflict_of(self.llrs[:, self.doubtful]) > _CONFLICT).any())

    def applied(self, chosen: list[int]) -> tuple[Bases, Guide]:
        """Returns the template with some of the edits, which must not overlap, and a guide that suits it."""
        template, parts, done, shifts = self.template, [], 0, [0.0]
        for position, removed, added, source, _, run_length, _ in sorted(self.edits[chosen].tolist()):
            parts += [template[done:position], template[source : source + added] if source >= 0 else _BASES[~source]]
            done = position + removed
            # The guide stretches with the template, which is all that the units of a run throughout it do.
            shifts.append(shifts[-1] + (added - removed) * (1 - run_length / len(template)))
        return np.concatenate([*parts, template[done:]]), self.guide.widened(round(max(shifts) - min(shifts)))


@dataclass(frozen=True)
class Climber:
    """Finds the likeliest template for the pieces that the passes read over one stretch."""

    band: WideBand
    cycles: Cycles  # Of the units of the repeats in the stretch, if any.
    fixed: tuple[int, int]  # How many bases at each end are only context.
    toll: float = 0.0  # A further cost, in nats, of every edit.
    slack: float = 0.0  # Bases by which a length is too uncertain to be worth changing for a slight gain.

    def climb_from_best(self, templates: Sequence[Bases], guide: Guide) -> Scored:
        """Climbs from the first of some templates that are alike, or from the next as long as that is likelier.

        Each pays for its imperfections at its own rate. The guide is for the first.
        """
        first, *others = {template.tobytes(): template for template in templates}.values()
        scored = self.rough_scores(first, guide)
        best, most, guide = first, scored.log_posterior, scored.guide.widened(_ALIKE)
        for template in others:
            if (log_posterior := self.log_posterior(template, self._penalty(template), guide)) <= most:
                break
            best, most = template, log_posterior
        return self._climbed(scored) if best is first else self.climb(best, guide)

    def log_posterior(self, template: Bases, penalty: float = 0.0, guide: Guide | None = None) -> float:
        """Returns the template's log posterior, up to a constant, at `penalty` nats an imperfection."""
        return float(self.band.log_likelihoods(template, guide).sum()) - self._cost(template, penalty)

    def _cost(self, template: Bases, penalty: float) -> float:
        return float(prefix_costs(self.cycles, template, penalty)[-1].min())

    def climb(self, template: Bases, guide: Guide | None = None) -> Scored:
        """Edits the template until no edit helps, and returns it with the scores of its edits."""
        return self._climbed(self.rough_scores(template, guide))

    def _climbed(self, scored: Scored) -> Scored:
        for _ in range(_MAX_ROUNDS):
            if better := self._improved(scored):
                scored = better
            elif scored.is_in_doubt():
                scored = self.made_exact(scored)
            else:
                break
        return scored

    def _improved(self, scored: Scored) -> Scored | None:
        """Returns the scores of the template with its winning edits, or None if it has none that helps.

        They are applied together, or fewer of them if together they do worse than the best alone.
        """
        if not (winners := _winners(scored, self.slack)):
            return None
        # The next round's scores show what these edits gained, and mostly they are needed anyway.
        hoped = self.rough_scores(*scored.applied(winners))
        template, guide = hoped.template, hoped.guide
        reached = hoped.log_likelihood - self._cost(template, scored.penalty)
        while len(winners) > 1 and reached < scored.log_posterior + 0.9 * scored.gains[winners[0]]:
            winners = winners[: len(winners) // 2]
            template, guide = scored.applied(winners)
            reached = self.log_posterior(template, scored.penalty, guide)
        if reached <= scored.log_posterior:
            return None
        return hoped if template is hoped.template else self.rough_scores(template, guide)

    def _penalty(self, template: Bases) -> float:
        """Returns minus the log of the rate at which the template has any one kind of imperfection."""
        left, right = self.fixed
        inner, periods = template[2 * left : len(template) - 2 * right], self.cycles.periods.tolist()
        # An imperfection breaks the period twice: where it is, and a period on.
        breaks = min((np.count_nonzero(inner[period:] != inner[:-period]) for period in periods), default=0)
        return math.log(_KINDS * (len(inner) + _UNSEEN_BASES) / (breaks / 2 + _UNSEEN))

    def rough_scores(self, template: Bases, guide: Guide | None = None) -> Scored:
        """Scores the edits to a template: those of whole units exactly, and those of one base roughly."""
        low, high, penalty = self.fixed[0], len(template) - self.fixed[1], self._penalty(template)
        of_units, purity = unit_edits(template, low, high, self.cycles.periods)
        log_likelihoods, llrs, rough, guide = self.band.survey(template, of_units, guide)
        edits, llrs = single_edits(template, low, high, purity, penalty, of_units, llrs, rough)
        cost, costs = edited_costs(self.cycles, template, edits, penalty)
        gains, for_passes = llrs[0] + llrs[1] + (cost - self.toll - costs), _FOR_EACH_PASS * len(log_likelihoods)
        is_peak = edits[:, IS_PEAK] > 0
        doubtful = is_peak & ((gains > -_NEAR - for_passes) | (conflict_of(llrs) > _CONFLICT))
        trusted = is_peak & (gains > _CLEAR + for_passes)
        trusted[: len(of_units)] = True
        fit = float(log_likelihoods.sum())
        return Scored(template, penalty, fit, fit - cost, guide, edits, llrs, gains, trusted, doubtful.nonzero()[0])

    def made_exact(self, scored: Scored) -> Scored:
        """Returns the scores with those of the doubtful edits made exact."""
        llrs, trusted, doubtful = scored.llrs.copy(), scored.trusted.copy(), scored.doubtful
        llrs[:, doubtful] = self.band.survey(scored.template, scored.edits[doubtful], scored.guide).llrs
        trusted[doubtful] = True
        gains = scored.gains + (llrs - scored.llrs).sum(0)
        return scored._replace(llrs=llrs, gains=gains, trusted=trusted, doubtful=doubtful[:0])


def _winners(scored: Scored, slack: float) -> list[int]:
    """Returns the indices of the edits that gain and lie apart, best first."""
    gaining = (scored.trusted & (scored.gains > _LEAST_GAIN)).nonzero()[0]
    taken, winners = bytearray(len(scored.template) + 1), []
    # In a repeat, edits that lie as far apart as a pass may slip can be two ways to mend one fault.
    slip = scored.guide.width() * len(scored.template) if len(gaining) > 1 else 0
    for index in gaining[np.argsort(-scored.gains[gaining], kind="stable")].tolist():
        start, removed, added, _, _, run_length, _ = scored.edits[index].tolist()
        if run_length and added + removed < slack and scored.gains[index] < _SLIGHT:
            continue
        if taken.find(1, start, end := start + removed + 1) < 0:
            spacing = max(_SPACING, run_length, int(slip * (_OF_SLIP if max(removed, added) < 2 else _UNITS_OF_SLIP)))
            start = max(start - spacing, 0)
            taken[start : end + spacing] = b"\1" * (end + spacing - start)
            winners.append(index)
    return winners
