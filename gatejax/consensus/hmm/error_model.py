"""The pair-HMM's parameters, and the steps that fit them to counts.

The polymerase walks along a template. Before each template base it may insert bases; then it matches that base
(perhaps wrongly) or deletes it. Every distribution depends on the base's *context*, in the direction of reading:
the base itself, the one before it, and its place in its homopolymer.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float32, UInt8

from gatejax.consensus.molecule import DELETE, INSERT, MATCH, Levels
from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled, inlined, unsigned, widen


def binning(cuts: tuple[int, ...]) -> UInt8[np.ndarray, "256"]:
    """Returns the bin of each kinetic level. A cut is the first code of a bin; "not measured" gets a last one."""
    return np.append(len(cuts) + 1, np.searchsorted(cuts, np.arange(255), side="right")).astype(np.uint8)


MAX_RUN = 4
CONTEXTS = 16 + 4 * (MAX_RUN - 2)
PW_BIN, IP_BIN = binning((4, 7, 11, 18)), binning((2, 8, 25))
PW_BINS, IP_BINS = int(PW_BIN[0]), int(IP_BIN[0])
# An observation packs a base with its two kinetic bins, each of which may be "not measured".
PER_BASE = (PW_BINS + 1) * (IP_BINS + 1)
OBSERVATIONS = 4 * PER_BASE
BASE_OF = (np.arange(OBSERVATIONS) // PER_BASE).astype(np.uint8)  # Of each observation.
# Whether each observation counts towards each outcome of a model's `bases`, `pw` and `ip`.
_EACH = np.eye(OBSERVATIONS).reshape(OBSERVATIONS, 4, PW_BINS + 1, IP_BINS + 1)
_OUTCOMES = [
    table.reshape(OBSERVATIONS, -1) for table in (_EACH.sum((2, 3)), _EACH.sum(3)[..., :-1], _EACH.sum(2)[..., :-1])
]
PSEUDO_COUNTS = 300.0  # How far a ZMW's own fit is pulled towards the one that it starts from.
_RESCALING_COUNTS = 100.0
_STRENGTHS = np.linspace(0, 1, 5).reshape(-1, 1, 1, 1)
_TURN = (np.arange(CONTEXTS)[:, None, None] + np.arange(4)) % 4
_TURN_BACK = np.argsort(_TURN)
# `Tables.moves` holds six weights for each context: of MATCH, INSERT and DELETE, and then of each after an insertion.
MOVES_PER_CONTEXT, AFTER_INSERTION = 6, 3
THEN_MATCH, THEN_INSERT, THEN_DELETE = AFTER_INSERTION + MATCH, AFTER_INSERTION + INSERT, AFTER_INSERTION + DELETE
# A burst is a run of bases that read no template. The narrow band cuts them out; the others give them a state.
BURST_STARTS, BURST_GOES_ON = 5e-5, 0.92


class ErrorModel(NamedTuple):
    """The probabilities of the HMM's moves and emissions. Each table sums to 1 over its last axis.

    `state` is MATCH or INSERT. For `moves` it is INSERT if the last move was an insertion; for the rest it is the move
    that emits.
    """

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
    """Returns counts that are all zero."""
    return Counts(np.zeros((CONTEXTS, 2, 3)), np.zeros((CONTEXTS, 2, OBSERVATIONS)))


def _context_of_last(bases: int) -> int:
    """Returns the context of the last of four bases, which are packed at two bits each with the last in the lowest."""
    base, run = bases & 3, 1
    while run < MAX_RUN and bases >> 2 * run & 3 == base:
        run += 1
    return bases & 15 if run <= 2 else 16 + 4 * (run - 3) + base


# A base's history is its last four bases, packed. The first base of a template is taken to follow its complement.
CONTEXT_OF_HISTORY = np.array([_context_of_last(bases) for bases in range(4**MAX_RUN)], np.uint8)


@inlined
def context_at(template: Bases, position: int) -> int:
    """Returns the context of a template base: the base, the one before it, and its place in its homopolymer."""
    history = 3 - widen(template[0] & 3)
    for at in range(max(position - MAX_RUN + 1, 0), position + 1):
        history = history << 2 | template[at] & 3
    return widen(CONTEXT_OF_HISTORY[history & 255])


@compiled
def strand_contexts(draft: Bases) -> UInt8[np.ndarray, "strand length"]:
    """Returns the contexts of the draft and of its reverse complement, each in its direction of reading."""
    length = len(draft)
    contexts = np.empty((2, length), np.uint8)
    if length:
        forward, reverse = 3 - widen(draft[0] & 3), widen(draft[length - 1] & 3)
        for position in range(length):
            forward = (forward << 2 | draft[position] & 3) & 255
            reverse = (reverse << 2 | 3 - (draft[unsigned(length - 1 - position)] & 3)) & 255
            contexts[0, position], contexts[1, position] = CONTEXT_OF_HISTORY[forward], CONTEXT_OF_HISTORY[reverse]
    return contexts


@compiled
def observed(bases: Bases, pw: Levels, ip: Levels) -> UInt8[np.ndarray, "length"]:
    """Returns what the HMM observes of each of these bases: the base, packed with the bins of its kinetic levels."""
    observations = np.empty(len(bases), np.uint8)
    for at in range(len(bases)):
        # An unknown base in a subread, which instruments do not call, reads as A.
        observations[at] = (bases[at] & 3) * PER_BASE + PW_BIN[pw[at]] * (IP_BINS + 1) + IP_BIN[ip[at]]
    return observations


def plain_model() -> ErrorModel:
    """Returns typical error rates, with no effect of context or kinetics. A fit from nothing starts here."""
    same_base = np.eye(4)[np.arange(CONTEXTS) % 4]
    return ErrorModel(
        moves=np.tile([[0.91, 0.055, 0.035], [0.72, 0.25, 0.03]], (CONTEXTS, 1, 1)),
        bases=np.stack([0.98 * same_base + 0.005, 0.32 * same_base + 0.17], axis=1),
        pw=np.full((CONTEXTS, 2, 4, PW_BINS), 1 / PW_BINS),
        ip=np.full((CONTEXTS, 2, 4, IP_BINS), 1 / IP_BINS),
    )


def _observed(counts: Counts) -> ErrorModel:
    """Returns the counts in the shapes of a model's tables."""
    bases, pw, ip = (np.matmul(counts.emissions, outcomes) for outcomes in _OUTCOMES)
    return ErrorModel(counts.moves, bases, pw.reshape(CONTEXTS, 2, 4, PW_BINS), ip.reshape(CONTEXTS, 2, 4, IP_BINS))


def reestimate(prior: ErrorModel, counts: Counts, pseudo_counts: float) -> ErrorModel:
    """Returns the model that fits the counts, with each distribution pulled towards `prior`: EM's M step."""
    sums = [count + pseudo_counts * old for count, old in zip(_observed(counts), prior, strict=True)]
    # A product sums a short last axis several times as fast as `sum` does.
    return ErrorModel(*(table / (table @ np.ones((table.shape[-1], 1))) for table in sums))


def rescaled(prior: ErrorModel, counts: Counts) -> ErrorModel:
    """Returns the prior moved as a whole to suit the counts, so that rare contexts learn from common ones.

    Each table becomes `prior ** strength * weights`, normalised. The weights set each outcome's overall rate, and the
    strength says how much of the prior's dependence on context this chemistry shows.
    """
    seen = _observed(counts)
    # Bases are counted from the template's own, so that "the same base" is one outcome in every context.
    bases = _rescaled(*(np.take_along_axis(table, _TURN, -1)[:, :, None] for table in (prior.bases, seen.bases)))
    return ErrorModel(
        _rescaled(prior.moves[:, :, None], seen.moves[:, :, None])[:, :, 0],
        np.take_along_axis(bases[:, :, 0], _TURN_BACK, -1),
        _rescaled(prior.pw, seen.pw),
        _rescaled(prior.ip, seen.ip),
    )


def _rescaled(
    table: Float[np.ndarray, "context state group outcome"], seen: Float[np.ndarray, "context state group outcome"]
) -> Float[np.ndarray, "context state group outcome"]:
    """Rescales one table, and averages over the strengths by how well each fits what was `seen`."""
    # By state, with each distribution a row, sums over rows and over outcomes are both matrix products.
    flat, seen_flat = (values.swapaxes(0, 1).reshape(2, -1, table.shape[3]) for values in (table, seen))
    counts = seen_flat + _RESCALING_COUNTS / flat.shape[1] * flat
    powers, totals, outcomes = np.exp(_STRENGTHS * np.log(flat)), counts.sum(2, keepdims=True), counts.sum(1)[..., None]
    weights = np.ones((len(_STRENGTHS), *outcomes.shape))
    for _ in range(3):  # Iterative proportional fitting.
        weights = outcomes / (powers.swapaxes(2, 3) @ (totals / (powers @ weights)))
    options = powers * weights.swapaxes(2, 3) / (powers @ weights)
    fits = np.log(options).reshape(len(options), -1) @ counts.ravel()
    shares = np.exp(fits - fits.max())
    mean = shares / shares.sum() @ options.reshape(len(options), -1)
    return mean.reshape(2, CONTEXTS, -1, table.shape[3]).swapaxes(0, 1)


def tabulate(model: ErrorModel) -> Tables:
    """Flattens an error model for the kernels, with each emission as odds against its background rate."""
    return Tables(model.moves.astype(np.float32).ravel(), _odds(*map(np.ascontiguousarray, model[1:])))


@compiled
def _odds(
    bases: Float[np.ndarray, "context state base"],
    pw: Float[np.ndarray, "context state base pw_bin"],
    ip: Float[np.ndarray, "context state base ip_bin"],
) -> Float32[np.ndarray, "context*observation*state"]:
    """Returns the probability of each observation, over its mean among the contexts when it is matched.

    Every path emits each observation once, so that division changes no ratio. It keeps the tables near 1, which lets
    the kernels rescale rarely.
    """
    odds = np.empty(CONTEXTS * OBSERVATIONS * 2, np.float32)
    for observation in range(OBSERVATIONS):
        base, pw_bin, ip_bin = (
            observation // PER_BASE,
            observation % PER_BASE // (IP_BINS + 1),
            observation % (IP_BINS + 1),
        )
        background = 0.0
        for context in range(CONTEXTS):
            for state in range(2):
                joint = bases[context, state, base]
                joint *= pw[context, state, base, pw_bin] if pw_bin < PW_BINS else 1.0
                joint *= ip[context, state, base, ip_bin] if ip_bin < IP_BINS else 1.0
                odds[unsigned(2 * (context * OBSERVATIONS + observation) + state)] = joint
                background += joint * (state == MATCH)
        for context in range(CONTEXTS):
            for state in range(2):
                odds[unsigned(2 * (context * OBSERVATIONS + observation) + state)] *= CONTEXTS / background
    return odds
