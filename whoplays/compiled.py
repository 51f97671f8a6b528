"""How kernels are compiled: once, cached on disk, and mostly without the interpreter lock."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

Array = NDArray[Any]

# Sums may be reordered so that they vectorise; infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "arcp"}}
_BRIEF: dict[str, Any] = _OPTIONS | {"nogil": False}
_INNER: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It may allocate arrays."""
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))


def brief[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that keeps the interpreter lock, since getting it back from a busy thread takes longer than its work."""
    return cast(Function, numba.njit(cache=True, **_BRIEF)(function))


def inner[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. It allocates nothing and returns no array.

    That lets it skip reference counts, which would otherwise cost two atomic operations for each array of
    each call, and the wrappers that take most of a short function's compile time.
    """
    return cast(Function, numba.njit(**_INNER, **_OPTIONS)(function))


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, number = builder.inttoptr(arguments[0], cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, number(0), number(3), number(1)])  # to read, keep close, data
        return context.get_dummy_value()

    return numba.void(address), generate


@inner
def prefetch(array: Array) -> None:
    """Ask the processor to bring a short array into its cache while other work goes on."""
    for offset in range(0, array.size * array.itemsize, 64):
        _prefetch(array.ctypes.data + np.uint64(offset))  # type: ignore[call-arg]
