"""The checks that a frozen model of any task passes before it is used."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import PyTree

from gatejax.errors import GatejaxError
from gatejax.frozen.format import FrozenModel


@contextmanager
def checking(frozen: FrozenModel, task: str, features_version: int, kind: str) -> Iterator[None]:
    """Checks a model's task and features version, then reports any failure to parse it in the block in one line.

    `features_version` is the newest that this release computes, and `kind` names such a model in the message.
    """
    if frozen.task != task:
        raise GatejaxError(f"{frozen.source}: is a model to {frozen.task}, not to {task}")
    try:
        if not 1 <= (version := frozen.features["version"]) <= features_version:
            raise GatejaxError(
                f"{frozen.source}: reads features version {version}, and this gatejax computes {features_version}"
            )
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise GatejaxError(f"{frozen.source}: not a valid {kind} model ({type(error).__name__}: {error})") from error


def checked_weights(frozen: FrozenModel, layers: int, initialise: Callable[[], PyTree]) -> PyTree:
    """Returns a model's weights as a tree, if they are finite and have the shapes that `initialise` gives.

    `layers` is the most layers in any stack of the architecture. Raises ValueError, for `checking` to report.
    """
    if layers > len(frozen.params):  # Or tracing the network could take for ever.
        raise ValueError("it has more layers than weights")
    expected = flatten_dict(jax.eval_shape(initialise), sep="/")
    # The frozen format holds a scalar as an array of one.
    wanted, stored = ({path: array.shape or (1,) for path, array in tree.items()} for tree in (expected, frozen.params))
    if wanted != stored:
        raise ValueError("its weights do not fit its architecture")
    check_finite(frozen.params)
    return unflatten_dict({path: array.reshape(expected[path].shape) for path, array in frozen.params.items()}, sep="/")


def check_finite(tree: PyTree) -> None:
    """Raises ValueError if any array of the tree holds a NaN or an infinity."""
    if not all(np.isfinite(array).all() for array in jax.tree.leaves(tree)):
        raise ValueError("it holds numbers that are not finite")


def flat_weights(tree: PyTree) -> dict[str, np.ndarray]:
    """Returns a tree of weights by path, as a frozen model holds them."""
    return {path: np.asarray(array) for path, array in flatten_dict(tree, sep="/").items()}
