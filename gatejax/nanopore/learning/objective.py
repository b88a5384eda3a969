"""What Halcyon is trained to minimise, and how it is scored on the tuning split.

From random weights, CTC and the attention can each sit for a long time in a wrong alignment. Labels come with their
places in the signal, so those guide both at first.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Integer, PyTree

from gatejax.nanopore.learning.examples import Chunks, crop
from gatejax.nanopore.learning.presets import SignalPreset
from gatejax.nn import Halcyon
from gatejax.nn.halcyon import CTC_SLOTS
from gatejax.training.replication import from_every_host, on_every_device, shard, unshard
from gatejax.training.requests import MaskedBatches
from gatejax.training.step import LossFunction, State

_SAMPLES_A_BASE = 9  # Losses are for about one base, whatever the chunk's length.
_NEAR, _ATTENTION_GUIDE = 1, 0.3  # Frames either side of a label's own; and the weight of attending there.
_CTC_GUIDE = 0.5


def _losses(
    preset: SignalPreset, variables: PyTree, batch: Chunks, keys: Array | None
) -> tuple[Float[Array, "batch 3"], PyTree]:
    """Each example's whole loss, the decoder's and the CTC head's; and the new statistics. No `keys` is no training."""
    network, labels = Halcyon(preset.config), jnp.asarray(batch.labels)
    encoded: Any = network.apply(variables, batch.signal, keys is not None, method="encode", mutable=["batch_stats"])
    (ctc_logits, memory), changed = encoded
    attention = ctc = guided = jnp.zeros(len(labels))
    frames = jnp.asarray(batch.places) // preset.config.stride
    if preset.ctc_weight < 1:
        taught: Any = network.apply(variables, memory, labels, preset.sampling, keys, method="teach")
        counted = jnp.arange(labels.shape[1])[None] <= (labels > 0).sum(1, keepdims=True)  # With the end token.
        attention = (optax.softmax_cross_entropy_with_integer_labels(taught[0], labels) * counted).sum(1)
        near = jnp.abs(jnp.arange(memory.shape[1])[None, None] - frames[..., None]) <= _NEAR
        # The floor keeps the gradient finite where the attention is far off.
        guided -= _ATTENTION_GUIDE * (jnp.log((taught[1] * near).sum(-1) + 1e-6) * counted).sum(1)
    if preset.ctc_weight > 0:
        ctc = _ctc_loss(ctc_logits, labels)
        slots = jnp.asarray(batch.places) * CTC_SLOTS // preset.config.stride
        by_slot = (
            jnp.zeros(ctc_logits.shape[:2], int).at[jnp.arange(len(labels))[:, None], slots].max(labels, mode="drop")
        )
        guided += _CTC_GUIDE * optax.softmax_cross_entropy_with_integer_labels(ctc_logits, by_slot).sum(1)
    whole = (1 - preset.ctc_weight) * attention + preset.ctc_weight * ctc + batch.guide * guided
    return jnp.stack([whole, attention, ctc], 1) * _SAMPLES_A_BASE / preset.samples, changed["batch_stats"]


def _ctc_loss(logits: Float[Array, "batch slot 5"], labels: Integer[Array, "batch label"]) -> Float[Array, "batch"]:
    """0 for a chunk with more bases than CTC can fit, which would swamp its batch. A repeat takes a blank too."""
    needed = (labels > 0).sum(1) + ((labels[:, 1:] == labels[:, :-1]) & (labels[:, 1:] > 0)).sum(1)
    losses = optax.ctc_loss(logits, jnp.zeros(logits.shape[:2]), labels, (labels == 0).astype(jnp.float32))
    return jnp.where(needed <= 0.97 * logits.shape[1], losses, 0)


def halcyon_loss(preset: SignalPreset) -> LossFunction:
    def loss(params: PyTree, statistics: PyTree, batch: Chunks, keys: Array) -> tuple[Float[Array, "batch"], PyTree]:
        losses, statistics = _losses(preset, {"params": params, "batch_stats": statistics}, batch, keys)
        return losses[:, 0], statistics

    return loss


def make_evaluation(
    preset: SignalPreset, precision: str, batches: Callable[[], MaskedBatches]
) -> Callable[[State], dict[str, float]]:
    @on_every_device
    def forward(params: PyTree, statistics: PyTree, batch: Chunks) -> Float[Array, "batch 3"]:
        with jax.default_matmul_precision(precision):
            return _losses(preset, {"params": params, "batch_stats": statistics}, batch, None)[0]

    def evaluate(state: State) -> dict[str, float]:
        sums = np.zeros(4)
        for segments, real in batches():
            losses = unshard(forward(state.params, state.statistics, shard(crop(segments, preset.samples))))
            sums += real.sum(), *losses[real].sum(0)
        count, loss, attention, ctc = from_every_host(sums).sum(0, float).tolist()
        return {
            "loss": loss / count,
            "attention_loss": attention / count,
            "ctc_loss": ctc / count,
            "chunks": round(count),
        }

    return evaluate
