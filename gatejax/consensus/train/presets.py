"""GATE's presets: the features that each reads, and how it is trained by default."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from gatejax.consensus.call.windows import FEATURES_VERSION, FeatureSettings
from gatejax.consensus.train.examples import Examples, examples_of
from gatejax.errors import GatejaxError
from gatejax.nn import PRESETS, GateConfig
from gatejax.training.optimisers import Optimiser
from gatejax.training.requests import Recipe


@dataclass(frozen=True, kw_only=True)
class Preset(Recipe[GateConfig]):
    """A polisher's network, the features that it reads, and how it is trained by default."""

    settings: FeatureSettings

    @property
    def features(self) -> dict[str, Any]:
        """Every setting that decides what a window holds, apart from the error model's global fit."""
        sizes = {name: getattr(self.config, name) for name in ("columns", "padding", "passes", "evidence")}
        return {"version": FEATURES_VERSION, **sizes, "stacked": not self.config.pass_width, **asdict(self.settings)}

    def examples_of(self, batch: dict[str, np.ndarray]) -> Examples:
        """Returns a batch of stored fields as labelled windows."""
        return examples_of(batch)


_WHERE_UNCERTAIN = FeatureSettings(insertion_share=0.34, skip_below=3e-4)
_MUON = Optimiser("muon", 4e-3)
_SMALL = Preset(
    config=PRESETS["small"], settings=_WHERE_UNCERTAIN, windows="small", optimiser=_MUON, batch=256, epochs=6
)
TRAINING_PRESETS = {
    "small": _SMALL,
    "tiny": replace(_SMALL, config=PRESETS["tiny"], batch=16, epochs=2),
    "no_evidence": replace(
        _SMALL, config=PRESETS["no_evidence"], settings=FeatureSettings(0.2, 0.0), windows="no_evidence"
    ),
    "paper": Preset(
        config=PRESETS["paper"],
        settings=FeatureSettings(0.0, 0.0),  # Any pass's insertion gets a column, as in the paper.
        windows="paper",
        optimiser=Optimiser("adam", 1e-4),
        batch=32_768,
        epochs=50,
        at_once=128,
    ),
}


def preset_named(name: str) -> Preset:
    """Returns the polisher's preset of that name, or raises GatejaxError."""
    if name not in TRAINING_PRESETS:
        raise GatejaxError(f"{name}: is not a preset ({', '.join(TRAINING_PRESETS)})")
    return TRAINING_PRESETS[name]
