"""How this package compiles its kernels: cached on disk, with the GIL released so that threads scale."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile a kernel on first use. Indices are not checked, so callers validate what comes from files."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """Compile a step of an inner loop into its callers."""
    return cast(Function, numba.njit(nogil=True, error_model="numpy", forceinline=True)(function))
