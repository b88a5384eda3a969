"""A basecalling model's parts, to and from the frozen format."""

from dataclasses import asdict, dataclass
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Float, PyTree

from gatejax.errors import GatejaxError
from gatejax.evaluation.calibration import KNOTS
from gatejax.frozen.format import FrozenModel
from gatejax.nanopore.signal.chemistry import Chemistry
from gatejax.nanopore.signal.scaling import FEATURES_VERSION, Scaling
from gatejax.nn import Halcyon, HalcyonConfig

TASK = "basecall"
_MOST_SAMPLES = 200
_MOST_K = 7
CRF, ATTENTION, CTC = DECODERS = "crf", "attention", "ctc"  # The most accurate first.


@dataclass(frozen=True)
class BasecallingModel:
    config: HalcyonConfig
    variables: PyTree  # `params` and `batch_stats`.
    curves: dict[str, Float[np.ndarray, "knot"]]  # For each decoder that was trained.
    beam_width: int
    chemistries: list[Chemistry]
    scaling: Scaling

    @property
    def decoders(self) -> list[str]:
        """The decoders that were trained, the most accurate first."""
        return [decoder for decoder in DECODERS if decoder in self.curves]


def config_of(architecture: dict[str, Any]) -> HalcyonConfig:
    """Returns the config that a model or a run has stored."""
    sizes: dict[str, Any] = architecture | {"pools": tuple(architecture["pools"])}
    return HalcyonConfig(**sizes)


def initial_variables(config: HalcyonConfig, seed: int) -> PyTree:
    signal, labels = np.zeros((1, 4 * config.stride), np.float32), np.zeros((1, 1), np.int32)
    return jax.jit(Halcyon(config).init)(jax.random.key(seed), signal, labels)


def to_frozen(model: BasecallingModel, provenance: dict[str, Any]) -> FrozenModel:
    return FrozenModel(
        task=TASK,
        architecture=asdict(model.config),
        features={"version": FEATURES_VERSION, "scaling": model.scaling.value, "beam_width": model.beam_width},
        error_model={},
        calibration={decoder: curve.round(2).tolist() for decoder, curve in model.curves.items()},
        chemistries=[str(one) for one in model.chemistries],
        provenance=provenance,
        params={path: np.asarray(array) for path, array in flatten_dict(model.variables, sep="/").items()},
    )


def from_frozen(frozen: FrozenModel) -> BasecallingModel:
    if frozen.task != TASK:
        raise GatejaxError(f"{frozen.source}: is a model to {frozen.task}, not to {TASK}")
    try:
        if not 1 <= (version := frozen.features["version"]) <= FEATURES_VERSION:
            raise GatejaxError(
                f"{frozen.source}: reads features version {version}, and this gatejax computes {FEATURES_VERSION}"
            )
        config = config_of(frozen.architecture)
        # Or building it could take for ever.
        if max(config.blocks * len(config.pools), config.encoder_layers, config.decoder_layers) > len(frozen.params):
            raise ValueError("it has more layers than weights")
        if not (0 < config.stride <= _MOST_SAMPLES and config.stem_width <= _MOST_SAMPLES):
            raise ValueError(f"its stride and its stem must be from 1 to {_MOST_SAMPLES} samples")
        if config.crf_k and not (3 <= config.crf_k <= _MOST_K and config.crf_rank > 0 and config.crf_rank % 8 == 0):
            raise ValueError(f"its CRF must be over 3 to {_MOST_K} bases, with a rank that is a multiple of 8")
        expected = flatten_dict(jax.eval_shape(lambda: initial_variables(config, 0)), sep="/")
        # The frozen format holds a scalar as an array of one.
        if {path: one.shape or (1,) for path, one in expected.items()} != {
            path: one.shape or (1,) for path, one in frozen.params.items()
        }:
            raise ValueError("its weights do not fit its architecture")
        arrays = {path: one.reshape(expected[path].shape) for path, one in frozen.params.items()}
        curves = {decoder: np.array(curve, float).reshape(len(KNOTS)) for decoder, curve in frozen.calibration.items()}
        if not all(np.isfinite(array).all() for array in [*arrays.values(), *curves.values()]):
            raise ValueError("it holds numbers that are not finite")
        chemistries = [Chemistry.parse(text) for text in frozen.chemistries]
        if not set(curves) & set(DECODERS) or (CRF in curves and not config.crf_k):
            raise ValueError("its calibration does not fit its decoders")
        variables, width = unflatten_dict(arrays, sep="/"), int(frozen.features["beam_width"])
        if width < 1:
            raise ValueError("its beam width is under 1")
        return BasecallingModel(config, variables, curves, width, chemistries, Scaling.of(frozen.features))
    except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError, IndexError) as error:
        raise GatejaxError(
            f"{frozen.source}: not a valid basecalling model ({type(error).__name__}: {error})"
        ) from error
