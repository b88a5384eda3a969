"""Checks and settings that the commands for training need before they import the library."""

import os
from collections.abc import Iterable
from importlib.util import find_spec

from gatejax.errors import GatejaxError

_TRAIN_EXTRA = ("tensorflow", "tensorflow_datasets", "tensorboardX", "mappy")


def need_train_extra() -> None:
    """Refuses to go on unless the packages of the `train` extra are installed."""
    if missing := [name for name in _TRAIN_EXTRA if not find_spec(name)]:
        raise GatejaxError(f"this needs {missing[0]}, of the train extra: run pip install '.[train]' in the clone")


def allow_cloud_for(paths: Iterable[str]) -> None:
    """Lets Google's libraries ask a metadata server for credentials only if one of the paths is in a bucket."""
    os.environ.setdefault("NO_GCE_CHECK", "false" if any(path.startswith("gs://") for path in paths) else "true")
