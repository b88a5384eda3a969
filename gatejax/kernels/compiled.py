"""The decorators that compile kernels: cached on disk, with the GIL released so that threads scale."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from gatejax.kernels.kernel_cache import cache_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])
# Wrappers that nothing calls are left out, since they take time to compile.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED_OPTIONS = _OPTIONS | {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True}


def _kernel(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Returns numba's dispatcher for a function, which does not compile it again for each constant that it is given."""
    kernel = numba.njit(**options)(function)
    for_types = kernel.get_call_template
    kernel.get_call_template = lambda args, keywords: for_types(tuple(map(numba.types.unliteral, args)), keywords)
    return kernel


def compiled(function: Function) -> Function:
    """Compiles a kernel on first use. Indices are not checked, so callers validate what comes from files."""
    kernel = _kernel(function, _OPTIONS)
    cache_on_disk(kernel, function)
    return cast(Function, kernel)


def inlined(function: Function) -> Function:
    """Compiles a step of an inner loop into its callers, which must be kernels. It may make no array.

    It counts no references to arrays, which would cost two atomic operations for each that it is given.
    """
    return cast(Function, _kernel(function, _INLINED_OPTIONS))


# In a kernel every integer is a machine integer, and `int(x)` keeps a small one small. These are NumPy's own
# functions, typed as they act there.
widen = cast(Callable[[Any], int], np.int64)
# An index that cannot be negative. In an inner loop, it saves the test for one that counts from the end.
unsigned = cast(Callable[[Any], int], np.uint64)
