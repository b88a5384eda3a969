"""Calls the bases of ZMWs: gathers the evidence, runs the network where that is unsure, and joins the results.

The work on a ZMW is a generator, which yields its windows and is sent their probabilities. So the code for one ZMW
reads straight through, while the windows of many go to the network in one call.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from jaxtyping import Float32

from gatejax.consensus.call.model import PolishingModel
from gatejax.consensus.call.qualities import Calls, Source
from gatejax.consensus.call.stitch import stitch
from gatejax.consensus.call.windows import Spaced, cannot_reach, cut_windows, place_windows, space_molecule
from gatejax.consensus.hmm.error_model import ErrorModel
from gatejax.consensus.hmm.paths import MAX_PASSES
from gatejax.consensus.molecule import Pass
from gatejax.dna.sequences import Bases
from gatejax.nn.gate.windows import SYMBOLS, Windows

Result = TypeVar("Result")
Probabilities: TypeAlias = Float32[np.ndarray, "_windows column 5"]
Steps: TypeAlias = Generator[Windows, Probabilities, Result]
RunNetwork: TypeAlias = Callable[[Sequence[Windows]], list[Probabilities]]


class Caller:
    """Calls the bases of ZMWs with a model. Safe to share between threads.

    With `evidence_only`, it leaves the network out, as it does for a read that cannot reach `min_rq`. `network` stands
    in for the model's, which may then run in another process, so that this one needs no JAX.
    """

    def __init__(
        self, model: PolishingModel, evidence_only: bool = False, network: RunNetwork | None = None, min_rq: float = 0.0
    ) -> None:
        if network is None:
            from gatejax.consensus.call.network import Network

            network = Network(model.config, model.params)
        self.model, self.evidence_only, self.network, self._min_rq = model, evidence_only, network, min_rq

    def __call__(self, draft: Bases, passes: Sequence[Pass], sn: Sequence[float], is_polished: bool = False) -> Calls:
        """Calls one read from a draft, which `is_polished` if ccs has already been over it."""
        return self.run([self.calling(self.space(draft, passes, is_polished), sn)])[0]

    def space(
        self, draft: Bases, passes: Sequence[Pass], is_polished: bool = False, fit: ErrorModel | None = None
    ) -> Spaced:
        """Returns a draft refined by its evidence, and spaced into columns. `fit` is `Molecule.fit`."""
        config, settings, prior = self.model.config, self.model.settings, self.model.prior
        if self.evidence_only:
            return space_molecule(draft, passes, prior, settings, MAX_PASSES, is_polished, fit)
        return space_molecule(
            draft, passes, prior if config.evidence else None, settings, config.passes, is_polished, fit
        )

    def calling(self, spaced: Spaced, sn: Sequence[float]) -> Steps[Calls]:
        """Returns the steps that call a read from its columns, for `run`."""
        if self.evidence_only or cannot_reach(spaced, self._min_rq):
            return stitch(spaced, np.empty((0, 2), np.int64), np.empty((0, 0, SYMBOLS), np.float32), Source.EVIDENCE)
        ranges = place_windows(spaced, self.model.config, self.model.settings, self.model.skipping)
        probabilities = yield cut_windows(spaced, ranges, sn, self.model.config.columns)
        return stitch(spaced, ranges, probabilities, Source.SKIPPED)

    def run(self, zmws: Sequence[Steps[Result]]) -> list[Result]:
        """Takes the steps of each ZMW to their end, and returns their results. The ZMWs share the network's calls."""
        results: dict[int, Result] = {}
        answers: dict[int, Any] = dict.fromkeys(range(len(zmws)))
        while answers:
            asked = {}
            for number, answer in answers.items():
                try:
                    asked[number] = zmws[number].send(answer)
                except StopIteration as end:
                    results[number] = end.value
            answers = dict(zip(asked, self.network(list(asked.values())), strict=True)) if asked else {}
        return [results[number] for number in range(len(zmws))]
