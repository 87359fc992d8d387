"""The decorators that compile kernels with Numba."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

from bjenv.engine._cache import keep_on_disk

Record: TypeAlias = Any  # one element of a structured array, with its fields as attributes
Array: TypeAlias = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])
_config: Any = numba.config

# Kernels never allocate, so they can do without reference counts on every array they touch.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
}
_IN_ORDER = _OPTIONS | {"fastmath": {"contract", "nsz"}}


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    keep_on_disk(compiled, function)
    return cast(_Function, compiled)


def entry_point(compiled: _Function, *arguments: Any) -> _Function:
    """A kernel for just these types of arguments, which it then does not check.

    Finding the types of many arrays takes longer than a step of the game.
    """
    dispatcher: Any = compiled
    return cast(_Function, dispatcher.compile(tuple(map(numba.typeof, arguments))))


def helper(function: _Function) -> _Function:
    """Let kernels call a function. Called from Python, it stays plain Python.

    Numba optimises it twice: alone, for the process that compiles it, and within each kernel,
    for the cache. Its arithmetic keeps its order, so that both give the same last digit.
    """
    if _config.BOUNDSCHECK:  # as in the tests, where inlining would double the time to compile
        return apart(function)
    return register_jitable(**_IN_ORDER)(function)


def apart(function: _Function) -> _Function:
    """A large helper with many callers.

    A plain helper is inlined wherever its caller is, and so many copies take minutes to compile.
    """
    return register_jitable(forceinline=False, **_IN_ORDER)(function)


def inlined(function: _Function) -> _Function:
    """A helper on a hot path, always compiled into its caller."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


@inlined
def widened(number: Any) -> int:
    """A small stored integer as a full one. In a kernel, `int` would leave it a byte."""
    return np.int64(number)  # type: ignore[return-value]


def _prefetch(context: Any, record: Any, offset: Any) -> Any:
    """Ask the processor to fetch the memory at a byte offset into a record. It changes nothing."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.gep(builder.bitcast(arguments[0], cgutils.voidptr_t), [arguments[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data

    return numba.void(record, numba.int64), emit


prefetch = cast(Callable[[Record, int], None], intrinsic(_prefetch))
