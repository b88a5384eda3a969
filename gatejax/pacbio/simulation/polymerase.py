"""Simulates the polymerase: the pair-HMM run forwards, with the effects that it lacks added to its logits.

Each step makes up to four choices: the move, the base, and a bin each of `pw` and `ip`. A choice's logits are the
HMM's, plus one row of `effects` for each feature of the step: longer context, the steps before it, and the pass.
The same walk either draws the choices, or learns `effects` from those of a real pass.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int8, Int64

from gatejax.consensus.hmm.error_model import CONTEXTS, IP_BIN, PW_BIN, ErrorModel, context_at
from gatejax.consensus.hmm.paths import MAX_INSERTION
from gatejax.consensus.molecule import DELETE, INSERT, MATCH
from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled, inlined, widen

# The first code of each bin. They nest in the HMM's bins.
PW_EDGES = np.array([1, 3, 4, 5, 7, 9, 11, 14, 18, 24, 32, 48, 72])
IP_EDGES = np.array([0, 1, 2, 4, 8, 14, 25, 40, 64, 80, 104, 136, 180])
MOVE, BASE, PW, IP = range(4)
OUTCOMES = np.array([3, 4, len(PW_EDGES) - 1, len(IP_EDGES) - 1])
LANES = int(OUTCOMES.max())

_SIZES = (256, 256, 256, 4 * 8 * 4, 6 * 2 * 4, LANES * 4, LANES * 2, 8, 8, 8, 8, 16, LANES * 4)
_FIRST_ROWS = np.cumsum((0, *_SIZES))
PASS_ROWS = int(_FIRST_ROWS[-1])  # From here on, one row a real pass.
_MEMORY = 1 / 24  # How fast the running means of errors and kinetics forget.


class Walk(NamedTuple):
    """The model of one pass: a ZMW's HMM, a chemistry's effects, and the row of those that stands for this pass."""

    logits: Float32[np.ndarray, "choice context state base outcome"]
    effects: Float32[np.ndarray, "row choice state outcome"]
    pass_row: int


def logits_of(model: ErrorModel) -> Float32[np.ndarray, "choice context state base outcome"]:
    """Returns the HMM's log-probabilities, with each of its kinetic bins divided equally among the finer ones."""
    logits = np.zeros((4, CONTEXTS, 2, 4, LANES), np.float32)
    logits[MOVE, ..., :3], logits[BASE, ..., :4] = np.log(model.moves)[:, :, None], np.log(model.bases)[:, :, None]
    for choice, table, coarse in [(PW, model.pw, PW_BIN[PW_EDGES[:-1] + 1]), (IP, model.ip, IP_BIN[IP_EDGES[:-1] + 1])]:
        logits[choice] = np.log(table[..., coarse] / np.bincount(coarse)[coarse])
    return logits


@inlined
def _four_mer(template: Bases, start: int) -> int:
    """Returns the four bases from `start` as a number below 256. Past either end, the end's base repeats."""
    code = 0
    for position in range(start, start + 4):
        code = 4 * code + template[min(max(position, 0), len(template) - 1)]
    return code


@inlined
def _run(template: Bases, position: int, step: int, limit: int) -> int:
    """Returns how many bases beside `position`, in direction `step`, continue its homopolymer, up to `limit`."""
    count, other = 0, position + step
    while count < limit and 0 <= other < len(template) and template[other] == template[position]:
        count, other = count + 1, other + step
    return count


@inlined
def _level(value: float, low: float, high: float) -> int:
    """Returns which of eight equal bins from `low` to `high` a value falls in."""
    return min(max(int((value - low) / (high - low) * 8), 0), 7)


@compiled
def walk(
    template: Bases, model: Walk, steps: Int8[np.ndarray, "steps choice"], rate: float, seed: int
) -> tuple[int, float]:
    """Walks along the template, and returns the number of steps and, when learning, their log-likelihood.

    If `rate` is 0 it draws `steps`, which needs room for 7 steps for each base. Otherwise it takes one pass of SGD over
    `steps` to learn `model.effects`, and skips the choices that are given as -1.
    """
    np.random.seed(seed)
    logits, effects, pass_row = model
    rows: Int64[np.ndarray, "feature"] = np.empty(len(_SIZES) + 1, np.int64)
    weights = np.empty(LANES, np.float32)
    column = count = last_event = inserted = last_base = 0
    last_pw, last_ip, log_likelihood = 6, 6, 0.0
    insertions, deletions, mean_pw, mean_ip = 0.05, 0.04, 6.0, 5.5
    while column < len(template):
        base, context = widen(template[column]), context_at(template, column)
        before = _run(template, column, -1, 7)
        rows[0], rows[1], rows[2] = (
            _four_mer(template, column - 1),
            _four_mer(template, column - 4),
            _four_mer(template, column - 8),
        )
        rows[3] = (base * 8 + before) * 4 + _run(template, column, 1, 3)
        rows[4] = (last_event * 2 + (before > 0)) * 4 + base
        rows[5], rows[6] = (last_pw * 2 + (before > 0)) * 2 + (inserted > 0), last_ip * 2 + (inserted > 0)
        rows[7], rows[8] = _level(insertions, 0, 0.32), _level(deletions, 0, 0.2)
        rows[9], rows[10] = _level(mean_pw, 3, 9), _level(mean_ip, 3, 9)
        rows[11], rows[12] = last_base * 4 + base, 0
        rows[:-1] += _FIRST_ROWS[:-1]
        rows[-1] = pass_row
        step, state, emitted = steps[count], int(inserted > 0), 0
        for choice in range(4):
            if rate and step[choice] < 0:
                continue
            outcomes = OUTCOMES[choice]
            for lane in range(LANES):
                weights[lane] = logits[choice, context, state, emitted, lane]
            for row in rows:
                for lane in range(LANES):
                    weights[lane] += effects[row, choice, state, lane]
            if choice == MOVE and inserted >= MAX_INSERTION and not rate:
                weights[INSERT] = -np.inf
            total = np.float32(0)
            for lane in range(outcomes):
                weights[lane] = np.exp(weights[lane])
                total += weights[lane]
            if rate:
                log_likelihood += np.log(weights[step[choice]] / total)
                for row in rows:
                    for lane in range(outcomes):
                        effects[row, choice, state, lane] += rate * ((lane == step[choice]) - weights[lane] / total)
            else:
                left, step[choice] = np.random.random() * total - weights[0], 0
                while left > 0 and step[choice] < outcomes - 1:
                    step[choice] += 1
                    left -= weights[step[choice]]
            if step[MOVE] == DELETE:
                break
            state = step[MOVE]
            if choice >= BASE:
                emitted = step[BASE]
                rows[12] = _FIRST_ROWS[12] + emitted + 4 * (step[PW] if choice == PW else 0)

        move = step[MOVE]
        inserted = inserted + 1 if move == INSERT else 0
        last_event = 2 + min(inserted, 3) if move == INSERT else 2 if move == DELETE else int(emitted != base)
        insertions += _MEMORY * ((move == INSERT) - insertions)
        deletions += _MEMORY * ((move == DELETE) - deletions)
        if move != DELETE:
            last_base, last_pw, last_ip = emitted, max(step[PW], 0), max(step[IP], 0)
        if move == MATCH:
            mean_pw, mean_ip = mean_pw + _MEMORY * (last_pw - mean_pw), mean_ip + _MEMORY * (last_ip - mean_ip)
        column, count = column + (move != INSERT), count + 1
    return count, log_likelihood
