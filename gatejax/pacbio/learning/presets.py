"""For each preset of GATE: the features that it reads, and how it is trained by default."""

from dataclasses import asdict, dataclass
from typing import Any

from gatejax.errors import GatejaxError
from gatejax.nn import PRESETS, GateConfig
from gatejax.pacbio.windows import FEATURES_VERSION, FeatureSettings
from gatejax.training.optimisers import Optimiser


@dataclass(frozen=True)
class Preset:
    config: GateConfig
    settings: FeatureSettings
    windows: str  # What datasets call the windows that it reads. Presets can share them.
    optimiser: Optimiser
    batch: int
    epochs: float
    at_once: int = 256  # The most windows that a device differentiates together.

    @property
    def features(self) -> dict[str, Any]:
        """All that decides what a window holds, apart from the error model's global fit."""
        sizes = {name: getattr(self.config, name) for name in ("columns", "padding", "passes", "evidence")}
        return {"version": FEATURES_VERSION, **sizes, "stacked": not self.config.pass_width, **asdict(self.settings)}


_DOUBTS = FeatureSettings(insertion_share=0.34, skip_below=3e-4)
_MUON = Optimiser("muon", 4e-3)
TRAINING_PRESETS = {
    "small": Preset(PRESETS["small"], _DOUBTS, "small", _MUON, batch=256, epochs=6),
    "tiny": Preset(PRESETS["tiny"], _DOUBTS, "small", _MUON, batch=16, epochs=2),
    "no_evidence": Preset(PRESETS["no_evidence"], FeatureSettings(0.2, 0.0), "no_evidence", _MUON, batch=256, epochs=6),
    # Any pass's insertion gets a column, as in the paper.
    "paper": Preset(
        PRESETS["paper"],
        FeatureSettings(0.0, 0.0),
        "paper",
        Optimiser("adam", 1e-4),
        batch=32_768,
        epochs=50,
        at_once=128,
    ),
}


def preset_named(name: str) -> Preset:
    if name not in TRAINING_PRESETS:
        raise GatejaxError(f"{name}: is not a preset ({', '.join(TRAINING_PRESETS)})")
    return TRAINING_PRESETS[name]
