"""Scores a polishing network on the validation split, over all devices of all hosts."""

from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import Array, Float, Integer, PyTree

from gatejax.consensus.train.examples import Examples
from gatejax.consensus.train.objective import window_errors
from gatejax.nn import Gate, GateConfig, alignment_loss_from_logits
from gatejax.nn.replication import from_every_host, on_every_device, shard, unshard
from gatejax.training.requests import MaskedBatches
from gatejax.training.step import State


def make_evaluation(
    config: GateConfig, precision: str, batches: Callable[[], MaskedBatches]
) -> Callable[[State], dict[str, float]]:
    """Returns a function that gives a state's loss and errors on the validation batches, beside the drafts' errors."""

    @on_every_device
    def forward(params: PyTree, batch: Examples) -> tuple[Float[Array, "batch"], Integer[Array, "batch column"]]:
        with jax.default_matmul_precision(precision):
            logits: Array = Gate(config).apply({"params": params}, batch.windows)  # type: ignore[assignment]
        return alignment_loss_from_logits(logits, batch.labels), logits.argmax(-1)

    def evaluate(state: State) -> dict[str, float]:
        sums = np.zeros(6)
        for batch, real in batches():
            losses, symbols = unshard(forward(state.params, shard(batch)))
            after, before = (
                window_errors(np.asarray(calls)[real], batch.labels[real]) for calls in (symbols, batch.windows.draft)
            )
            sums += real.sum(), losses[real].sum(), (after == 0).sum(), (before == 0).sum(), after.sum(), before.sum()
        windows, loss, right, draft_right, errors, draft_errors = from_every_host(sums).sum(0, float).tolist()
        return {
            "loss": loss / windows,
            "window_accuracy": right / windows,
            "draft_window_accuracy": draft_right / windows,
            "errors": round(errors),
            "draft_errors": round(draft_errors),
            "windows": round(windows),
        }

    return evaluate
