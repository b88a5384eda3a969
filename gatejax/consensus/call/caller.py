"""Calls the bases of one ZMW: gathers the evidence, runs the network where that is unsure, and joins the results."""

from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Array, Float32, PyTree

from gatejax.consensus.call.model import PolishingModel
from gatejax.consensus.call.qualities import Calls, Source
from gatejax.consensus.call.stitch import stitch
from gatejax.consensus.call.windows import cut_windows, place_windows, space_molecule
from gatejax.consensus.hmm.paths import MAX_PASSES
from gatejax.consensus.molecule import Pass
from gatejax.dna.sequences import Bases
from gatejax.nn import Gate, GateConfig, Windows
from gatejax.nn.gate.windows import SYMBOLS
from gatejax.streaming.workers import FirstAlone

# Batches have a fixed size and hold one molecule, so a read never depends on the molecules beside it.
_BATCH = 16


@jax.jit(static_argnums=0)
def _probabilities(config: GateConfig, params: PyTree, windows: Windows) -> Float32[Array, "batch column 5"]:
    return jax.nn.softmax(Gate(config).apply({"params": params}, windows))  # type: ignore[arg-type]


class Caller:
    """Calls the bases of one ZMW at a time with a model. Safe to share between threads.

    With `evidence_only`, it leaves the network out.
    """

    def __init__(self, model: PolishingModel, evidence_only: bool = False) -> None:
        self.model, self.evidence_only = model, evidence_only
        self._params = None if evidence_only else jax.device_put(model.params)
        self._dispatching = FirstAlone()

    def __call__(self, draft: Bases, passes: Sequence[Pass], sn: Sequence[float], is_polished: bool = False) -> Calls:
        """Calls a read from a draft, which `is_polished` if ccs has already been over it."""
        config, settings, prior = self.model.config, self.model.settings, self.model.prior
        if self.evidence_only:
            spaced = space_molecule(draft, passes, prior, settings, MAX_PASSES, is_polished)
            return stitch(spaced, np.empty((0, 2), np.int64), np.empty((0, 0, SYMBOLS), np.float32), Source.EVIDENCE)
        spaced = space_molecule(draft, passes, prior if config.evidence else None, settings, config.passes, is_polished)
        ranges = place_windows(spaced, config, settings)
        batches = [np.empty((0, config.columns + config.padding, SYMBOLS), np.float32)]
        for start in range(0, len(ranges), _BATCH):
            windows = cut_windows(spaced, np.resize(ranges[start : start + _BATCH], (_BATCH, 2)), sn, config.columns)
            with self._dispatching(windows.bases.shape):
                batches.append(_probabilities(config, self._params, windows))
        return stitch(spaced, ranges, np.concatenate(batches)[: len(ranges)], Source.SKIPPED)
