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
from gatejax.nanopore.chemistry import Chemistry
from gatejax.nanopore.scaling import FEATURES_VERSION
from gatejax.nn import Halcyon, HalcyonConfig

TASK = "basecall"
_MOST_SAMPLES = 200
ATTENTION, CTC = DECODERS = "attention", "ctc"


@dataclass(frozen=True)
class BasecallingModel:
    config: HalcyonConfig
    variables: PyTree  # `params` and `batch_stats`.
    curves: dict[str, Float[np.ndarray, "knot"]]  # For each decoder that was trained.
    beam_width: int
    chemistries: list[Chemistry]


def initial_variables(config: HalcyonConfig, seed: int) -> PyTree:
    signal, labels = np.zeros((1, 4 * config.stride), np.float32), np.zeros((1, 1), np.int32)
    return jax.jit(Halcyon(config).init)(jax.random.key(seed), signal, labels)


def freeze(model: BasecallingModel, provenance: dict[str, Any]) -> FrozenModel:
    return FrozenModel(
        task=TASK,
        architecture=asdict(model.config),
        features={"version": FEATURES_VERSION, "beam_width": model.beam_width},
        error_model={},
        calibration={decoder: curve.round(2).tolist() for decoder, curve in model.curves.items()},
        chemistries=[str(one) for one in model.chemistries],
        provenance=provenance,
        params={path: np.asarray(array) for path, array in flatten_dict(model.variables, sep="/").items()},
    )


def thaw(frozen: FrozenModel) -> BasecallingModel:
    if frozen.task != TASK:
        raise GatejaxError(f"{frozen.source}: is a model to {frozen.task}, not to {TASK}")
    try:
        if (version := frozen.features["version"]) != FEATURES_VERSION:
            raise GatejaxError(
                f"{frozen.source}: reads features version {version}, and this gatejax computes {FEATURES_VERSION}"
            )
        sizes: dict[str, Any] = frozen.architecture | {"pools": tuple(frozen.architecture["pools"])}
        config = HalcyonConfig(**sizes)
        # Or building it could take for ever.
        if max(config.blocks * len(config.pools), config.encoder_layers, config.decoder_layers) > len(frozen.params):
            raise ValueError("it has more layers than weights")
        if not (0 < config.stride <= _MOST_SAMPLES and config.stem_width <= _MOST_SAMPLES):
            raise ValueError(f"its stride and its stem must be from 1 to {_MOST_SAMPLES} samples")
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
        return BasecallingModel(
            config, unflatten_dict(arrays, sep="/"), curves, int(frozen.features["beam_width"]), chemistries
        )
    except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise GatejaxError(
            f"{frozen.source}: not a valid basecalling model ({type(error).__name__}: {error})"
        ) from error
