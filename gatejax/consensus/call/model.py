"""A polishing model's parts, to and from the frozen format."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Float, PyTree

from gatejax.consensus.call.qualities import CLASSES, Source
from gatejax.consensus.call.windows import FEATURES_VERSION, FeatureSettings, blank_windows
from gatejax.consensus.hmm.error_model import ErrorModel, plain_model
from gatejax.consensus.hmm.paths import MAX_PASSES
from gatejax.errors import GatejaxError
from gatejax.evaluation.calibration import KNOTS
from gatejax.frozen.format import FrozenModel
from gatejax.nn import Gate, GateConfig
from gatejax.nn.gate.conflict import CONFLICT_FEATURES

TASK = "polish"


@dataclass(frozen=True)
class PolishingModel:
    config: GateConfig
    settings: FeatureSettings
    prior: ErrorModel
    curves: Float[np.ndarray, "source class knot"]
    params: PyTree


def plain_tables(prior: ErrorModel) -> dict[str, Any]:
    """As models and datasets store it."""
    return {name: table.tolist() for name, table in prior._asdict().items()}


def to_frozen(model: PolishingModel, chemistries: list[str], provenance: dict[str, Any]) -> FrozenModel:
    return FrozenModel(
        task=TASK,
        architecture=asdict(model.config),
        features={"version": FEATURES_VERSION} | asdict(model.settings),
        error_model=plain_tables(model.prior),
        calibration={source.name.lower(): model.curves[source].round(2).tolist() for source in Source},
        chemistries=chemistries,
        provenance=provenance,
        params={path: np.asarray(array) for path, array in flatten_dict(model.params, sep="/").items()},
    )


def from_frozen(frozen: FrozenModel) -> PolishingModel:
    """Checks everything that the kernels, which check nothing, rely on."""
    try:
        if frozen.task != TASK:
            raise GatejaxError(f"{frozen.source}: is a model to {frozen.task}, not to {TASK}")
        settings = dict(frozen.features)
        if not 1 <= (version := settings.pop("version")) <= FEATURES_VERSION:
            raise GatejaxError(
                f"{frozen.source}: reads features version {version}, and this gatejax computes {FEATURES_VERSION}"
            )
        model = PolishingModel(
            GateConfig(**frozen.architecture),
            FeatureSettings(**{name: float(value) for name, value in settings.items()}),
            ErrorModel(**{name: np.array(table, float) for name, table in frozen.error_model.items()}),
            np.array([frozen.calibration[source.name.lower()] for source in Source], float),
            unflatten_dict(frozen.params, sep="/"),
        )
        _check(model)
    except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise GatejaxError(f"{frozen.source}: not a valid polishing model ({type(error).__name__}: {error})") from error
    return model


def with_conflict(model: PolishingModel) -> PolishingModel:
    """The model with strand conflict as an input. If it lacked that, the new weights are zero and change no call."""
    if model.config.conflict or not model.config.evidence:
        return model
    unread = {"conflict": {"kernel": np.zeros((CONFLICT_FEATURES, model.config.width), np.float32)}}
    return replace(model, config=replace(model.config, conflict=True), params=model.params | unread)


def _check(model: PolishingModel) -> None:
    config = model.config
    if not 1 <= config.passes <= MAX_PASSES or config.columns < 12:
        raise ValueError(f"it must read 1 to {MAX_PASSES} passes, and at least 12 columns")
    if any(
        table.shape != plain.shape or not (table > 0).all()
        for table, plain in zip(model.prior, plain_model(), strict=True)
    ):
        raise ValueError("its error model has the wrong shape, or a probability that is not positive")
    if model.curves.shape[1:] != (CLASSES, len(KNOTS)):
        raise ValueError("its calibration has the wrong shape")
    if config.layers > len(jax.tree.leaves(model.params)):  # Or building it could take for ever.
        raise ValueError("it has more layers than weights")
    expected = jax.eval_shape(lambda: Gate(config).init(jax.random.key(0), blank_windows(1, 1, config.columns)))
    if jax.tree.map(np.shape, expected["params"]) != jax.tree.map(np.shape, model.params):
        raise ValueError("its weights do not fit its architecture")
    if not all(np.isfinite(array).all() for array in jax.tree.leaves((model.params, model.curves, model.prior))):
        raise ValueError("it holds numbers that are not finite")
