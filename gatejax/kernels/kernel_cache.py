"""Keeps compiled kernels on disk, in a folder for each version of the source and each kind of processor.

numba's own cache checks only a kernel's own file, though a kernel holds the code and the constants of others. It also
numbers a kernel's signatures in one index, so two processes that compile different ones at once can leave it pointing
at the wrong code. These classes change both for gatejax's kernels alone, and none of numba's settings.
"""

import hashlib
import os
import pickle
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching

from gatejax.kernels.caches import cache_folder, processor_key, writable

_PACKAGE = Path(__file__).parents[1]
_MOST_VERSIONS = 4  # For one kind of processor.
_UNUSED_SECONDS = 30 * 24 * 3600


def cache_on_disk(kernel: Any, function: Callable[..., Any]) -> None:
    """Does the work of numba's `enable_caching` for the kernel of `function`, if any folder can be written."""
    if kernel_folder():
        kernel._cache = _KernelCache(function)


@cache
def kernel_folder() -> Path | None:
    """Returns the folder for this source and processor, in the first place that can be written, or None."""
    name, given = f"kernels-{processor_key()}-{_source_key()}", numba.config.CACHE_DIR  # type: ignore[attr-defined]
    for parent in [*([Path(given).absolute() / "gatejax"] if given else []), _PACKAGE / "__pycache__"]:
        with suppress(OSError):
            return _claimed(parent / name)
    with suppress(OSError):
        return _claimed(fallback / name) if (fallback := cache_folder("numba")) else None
    return None


def _source_key() -> str:
    """Returns a hash of the package's Python files, and of the versions of the libraries that compile them."""
    digest = hashlib.sha256(f"{numba.__version__} {llvmlite.__version__} {np.__version__}".encode())
    for folder, subfolders, names in os.walk(_PACKAGE):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        for path in sorted(Path(folder, name) for name in names if name.removesuffix(".py").isidentifier()):
            if path.suffix == ".py":
                digest.update(os.fsencode(path.relative_to(_PACKAGE)) + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


def _claimed(folder: Path) -> Path:
    """Marks the folder as in use and returns it. A new one clears away those that have fallen out of use."""
    is_new = not folder.exists()
    os.utime(writable(folder))
    if is_new:
        with suppress(OSError):  # Another process is clearing them too.
            _remove_unused(folder)
    return folder


def _remove_unused(folder: Path) -> None:
    """Removes old folders beside this one. A process that still uses one only has to compile again."""
    pattern = f"kernels-{'[0-9a-f]' * 8}-{'[0-9a-f]' * 16}"
    used = {other: other.stat().st_mtime for other in folder.parent.glob(pattern) if other != folder}
    alike = sorted(
        (other for other in used if other.name.split("-")[1] == processor_key()), key=lambda path: -used[path]
    )
    for other, last in used.items():
        if other in alike[_MOST_VERSIONS - 1 :] or time.time() - last > _UNUSED_SECONDS:
            shutil.rmtree(other, ignore_errors=True)


class _Locator(caching.InTreeCacheLocator):
    """Points numba at `kernel_folder`."""

    def get_cache_path(self) -> str:
        return str(kernel_folder())


class _Serialiser(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)  # type: ignore[assignment]


class _FilesBySignature:
    """Stands in for a kernel's index, and gives each signature one of its own."""

    def __init__(self, name: str, source_stamp: object) -> None:
        self._name, self._source_stamp = name, source_stamp

    def load(self, key: object) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):  # A machine that crashes can leave a file cut short.
            return self._index(key).load(key)
        return None

    def save(self, key: object, data: object) -> None:
        (index := self._index(key)).flush()
        index.save(key, data)

    def _index(self, key: object) -> caching.IndexDataCacheFile:
        name = f"{self._name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"
        return caching.IndexDataCacheFile(str(kernel_folder()), name, self._source_stamp)


class _KernelCache(caching.FunctionCache):
    """numba's cache of one kernel, with a file for each signature."""

    _impl_class = _Serialiser  # type: ignore[assignment]

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = f"{function.__module__}.{self._impl.filename_base.partition('.')[2]}"  # Two packages may share a file's.
        self._cache_file = _FilesBySignature(name, self._impl.locator.get_source_stamp())  # type: ignore[assignment]

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(OSError):  # A full disk or quota must not end the run.
            super().save_overload(sig, data)
