"""Calls the bases of chunks of signal, a batch at a time."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float32, Int64, PyTree

from gatejax.evaluation.calibration import quality_of
from gatejax.nanopore.model import CTC, BasecallingModel
from gatejax.nn import Halcyon, HalcyonConfig, beam_search
from gatejax.nn.beam_search import Decoded
from gatejax.nn.halcyon import CTC_SLOTS, first_state
from gatejax.sequences import Bases
from gatejax.streaming.workers import FirstAlone

CHUNK, OVERLAP = 3000, 800  # Samples, as in the paper.
CTC_OVERLAP = 200  # That head is as accurate with it, and the encoder then reads a fifth less.
BATCH = 8  # It fits a core's cache. It is always full, so that a chunk's call does not depend on those beside it.
_WINDOW = 240  # Samples that the attention can see at once.
_LEAST_SAMPLES_A_BASE = 5


class Call(NamedTuple):
    bases: Bases
    raw: Float32[np.ndarray, "length"]  # Qualities, before calibration.
    samples: Int64[np.ndarray, "length"]  # Where each base lies in the signal. They never fall.

    def part(self, which: slice | np.ndarray) -> "Call":
        return Call(self.bases[which], self.raw[which], self.samples[which])


@jax.jit(static_argnums=(0, 1))
def _decode(config: HalcyonConfig, width: int, variables: PyTree, signal: Float[Array, "batch sample"]) -> Decoded:
    """A `width` of 0 takes the CTC head's best path."""
    network: Any = Halcyon(config)
    logits, memory = network.apply(variables, signal, method="encode")
    if width:
        start = first_state(config, memory[:, : _WINDOW // config.stride], width)
        step = partial(network.apply, variables, method="step")
        return beam_search(step, start, memory, signal.shape[1] // _LEAST_SAMPLES_A_BASE)
    best, scores = logits.argmax(-1), jax.nn.log_softmax(logits).max(-1)
    return Decoded(best, scores, jnp.broadcast_to(jnp.arange(best.shape[1]) // CTC_SLOTS, best.shape))


class ChunkCaller:
    """Safe to share between threads."""

    def __init__(self, model: BasecallingModel, decoder: str, beam_width: int) -> None:
        self._config, self._width = model.config, 0 if decoder == CTC else beam_width
        self.overlap = CTC_OVERLAP if decoder == CTC else OVERLAP
        self._variables, self._dispatching = jax.device_put(model.variables), FirstAlone()

    def __call__(self, chunks: Sequence[Float32[np.ndarray, "sample"]]) -> list[Call]:
        """Up to BATCH chunks. A short one is filled with its own mirror image, whose bases are then dropped."""
        batch = np.stack([np.pad(chunk, (0, CHUNK - len(chunk)), "symmetric") for chunk in chunks])
        with self._dispatching():
            result = _decode(self._config, self._width, self._variables, np.resize(batch, (BATCH, CHUNK)))
        decoded = zip(*jax.device_get(result), strict=True)
        calls = (self._call(*row) for row, _ in zip(decoded, chunks, strict=False))
        return [
            call.part(call.samples < len(chunk)) if len(chunk) < CHUNK else call
            for call, chunk in zip(calls, chunks, strict=True)
        ]

    def _call(self, tokens: np.ndarray, log_probabilities: np.ndarray, frames: np.ndarray) -> Call:
        doubts = -np.expm1(log_probabilities)
        if not self._width:
            tokens, doubts, slots = _collapse(tokens, doubts)
            frames = frames[slots]
        kept, stride = tokens > 0, self._config.stride
        samples = np.minimum(np.maximum.accumulate(frames[kept].astype(np.int64)) * stride + stride // 2, CHUNK - 1)
        return Call((tokens[kept] - 1).astype(np.uint8), quality_of(doubts[kept]).astype(np.float32), samples)


def _collapse(tokens: np.ndarray, doubts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """CTC's runs of one token. A base has the doubt of its surest slot, and half that of the blanks after it."""
    starts = np.flatnonzero(np.diff(tokens, prepend=-1))
    blanks = np.where(tokens[starts] == 0, np.add.reduceat(doubts, starts), 0)
    return tokens[starts], np.minimum(np.minimum.reduceat(doubts, starts) + np.append(blanks[1:], 0) / 2, 1), starts
