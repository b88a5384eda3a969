"""Measures the simulator's chemistries on real ZMWs, stores them, and varies them at random."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int8, Int64
from safetensors.numpy import load, save_file

from gatejax.consensus.hmm.edits import DROP_UNIT
from gatejax.consensus.hmm.error_model import PER_BASE, ErrorModel
from gatejax.consensus.hmm.evidence import Evidence, refit, sample_paths
from gatejax.consensus.hmm.paths import MAX_INSERTION, Paths, coverage_of
from gatejax.consensus.molecule import DELETE, INSERT, MATCH, Pass
from gatejax.dna.sequences import reverse_complement
from gatejax.pacbio.simulation.polymerase import IP_EDGES, LANES, MOVE, PASS_ROWS, PW_EDGES, Walk, logits_of, walk

_LEARNING_RATES = (4e-3, 2e-3, 1e-3, 3e-4)
_PIECE = 500  # Passes are learnt from in shuffled pieces, so that the last one seen does not dominate.
_STRAND_CONFLICT = 12.0  # Nats for an edit on one strand, and against it on the other, that mark a heteroduplex.


class Chemistry(NamedTuple):
    """The errors and kinetics that were measured on one kind of run."""

    logits: Float32[np.ndarray, "zmws choice context state base outcome"]  # The HMM of each real ZMW.
    effects: Float32[np.ndarray, "row choice state outcome"]
    bursts: Int64[np.ndarray, "bursts"]  # The lengths of the insertions that reached MAX_INSERTION.
    heteroduplex_rate: Float32[np.ndarray, "1"]  # Differences between the strands, for each base.


@dataclass(frozen=True)
class Conditions:
    """The chemistry of one simulated ZMW."""

    logits: Float32[np.ndarray, "choice context state base outcome"]
    chemistry: Chemistry
    alphabet: Int64[np.ndarray, "4"]  # Which measured base each base behaves like.
    pace: Float32[np.ndarray, "2"]  # Factors on pw and ip.


def vary(chemistries: Sequence[Chemistry], rng: np.random.Generator) -> Conditions:
    """Returns a real ZMW's fit, disturbed so that a network cannot learn the few chemistries that were measured."""
    chemistry = chemistries[int(rng.integers(len(chemistries)))]
    logits = chemistry.logits[rng.integers(len(chemistry.logits))].copy()
    spread = rng.uniform(0, 1)
    logits[MOVE, ..., 1:3] += rng.normal(0, 0.35 * spread, 2)
    logits += rng.normal(0, 0.2 * spread, (*logits.shape[:3], 1, LANES))
    alphabet = rng.permutation(4) if rng.random() < 0.15 else np.arange(4)
    return Conditions(logits, chemistry, alphabet, np.exp(rng.normal(0, 0.25 * spread, 2)).astype(np.float32))


def measure(zmws: Sequence[tuple[Evidence, Sequence[Pass]]], prior: ErrorModel) -> Chemistry:
    """Returns a chemistry fitted to real ZMWs, whose converged drafts are taken for their templates."""
    logits, pieces, rows, conflicts, deep_bases = [], [], PASS_ROWS, 0, 0
    for evidence, _ in zmws:
        paths = evidence.paths
        model = refit(paths, prior)
        sample_paths(paths, model, np.array([[0, len(paths.draft)]]), seed=0)
        logits.append(logits_of(model))
        for row, (start, end) in enumerate(paths.span):
            strand = reverse_complement(paths.draft) if paths.reverse[row] else paths.draft
            for first in range(start, end, _PIECE):
                last = min(first + _PIECE, end)
                pieces.append((strand[first:last], _steps(paths, row, first, last), logits[-1], rows))
            rows += 1
        live = evidence.rows[:, :DROP_UNIT][evidence.rows[:, :DROP_UNIT] >= 0]
        sums = np.stack([evidence.llrs[paths.reverse == strand][:, live].sum(0) for strand in (False, True)])
        conflicts += int(((sums.max(0) > _STRAND_CONFLICT) & (sums.min(0) < -_STRAND_CONFLICT)).sum())
        deep_bases += int((coverage_of(paths) >= 8).sum())

    effects, rng = np.zeros((rows, 4, 2, LANES), np.float32), np.random.default_rng(0)
    for rate in _LEARNING_RATES:
        for index in rng.permutation(len(pieces)):
            template, steps, zmw_logits, row = pieces[index]
            walk(template, Walk(zmw_logits, effects, row), steps, rate, 0)
    moves, lengths = np.concatenate([pass_.cigar for _, passes in zmws for pass_ in passes]).T
    bursts = lengths[(moves == INSERT) & (lengths >= MAX_INSERTION)].astype(np.int64)
    return Chemistry(np.stack(logits), effects, bursts, np.array([conflicts / deep_bases], np.float32))


def _steps(paths: Paths, row: int, first: int, last: int) -> Int8[np.ndarray, "steps choice"]:
    """Returns the choices that one real pass made over a range of the draft, as `walk` takes them."""
    entry, deleted = paths.entry[row, first : last + 1], paths.deleted[row, first:last]
    closing = np.cumsum(np.diff(entry) + deleted) - 1
    steps = np.full((closing[-1] + 1, 4), -1, np.int8)
    steps[:, MOVE] = INSERT
    steps[closing, MOVE] = np.where(deleted, DELETE, MATCH)
    emitted = slice(entry[0], entry[-1])
    bins = [
        np.where(levels[emitted] > 0, np.searchsorted(edges[1:-1], levels[emitted] - 1, side="right"), -1)
        for levels, edges in [(paths.pw, PW_EDGES), (paths.ip, IP_EDGES)]
    ]
    steps[steps[:, MOVE] != DELETE, 1:] = np.stack([paths.observations[emitted] // PER_BASE, *bins], axis=1)
    return steps


def save_chemistries(chemistries: dict[str, Chemistry], path: Path) -> None:
    """Writes named chemistries to a safetensors file, in the form that ships with the package."""
    arrays = {
        f"{name}/{field}": value
        for name, chemistry in chemistries.items()
        for field, value in chemistry._asdict().items()
    }
    # Half precision is ample for logits, and halves the package data.
    save_file({key: values.astype(np.float16) if values.ndim > 1 else values for key, values in arrays.items()}, path)


def measured_chemistries() -> list[Chemistry]:
    """Returns the chemistries that ship with the package."""
    stored = load(files(__package__).joinpath("chemistries.safetensors").read_bytes())
    arrays = {key: values.astype(np.float32) if values.ndim > 1 else values for key, values in stored.items()}
    names = sorted({key.split("/")[0] for key in arrays})
    return [Chemistry(*(arrays[f"{name}/{field}"] for field in Chemistry._fields)) for name in names]
