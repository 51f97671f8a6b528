"""How kernels are compiled: once, cached on disk, and without the interpreter lock."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise; infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "arcp"}}
_INNER: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It may allocate arrays."""
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))


def inner(function: Function) -> Function:
    """Compile a function that only kernels call. It allocates nothing and returns no array.

    That lets it skip reference counts, which would otherwise cost two atomic operations for each array of
    each call, and the wrappers that take most of a short function's compile time.
    """
    return cast(Function, numba.njit(**_INNER, **_OPTIONS)(function))
