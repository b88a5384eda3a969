"""Converts a basecalling model to and from the frozen format."""

from dataclasses import asdict, dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, PyTree

from gatejax.evaluation.calibration import KNOTS
from gatejax.frozen.checks import check_finite, checked_weights, checking, flat_weights
from gatejax.frozen.format import FrozenModel
from gatejax.nanopore.signal.chemistry import Chemistry
from gatejax.nanopore.signal.scaling import FEATURES_VERSION, Scaling
from gatejax.nn import Halcyon, HalcyonConfig

TASK = "basecall"
_MOST_SAMPLES = 200
_MOST_K = 7
CRF, ATTENTION, CTC = DECODERS = "crf", "attention", "ctc"  # In order of preference.


@dataclass(frozen=True)
class BasecallingModel:
    """A basecaller: its network and weights, its decoders' quality curves, and the signal that it is for."""

    config: HalcyonConfig
    variables: PyTree  # `params` and `batch_stats`.
    curves: dict[str, Float[np.ndarray, "knot"]]  # For each decoder that was trained.
    beam_width: int
    chemistries: list[Chemistry]
    scaling: Scaling

    @property
    def decoders(self) -> list[str]:
        """The decoders that were trained, in order of preference."""
        return [decoder for decoder in DECODERS if decoder in self.curves]


def config_of(architecture: dict[str, Any]) -> HalcyonConfig:
    """Returns the config that a model or a run has stored."""
    sizes: dict[str, Any] = architecture | {"pools": tuple(architecture["pools"])}
    return HalcyonConfig(**sizes)


def initial_variables(config: HalcyonConfig, seed: int) -> PyTree:
    """Returns random weights and fresh batch statistics for a Halcyon network."""
    signal, labels = np.zeros((1, 4 * config.stride), np.float32), np.zeros((1, 1), np.int32)
    return jax.jit(Halcyon(config).init)(jax.random.key(seed), signal, labels)


def to_frozen(model: BasecallingModel, provenance: dict[str, Any]) -> FrozenModel:
    """Returns a basecalling model in the form that is stored."""
    return FrozenModel(
        task=TASK,
        architecture=asdict(model.config),
        features={"version": FEATURES_VERSION, "scaling": model.scaling.value, "beam_width": model.beam_width},
        error_model={},
        calibration={decoder: curve.round(2).tolist() for decoder, curve in model.curves.items()},
        chemistries=[str(chemistry) for chemistry in model.chemistries],
        provenance=provenance,
        params=flat_weights(model.variables),
    )


def from_frozen(frozen: FrozenModel) -> BasecallingModel:
    """Returns the basecalling model that a frozen model holds, or raises GatejaxError if it is not valid."""
    with checking(frozen, TASK, FEATURES_VERSION, "basecalling"):
        config = config_of(frozen.architecture)
        if not (0 < config.stride <= _MOST_SAMPLES and config.stem_width <= _MOST_SAMPLES):
            raise ValueError(f"its stride and its stem must be from 1 to {_MOST_SAMPLES} samples")
        if config.crf_k and not (3 <= config.crf_k <= _MOST_K and config.crf_rank > 0 and config.crf_rank % 8 == 0):
            raise ValueError(f"its CRF must be over 3 to {_MOST_K} bases, with a rank that is a multiple of 8")
        layers = max(config.blocks * len(config.pools), config.encoder_layers, config.decoder_layers)
        variables = checked_weights(frozen, layers, lambda: initial_variables(config, 0))
        curves = {decoder: np.array(curve, float).reshape(len(KNOTS)) for decoder, curve in frozen.calibration.items()}
        check_finite(curves)
        chemistries = [Chemistry.parse(text) for text in frozen.chemistries]
        if not set(curves) & set(DECODERS) or (CRF in curves and not config.crf_k):
            raise ValueError("its calibration does not fit its decoders")
        if (width := int(frozen.features["beam_width"])) < 1:
            raise ValueError("its beam width is under 1")
        return BasecallingModel(config, variables, curves, width, chemistries, Scaling.of(frozen.features))
