"""Keeps compiled kernels on disk, in a folder for each version of the source and each kind of processor.

numba's own cache checks only a kernel's own file, though a kernel holds the code and the constants of others. It also
numbers a kernel's signatures in one index, so two processes that compile different ones at once can leave it pointing
at the wrong code. These classes change both for gatejax's kernels alone, and none of numba's settings.
"""

import fcntl
import gc
import hashlib
import os
import pickle
import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock

from gatejax.kernels.caches import cache_folder, processor_key, writable

_PACKAGE = Path(__file__).parents[1]
_MOST_VERSIONS = 4  # For one kind of processor.
_UNUSED_SECONDS = 30 * 24 * 3600


def cache_on_disk(kernel: Any, function: Callable[..., Any]) -> None:
    """Does the work of numba's `enable_caching` for the kernel of `function`, if any folder can be written."""
    if kernel_folder():
        kernel._cache = _KernelCache(function)
        kernel.compile = partial(kernel._cache.compile_once, kernel.compile)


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
        self._lock_name, self._locks = name, list[ExitStack]()

    def compile_once(self, compile_kernel: Callable[[object], Any], sig: object) -> Any:
        """Calls numba's `compile`, and then frees any lock that `load_overload` took for it."""
        with global_compiler_lock, ExitStack() as locks:
            if gc.isenabled():  # Compiling makes millions of objects, and collecting them would add a fifth to it.
                gc.disable()
                locks.callback(gc.enable)
            self._locks.append(locks)
            locks.callback(self._locks.pop)
            return compile_kernel(sig)

    def load_overload(self, sig: object, target_context: object) -> Any:
        """Loads the kernel. If it is missing, this waits for any other process that is compiling it."""
        if (found := super().load_overload(sig, target_context)) is not None or len(self._locks) != 1:
            return found
        with suppress(OSError):  # Some shared disks have no locks, and there each process compiles.
            path = Path(str(kernel_folder()), f"{self._lock_name}.lock")
            fcntl.flock(self._locks[0].enter_context(path.open("w")), fcntl.LOCK_EX)
        return super().load_overload(sig, target_context)

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(OSError):  # A full disk or quota must not end the run.
            super().save_overload(sig, data)
