"""Saves and reads numbered Orbax checkpoints of a flat set of arrays, which every host has whole.

They hold no sharding, so they open on any number of devices, and a checksum, since Orbax notices only some damage.
"""

import secrets
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath
from jaxtyping import PyTree

from gatejax.errors import GatejaxError
from gatejax.io.storage import naming
from gatejax.nn.replication import from_every_host

Arrays = dict[str, np.ndarray]
_KEPT = 3
_CHECKSUM = "checksum"


def flatten(tree: PyTree) -> Arrays:
    """Returns a tree's leaves as NumPy arrays, by their paths joined with dots."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): np.asarray(leaf) for path, leaf in leaves}


def unflatten(arrays: Arrays, like: PyTree, folder: epath.Path) -> PyTree:
    """Returns a checkpoint's arrays as a tree shaped as `like`. If they do not fit, the error names `folder`."""
    wanted = flatten(like)
    for name, array in wanted.items():
        if name not in arrays or arrays[name].shape != array.shape:
            raise GatejaxError(f"{folder}: holds no {name} of shape {array.shape}; did another optax or Flax write it?")
    return jax.tree.unflatten(jax.tree.structure(like), [arrays[name] for name in wanted])


def numbers_in(folder: epath.Path) -> list[int]:
    """Returns the numbers of the finished checkpoints in a folder, newest first."""
    with naming(folder, "read"):
        return sorted(ocp.utils.checkpoint_steps(folder), reverse=True) if folder.exists() else []


def newest(folder: epath.Path, say: Callable[[str], None], set_aside: bool) -> Arrays | None:
    """Returns the newest checkpoint that is intact, or None if there never was one.

    With `set_aside`, damaged ones that are newer are renamed, so that their numbers can be written again.
    """
    damaged: list[epath.Path] = []
    for number in numbers_in(folder):
        arrays = _read(folder / str(number))
        if not from_every_host(arrays is not None).all():
            damaged.append(folder / str(number))
            continue
        for path in damaged:
            new = path.with_name(f"damaged-{path.name}-{secrets.token_hex(2)}")
            kept = f", and keeping it as {new.name}" if set_aside else ""
            say(f"{path} is damaged; using {folder / str(number)}{kept}")
            if set_aside and jax.process_index() == 0:
                with naming(path, "rename"):
                    path.rename(new)
        from_every_host(True)
        return arrays
    if damaged:
        raise GatejaxError(f"{folder}: every checkpoint is damaged or unreadable; to go on without them, move it away")
    return None


def _read(path: epath.Path) -> Arrays | None:
    """Returns a checkpoint's arrays, or None if it is damaged."""
    try:
        arrays = ocp.PyTreeCheckpointHandler(multiprocessing_options=_this_host()).restore(path / "default")
        return arrays if arrays.pop(_CHECKSUM) == _checksum(arrays) else None
    except Exception:  # Orbax, TensorStore and json each raise their own.
        _hush_abandoned_reads()
        return None


@cache
def _hush_abandoned_reads() -> None:
    """Silences the tracebacks that follow a failed read.

    When one array fails, Orbax closes its event loop on the others, and each then prints a traceback.
    """
    usual = sys.unraisablehook
    sys.unraisablehook = lambda raised: None if str(raised.exc_value) == "Event loop is closed" else usual(raised)


def _this_host() -> ocp.options.MultiprocessingOptions:
    """Returns Orbax's options for reading alone, so that a host which fails does not leave the others waiting."""
    return ocp.options.MultiprocessingOptions(primary_host=jax.process_index(), active_processes={jax.process_index()})


def _checksum(arrays: Arrays) -> np.uint32:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(name.encode() + arrays[name].tobytes(), checksum)
    return np.uint32(checksum)


class Saver:
    """Saves checkpoints in the background, and keeps the last three."""

    def __init__(self, folder: epath.Path) -> None:
        self._folder = folder
        options = ocp.CheckpointManagerOptions(
            max_to_keep=_KEPT, cleanup_tmp_directories=True,
            multiprocessing_options=ocp.options.MultiprocessingOptions(barrier_sync_key_prefix=folder.name),
        )  # fmt: skip
        with self._reporting():
            self._manager = ocp.CheckpointManager(folder, options=options)

    def save(self, arrays: Arrays, number: int | None = None) -> None:
        """Starts to save a checkpoint, by default under the next number."""
        number = max(self._manager.all_steps(), default=0) + 1 if number is None else number
        with self._reporting():
            content: dict[str, Any] = arrays | {_CHECKSUM: np.asarray(_checksum(arrays))}
            self._manager.save(number, args=ocp.args.PyTreeSave(content), force=True)

    def wait(self) -> None:
        """Blocks until every checkpoint that was started is written."""
        with self._reporting():
            self._manager.wait_until_finished()

    def close(self) -> None:
        """Finishes any save, and releases the folder."""
        with self._reporting():
            self._manager.close()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
            raise GatejaxError(f"{self._folder}: cannot save a checkpoint: {error}") from error
