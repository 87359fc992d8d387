"""Numba decorators, with a cache that follows every kernel source and spares the install."""

import functools
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import platformdirs
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

Record: TypeAlias = Any  # one element of a structured array, with its fields as attributes
Array: TypeAlias = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])

# Kernels never allocate, so they can do without reference counts on every array they touch.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
}
_config: Any = numba.config


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    folder = _cache_folder(Path(function.__code__.co_filename).parent)
    # Numba reads this setting as it decorates; other libraries keep theirs.
    theirs, _config.CACHE_DIR = _config.CACHE_DIR, folder
    try:
        compile_ = numba.njit(cache=bool(folder), nogil=True, **_OPTIONS)
        return cast(_Function, compile_(function))
    finally:
        _config.CACHE_DIR = theirs


def helper(function: _Function) -> _Function:
    """Let kernels call a function. Called from Python, it stays plain Python."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: _Function) -> _Function:
    """A helper on a hot path, always compiled into its caller."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def _prefetch(context: Any, record: Any, offset: Any) -> Any:
    """Ask the processor to fetch the memory at a byte offset into a record. It changes nothing."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.gep(builder.bitcast(arguments[0], cgutils.voidptr_t), [arguments[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data

    return numba.void(record, numba.int64), emit


prefetch = cast(Callable[[Record, int], None], intrinsic(_prefetch))


@functools.cache
def _cache_folder(package: Path) -> str:
    """A writable folder named after the sources, or "" if there is none.

    Numba notices a change only in a kernel's own file, not in the files of its callees.
    """
    digest = hashlib.sha256(f"{numba.__version__} {_config.BOUNDSCHECK}".encode())
    for source in sorted({*package.glob("*.py"), *Path(__file__).parent.glob("*.py")}):
        digest.update(source.read_bytes())
    root = _config.CACHE_DIR or platformdirs.user_cache_dir("bjenv", appauthor=False)
    folder = os.path.join(root, digest.hexdigest()[:16])
    try:
        os.makedirs(folder, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return ""
    return folder
