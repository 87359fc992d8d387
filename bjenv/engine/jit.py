"""The decorators that compile functions with Numba, and the disk cache of the compiled code.

A *kernel* is a compiled function that Python calls. A function that kernels call is decorated with
`helper`, `inlined` or `not_inlined`, and runs as ordinary Python when Python calls it.

The cache only saves time: if a file is missing, damaged or cannot be written, the kernel is
compiled again.
"""

import ast
import contextlib
import functools
import hashlib
import os
import pickle
import secrets
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
import platformdirs
from llvmlite import ir
from numba.core import caching, cgutils, compiler, serialize
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

Record: TypeAlias = Any  # one element of a structured array, with its fields as attributes
Array: TypeAlias = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])
_numba_config: Any = numba.config

# Kernels never allocate, so they can skip the reference counting of arrays (`_nrt`).
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
}
_NO_REASSOCIATION = _OPTIONS | {"fastmath": {"contract", "nsz"}}
_DIGEST_BYTES = hashlib.sha256().digest_size


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    _attach_cache(compiled, function)
    return cast(_Function, compiled)


def specialize(compiled: _Function, *arguments: Any) -> _Function:
    """Return a kernel's entry point for the types of these arguments. It does not check types.

    Numba's usual dispatch on the types of many arrays takes longer than a step of the game.
    """
    dispatcher: Any = compiled
    return cast(_Function, dispatcher.compile(tuple(map(numba.typeof, arguments))))


def helper(function: _Function) -> _Function:
    """Let kernels call a function, and leave it to the compiler whether to inline it.

    Numba optimises the function twice: alone, for the process that compiles it, and within each
    kernel, for the cache. Its arithmetic is not reordered, so that both give the same last digit.
    """
    # The tests run with bounds checks, where inlining would double the time to compile.
    if _numba_config.BOUNDSCHECK:
        return not_inlined(function)
    return register_jitable(**_NO_REASSOCIATION)(function)


def not_inlined(function: _Function) -> _Function:
    """Let kernels call a large function that has many callers, without inlining it.

    A `helper` is inlined wherever its caller is, and that many copies take minutes to compile.
    """
    return register_jitable(forceinline=False, **_NO_REASSOCIATION)(function)


def inlined(function: _Function) -> _Function:
    """Let kernels call a function on a hot path, and always inline it."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


@inlined
def as_int64(number: Any) -> int:
    """Widen a small stored integer. In a kernel, `int` would leave a byte as a byte."""
    return np.int64(number)  # type: ignore[return-value]


def _prefetch(context: Any, record: Any, offset: Any) -> Any:
    """Hint that the processor should cache the memory at a byte offset into a record."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.gep(builder.bitcast(arguments[0], cgutils.voidptr_t), [arguments[1]])
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        # The flags ask for a read, with the highest locality, into the data cache.
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return numba.void(record, numba.int64), emit


prefetch = cast(Callable[[Record, int], None], intrinsic(_prefetch))


def _attach_cache(compiled: Any, function: Callable[..., Any]) -> None:
    """Give a kernel a cache, in a folder named after a hash of all the sources that it depends on.

    Numba's own cache notices a change only in a kernel's own file, not in those of its callees.
    """
    root = _numba_config.CACHE_DIR or platformdirs.user_cache_dir("bjenv", appauthor=False)
    compiled._cache = _KernelCache(function, Path(root, _sources_digest(function.__module__)))


class _KernelCache(caching.NullCache):
    """A cache with one file for each signature: a checksum, then the pickled machine code."""

    def __init__(self, function: Callable[..., Any], folder: Path) -> None:
        self._name = function.__name__
        self._folder = folder

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        try:
            content = self._path(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, code = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
        if hashlib.sha256(code).digest() != checksum:
            return None
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(code))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # their addresses are valid only in this process
            return
        path = self._path(sig, cres.codegen)
        code = serialize.dumps(cres._reduce())
        temporary = path.with_suffix(f".{secrets.token_hex(6)}")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            temporary.write_bytes(hashlib.sha256(code).digest() + code)
            os.replace(temporary, path)
        except OSError:
            with contextlib.suppress(OSError):
                temporary.unlink()

    def _path(self, sig: Any, codegen: Any) -> Path:
        key = f"{sig} {codegen.magic_tuple()}"  # the argument types and the processor
        return self._folder / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"


@functools.cache
def _sources_digest(module: str) -> str:
    """Hash a module and all that it imports, even indirectly, from its package and from bjenv."""
    packages = {"bjenv", module.partition(".")[0]}
    found = set()
    todo = [module]
    while todo:
        name = todo.pop()
        if name not in found and name in sys.modules and name.partition(".")[0] in packages:
            found.add(name)
            todo += _imports(name)
    versions = f"{module} {sys.version} {numba.__version__} {_numba_config.BOUNDSCHECK}"
    sources = b"".join(map(_source, sorted(found)))
    return hashlib.sha256(versions.encode() + sources).hexdigest()[:16]


@functools.cache
def _source(module: str) -> bytes:
    return Path(sys.modules[module].__file__ or "").read_bytes()


@functools.cache
def _imports(module: str) -> list[str]:
    """Return every imported name that may be a module. Ruff bans relative imports."""
    names = []
    for statement in ast.parse(_source(module)).body:
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.module:
            names.append(statement.module)
            names += [f"{statement.module}.{alias.name}" for alias in statement.names]
    return names
