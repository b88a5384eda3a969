"""The loss that Halcyon is trained to minimise, and its scores on the validation split.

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

from gatejax.nanopore.train.examples import Chunks, crop
from gatejax.nanopore.train.presets import SignalPreset
from gatejax.nn import Halcyon
from gatejax.nn.halcyon.crf import crf_loss
from gatejax.nn.halcyon.network import CTC_SLOTS
from gatejax.nn.replication import from_every_host, on_every_device, shard, unshard
from gatejax.training.requests import MaskedBatches
from gatejax.training.step import LossFunction, State

_SAMPLES_A_BASE = 9  # Losses are for about one base, whatever the chunk's length.
_NEAR, _ATTENTION_GUIDE = 1, 0.3  # Frames either side of a label's own; and the weight of attending there.
_CTC_GUIDE = 0.5
# Beside a CRF, the attention decoder learns from one example in so many, since it costs as much as all the rest.
_ATTENTION_EVERY, _ATTENTION_WEIGHT = 4, 0.2
_PARTS = "loss", "attention_loss", "ctc_loss", "crf_loss"


def _losses(
    preset: SignalPreset, variables: PyTree, batch: Chunks, keys: Array | None
) -> tuple[Float[Array, "batch 4"], PyTree]:
    """Returns each example's losses, in the order of _PARTS, and the new statistics. `keys` is None to validate."""
    network, labels = (
        Halcyon(preset.config, jnp.bfloat16 if preset.bfloat16 else jnp.float32),
        jnp.asarray(batch.labels),
    )
    result: Any = network.apply(variables, batch.signal, keys is not None, method="encode", mutable=["batch_stats"])
    encoded, changed = result
    attention = ctc = crf = guided = jnp.zeros(len(labels))
    if preset.ctc_weight < 1 and preset.attention:
        rows = slice(None, None, _ATTENTION_EVERY if encoded.crf and keys is not None else 1)
        chosen = jax.tree.map(lambda leaf: leaf[rows], (encoded.memory, labels, batch.places, keys))
        parts = _attention_losses(preset, variables, *chosen)
        attention, guided = (attention.at[rows].set(part * len(labels) / len(part)) for part in parts)
    if preset.ctc_weight < 1 and encoded.crf:
        crf = crf_loss(encoded.crf, jnp.asarray(batch.flanked))
    if preset.ctc_weight > 0 and encoded.crf:
        ctc = crf_loss(encoded.ctc, jnp.asarray(batch.flanked))
    elif preset.ctc_weight > 0:
        ctc = _ctc_loss(encoded.ctc, labels)
        slots = jnp.asarray(batch.places) * CTC_SLOTS // preset.config.stride
        by_slot = (
            jnp.zeros(encoded.ctc.shape[:2], int).at[jnp.arange(len(labels))[:, None], slots].max(labels, mode="drop")
        )
        guided += _CTC_GUIDE * optax.softmax_cross_entropy_with_integer_labels(encoded.ctc, by_slot).sum(1)
    share = _ATTENTION_WEIGHT if encoded.crf else 1
    whole = (1 - preset.ctc_weight) * (crf + share * attention) + preset.ctc_weight * ctc + share * batch.guide * guided
    return jnp.stack([whole, attention, ctc, crf], 1) * _SAMPLES_A_BASE / preset.samples, changed["batch_stats"]


def _attention_losses(
    preset: SignalPreset,
    variables: PyTree,
    memory: Float[Array, "batch frame width"],
    labels: Integer[Array, "batch label"],
    places: Integer[Array, "batch label"],
    keys: Array | None,
) -> tuple[Float[Array, "batch"], Float[Array, "batch"]]:
    """Returns the decoder's cross-entropy, and a loss for attending away from the labels' places."""
    taught: Any = Halcyon(preset.config).apply(variables, memory, labels, preset.sampling, keys, method="teach")
    logits, attention = taught
    counted = jnp.arange(labels.shape[1])[None] <= (labels > 0).sum(1, keepdims=True)  # With the end token.
    near = jnp.abs(jnp.arange(memory.shape[1])[None, None] - places[..., None] // preset.config.stride) <= _NEAR
    entropies = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
    # The floor keeps the gradient finite where the attention is far off.
    strays = -_ATTENTION_GUIDE * jnp.log((attention * near).sum(-1) + 1e-6)
    return (entropies * counted).sum(1), (strays * counted).sum(1)


def _ctc_loss(logits: Float[Array, "batch slot 5"], labels: Integer[Array, "batch label"]) -> Float[Array, "batch"]:
    """Returns each chunk's CTC loss, or 0 if it has more bases than CTC can fit, which would swamp its batch.

    A repeated base takes a slot for a blank too.
    """
    needed = (labels > 0).sum(1) + ((labels[:, 1:] == labels[:, :-1]) & (labels[:, 1:] > 0)).sum(1)
    losses = optax.ctc_loss(logits, jnp.zeros(logits.shape[:2]), labels, (labels == 0).astype(jnp.float32))
    return jnp.where(needed <= 0.97 * logits.shape[1], losses, 0)


def halcyon_loss(preset: SignalPreset) -> LossFunction:
    """Returns the function that gives each chunk's loss, over all the decoders that the preset trains."""

    def loss(params: PyTree, statistics: PyTree, batch: Chunks, keys: Array) -> tuple[Float[Array, "batch"], PyTree]:
        losses, statistics = _losses(preset, {"params": params, "batch_stats": statistics}, batch, keys)
        return losses[:, _PARTS.index("loss")], statistics

    return loss


def make_evaluation(
    preset: SignalPreset, precision: str, batches: Callable[[], MaskedBatches]
) -> Callable[[State], dict[str, float]]:
    """Returns a function that gives a state's mean losses on the validation batches."""

    @on_every_device
    def forward(params: PyTree, statistics: PyTree, batch: Chunks) -> Float[Array, "batch 4"]:
        with jax.default_matmul_precision(precision):
            return _losses(preset, {"params": params, "batch_stats": statistics}, batch, None)[0]

    def evaluate(state: State) -> dict[str, float]:
        sums = np.zeros(1 + len(_PARTS))
        for segments, real in batches():
            losses = unshard(forward(state.params, state.statistics, shard(crop(segments, preset.samples))))
            sums += real.sum(), *losses[real].sum(0)
        count, *totals = from_every_host(sums).sum(0, float).tolist()
        means = {name: total / count for name, total in zip(_PARTS, totals, strict=True)}
        return {name: means[name] for name in _PARTS[: None if preset.config.crf_k else -1]} | {"chunks": round(count)}

    return evaluate
