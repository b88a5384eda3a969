"""The pair-HMM's parameters.

The polymerase walks along a template. Before each template base it may insert bases; then it matches that base
(perhaps wrongly) or deletes it. Every distribution depends on the base's *context*, in the direction of reading.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float32, UInt8

from gatejax.consensus.molecule import MATCH, Subread
from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled, inlined, widen


def binning(cuts: tuple[int, ...]) -> UInt8[np.ndarray, "256"]:
    """A bin for each level. A cut is the first code of a bin; "not measured" gets an extra, last bin."""
    return np.append(len(cuts) + 1, np.searchsorted(cuts, np.arange(255), side="right")).astype(np.uint8)


MAX_RUN = 4
CONTEXTS = 16 + 4 * (MAX_RUN - 2)
PW_BIN, IP_BIN = binning((4, 7, 11, 18)), binning((2, 8, 25))
PW_BINS, IP_BINS = int(PW_BIN[0]), int(IP_BIN[0])
# An observation packs a base with its two kinetic bins, each of which may be "not measured".
PER_BASE = (PW_BINS + 1) * (IP_BINS + 1)
OBSERVATIONS = 4 * PER_BASE
PSEUDO_COUNTS = 300.0  # How far a ZMW's own fit is pulled towards the one that it starts from.
_RESCALING_COUNTS = 100.0
_STRENGTHS = np.linspace(0, 1, 5).reshape(-1, 1, 1, 1, 1)
# A burst is a run of bases that read no template. The narrow band cuts them out; the others give them a state.
BURST_STARTS, BURST_GOES_ON = 5e-5, 0.92


class ErrorModel(NamedTuple):
    """Probabilities over the last axis. `state` is MATCH or INSERT; for `moves` it says which came last."""

    moves: Float[np.ndarray, "context state move"]
    bases: Float[np.ndarray, "context state base"]
    pw: Float[np.ndarray, "context state base pw_bin"]
    ip: Float[np.ndarray, "context state base ip_bin"]


class Tables(NamedTuple):
    """An error model, flattened for the kernels."""

    moves: Float32[np.ndarray, "context*state*move"]
    emissions: Float32[np.ndarray, "context*observation*state"]


class Counts(NamedTuple):
    """How often each move and each observation occurred on a set of paths."""

    moves: Float[np.ndarray, "context state move"]
    emissions: Float[np.ndarray, "context state observation"]


def no_counts() -> Counts:
    return Counts(np.zeros((CONTEXTS, 2, 3)), np.zeros((CONTEXTS, 2, OBSERVATIONS)))


@inlined
def context_at(template: Bases, position: int) -> int:
    """The previous base, this one, and this one's place in its homopolymer."""
    base = widen(template[position])
    if position == 0:
        return 4 * (3 - base) + base
    run = 1
    while run < MAX_RUN and run <= position and template[position - run] == base:
        run += 1
    return 4 * widen(template[position - 1]) + base if run <= 2 else 16 + 4 * (run - 3) + base


@compiled
def contexts_of(template: Bases) -> UInt8[np.ndarray, "length"]:
    contexts = np.empty(len(template), np.uint8)
    for position in range(len(template)):
        contexts[position] = context_at(template, position)
    return contexts


def observations_of(subread: Subread) -> UInt8[np.ndarray, "length"]:
    # An unknown base in a subread, which instruments do not call, reads as A.
    return (
        (subread.bases & 3) * np.uint8(PER_BASE)
        + PW_BIN.take(subread.pw) * np.uint8(IP_BINS + 1)
        + IP_BIN.take(subread.ip)
    )


def plain_model() -> ErrorModel:
    """Typical error rates, with no effect of context or kinetics: where a fit from nothing starts."""
    own_base = np.eye(4)[np.arange(CONTEXTS) % 4]
    return ErrorModel(
        moves=np.tile([[0.91, 0.055, 0.035], [0.72, 0.25, 0.03]], (CONTEXTS, 1, 1)),
        bases=np.stack([0.98 * own_base + 0.005, 0.32 * own_base + 0.17], axis=1),
        pw=np.full((CONTEXTS, 2, 4, PW_BINS), 1 / PW_BINS),
        ip=np.full((CONTEXTS, 2, 4, IP_BINS), 1 / IP_BINS),
    )


def _observed(counts: Counts) -> ErrorModel:
    """The counts, in the shapes of a model's tables."""
    seen = counts.emissions.reshape(CONTEXTS, 2, 4, PW_BINS + 1, IP_BINS + 1)
    return ErrorModel(counts.moves, seen.sum((3, 4)), seen.sum(4)[..., :PW_BINS], seen.sum(3)[..., :IP_BINS])


def reestimate(prior: ErrorModel, counts: Counts, pseudo_counts: float) -> ErrorModel:
    """The M step of EM, with each distribution pulled towards `prior`."""
    sums = [count + pseudo_counts * old for count, old in zip(_observed(counts), prior, strict=True)]
    return ErrorModel(*(table / table.sum(-1, keepdims=True) for table in sums))


def rescaled(prior: ErrorModel, counts: Counts) -> ErrorModel:
    """The prior, moved as a whole to suit the counts, so that rare contexts learn from common ones.

    Each table becomes `prior ** strength * weights`, normalised. The weights set each outcome's overall rate, and the
    strength says how much of the prior's dependence on context this chemistry shows.
    """
    seen, turn = _observed(counts), (np.arange(CONTEXTS)[:, None, None] + np.arange(4)) % 4
    # Bases are counted from the template's own, so that "the same base" is one outcome in every context.
    bases = _rescaled(*(np.take_along_axis(table, turn, -1)[:, :, None] for table in (prior.bases, seen.bases)))
    return ErrorModel(
        _rescaled(prior.moves[:, :, None].copy(), seen.moves[:, :, None].copy())[:, :, 0],
        np.take_along_axis(bases[:, :, 0], np.argsort(turn), -1),
        _rescaled(prior.pw, seen.pw),
        _rescaled(prior.ip, seen.ip),
    )


def _rescaled(
    table: Float[np.ndarray, "context state group outcome"], seen: Float[np.ndarray, "context state group outcome"]
) -> Float[np.ndarray, "context state group outcome"]:
    counts = seen + _RESCALING_COUNTS * table / (table.shape[0] * table.shape[2])
    options, totals = table[None] ** _STRENGTHS, counts.sum(-1, keepdims=True)
    for _ in range(3):  # Iterative proportional fitting.
        options /= options.sum(-1, keepdims=True)
        options *= counts.sum((0, 2), keepdims=True) / (options * totals).sum((1, 3), keepdims=True)
    options /= options.sum(-1, keepdims=True)
    fits = (counts * np.log(options)).sum((1, 2, 3, 4))
    return np.tensordot(np.exp(fits - fits.max()) / np.exp(fits - fits.max()).sum(), options, 1)


def tabulate(model: ErrorModel) -> Tables:
    pw, ip = (np.concatenate([table, np.ones((CONTEXTS, 2, 4, 1))], -1) for table in (model.pw, model.ip))
    joint = (model.bases[..., None, None] * pw[..., :, None] * ip[..., None, :]).reshape(CONTEXTS, 2, OBSERVATIONS)
    # Every path emits each observation once, so dividing by its background rate changes no ratio.
    # It keeps the tables near 1, which lets the kernels rescale rarely.
    odds = joint / joint[:, MATCH].mean(0)
    return Tables(model.moves.astype(np.float32).ravel(), odds.transpose(0, 2, 1).astype(np.float32).ravel())
