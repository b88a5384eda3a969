"""Halcyon's presets, and how each is trained by default."""

from dataclasses import dataclass
from typing import Any

from gatejax.nanopore.signal.scaling import FEATURES_VERSION, Scaling
from gatejax.nanopore.train.labels import SEGMENT, Segments
from gatejax.nn import HALCYON_PRESETS, HalcyonConfig
from gatejax.training.datasets.prepared import SIGNAL
from gatejax.training.optimisers import Optimiser
from gatejax.training.requests import Recipe


def segment_features(scaling: Scaling) -> dict[str, Any]:
    """Returns what a dataset records of how its segments were made."""
    return {"version": FEATURES_VERSION, "samples": SEGMENT, "scaling": scaling.value}


@dataclass(frozen=True, kw_only=True)
class SignalPreset(Recipe[HalcyonConfig]):
    """A basecaller's network, and how it is trained by default."""

    windows: str = SIGNAL
    samples: int = 1000  # Of a training chunk.
    sampling: float = 0.0  # The share of the decoder's steps that read its own last token.
    ctc_weight: float = 0.3
    beam_width: int = 5
    scaling: Scaling = Scaling.LEVELS  # The data decides it.
    attention: bool = True  # Whether the attention decoder is trained beside a CRF.
    bfloat16: bool = False  # Whether the LSTMs multiply in it. That is faster on a CPU which has the instructions.

    @property
    def features(self) -> dict[str, Any]:
        """Every setting that decides what a segment holds."""
        return segment_features(self.scaling)

    def examples_of(self, batch: dict[str, Any]) -> Segments:
        """Returns a batch of stored fields as labelled segments."""
        return Segments(**batch)


_MUON = Optimiser("muon", 5e-3)
SIGNAL_PRESETS = {
    "small": SignalPreset(
        config=HALCYON_PRESETS["small"], optimiser=_MUON, batch=32, epochs=20, at_once=64, ctc_weight=0.15, beam_width=8
    ),
    "bidirectional": SignalPreset(
        config=HALCYON_PRESETS["bidirectional"], optimiser=_MUON, batch=32, epochs=20, at_once=64
    ),
    "tiny": SignalPreset(config=HALCYON_PRESETS["tiny"], optimiser=_MUON, batch=8, epochs=2, at_once=64),
    # The paper has no CTC head, and gives no optimiser.
    "paper": SignalPreset(
        config=HALCYON_PRESETS["paper"],
        optimiser=Optimiser("adam", 3e-4),
        batch=1024,
        epochs=5,
        at_once=8,
        ctc_weight=0.0,
        beam_width=20,
    ),
}
