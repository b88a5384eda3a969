"""Calls the bases of one ZMW: gathers the evidence, runs the network where that is unsure, and joins the results."""

from collections.abc import Sequence

import numpy as np

from gatejax.consensus.call.model import PolishingModel
from gatejax.consensus.call.network import Network
from gatejax.consensus.call.qualities import Calls, Source
from gatejax.consensus.call.stitch import stitch
from gatejax.consensus.call.windows import cut_windows, place_windows, space_molecule
from gatejax.consensus.hmm.paths import MAX_PASSES
from gatejax.consensus.molecule import Pass
from gatejax.dna.sequences import Bases
from gatejax.nn.gate.windows import SYMBOLS


class Caller:
    """Calls the bases of one ZMW at a time with a model. Safe to share between threads.

    With `evidence_only`, it leaves the network out.
    """

    def __init__(self, model: PolishingModel, evidence_only: bool = False) -> None:
        self.model, self.evidence_only = model, evidence_only
        self._network = Network(model.config, model.params)

    def __call__(self, draft: Bases, passes: Sequence[Pass], sn: Sequence[float], is_polished: bool = False) -> Calls:
        """Calls a read from a draft, which `is_polished` if ccs has already been over it."""
        config, settings, prior = self.model.config, self.model.settings, self.model.prior
        if self.evidence_only:
            spaced = space_molecule(draft, passes, prior, settings, MAX_PASSES, is_polished)
            return stitch(spaced, np.empty((0, 2), np.int64), np.empty((0, 0, SYMBOLS), np.float32), Source.EVIDENCE)
        spaced = space_molecule(draft, passes, prior if config.evidence else None, settings, config.passes, is_polished)
        ranges = place_windows(spaced, config, settings)
        (probabilities,) = self._network([cut_windows(spaced, ranges, sn, config.columns)])
        return stitch(spaced, ranges, probabilities, Source.SKIPPED)
